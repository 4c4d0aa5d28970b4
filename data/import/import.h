/* Turns outside files into a dataset. */
#ifndef DATA_IMPORT_IMPORT_H
#define DATA_IMPORT_IMPORT_H

#include "data/dataset/dataset.h"
#include "data/dataset/dataset_report.h"

/* The first value of each is the default. */
typedef enum { MISSING_AUTO, MISSING_ERROR, MISSING_ZERO, MISSING_MEAN } MissingRule;
typedef enum { DATES_AUTO, DATES_DAY_FIRST, DATES_MONTH_FIRST, DATES_YEAR_FIRST } DateOrder;
typedef enum { LISTS_AUTO, LISTS_INDICES, LISTS_VALUES, LISTS_NONE } ListKind;
typedef enum { UNKNOWN_NODES_AUTO, UNKNOWN_NODES_ERROR, UNKNOWN_NODES_DROP } UnknownNodeRule;
typedef enum { UNLISTED_AUTO, UNLISTED_UNLABELLED, UNLISTED_NEGATIVE } UnlistedRule;
typedef enum { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA } DecimalMark;
typedef enum { ROW_ORDER_AUTO, ROW_ORDER_IDS, ROW_ORDER_LISTED } RowOrderRule;
typedef enum { TASK_AUTO, TASK_CLASSES, TASK_MULTILABEL, TASK_REGRESSION } TaskChoice;
/* What import would refuse as a likely mistake. These number the bits of ImportOptions.allow. */
typedef enum { ALLOW_ISOLATED_LABELS, ALLOW_TOTAL_ROW, ALLOW_SIMILAR_NAMES } Allowance;

/* As typed, each in the order of its enum and ending with NULL. */
extern const char *const MISSING_RULES[], *const LIST_KINDS[], *const UNKNOWN_NODE_RULES[];
extern const char *const UNLISTED_RULES[], *const DECIMAL_MARKS[], *const ROW_ORDERS[];
extern const char *const TASK_CHOICES[], *const ALLOWANCES[], *const DATE_ORDERS[];

typedef struct RowSource RowSource;

/* A table that is part of a source. table_open takes it in the place of a file with that name. */
typedef struct {
    const char *name;
    void (*open)(const void *state, RowSource *source);
    const void *state;
} GivenTable;

/* Text is NULL where it was not given. */
typedef struct ImportOptions {
    /* Tables, in the place of a source, and how to read them. */
    const char *edges, *nodes, *features, *labels, *split, *train, *val, *test;
    const char *edge_columns, *weight_column, *type_column, *id_column, *label_column;
    const char *feature_columns, *drop_columns, *keep_columns, *split_column, *split_at;
    const char *encoding, *delimiter, *skip_rows, *first_id, *header, *no_header;
    const char *edges_as, *features_as, *graph_column; /* see layouts/ */
    const char *categorical, *edge_feature_columns;
    int missing;       /* MissingRule */
    int date_order;    /* DateOrder */
    int lists;         /* ListKind */
    int unknown_nodes; /* UnknownNodeRule */
    int unlisted;      /* UnlistedRule */
    int decimal;       /* DecimalMark */
    int row_order;     /* RowOrderRule */

    const char *label_type, *unlabelled;
    int task;       /* TaskChoice */
    unsigned allow; /* a bit for each Allowance */

    int64_t memory; /* the most bytes for import_to_file; 0 for what is free */

    const char *edge_variables;
    const char *caller_note;
    const GivenTable *given_tables; /* up to one without a name; or NULL */

    int usual_decimal; /* DecimalMark of a table whose own numbers leave it in doubt */
    bool lack_headers; /* as the tables of a published format are known to */

    /* A typed graph repeats these four, as SRC:REL:DST=FILE or TYPE=FILE. Above is the first. */
    TextValues all_edges, all_nodes, all_features, all_labels;

    bool undirected, directed, no_reverse_relations;
    const char *drop_relations, *keep_relations;
    const char *split_fractions, *split_seed, *split_index;
    /* For a prediction, the data of its model; else NULL. Edges are mirrored and reversed as there,
     * unless an option says otherwise, features are fitted to it (as_trained.h), and no split is
     * drawn or checked. */
    const Schema *trained;
    bool ignores_weights; /* the model of that prediction does */
    bool shows_labels;    /* that model takes labels as inputs */
    bool needs_split;     /* that prediction chooses its nodes by labels or split */
    bool needs_labels;    /* by labels */
    /* Import sets this where it has added the options that the training data was read with
     * (table_form.h): the options as they were before. */
    const struct ImportOptions *stated;
    bool for_training; /* which itself tells of nodes in the split that have no label */
} ImportOptions;

/* Only these are refused for having no use. */
static inline const ImportOptions *import_stated(const ImportOptions *options) {
    return options->stated ? options->stated : options;
}

/* Whether this likely mistake is to pass. A prediction asks no questions of that kind. */
static inline bool import_allows(const ImportOptions *options, Allowance what) {
    return options->trained || (options->allow >> what & 1);
}

/* Whether it was given --categorical none. */
bool import_refuses_categories(const ImportOptions *options);

/* Whether a choice of names, patterns and numbers has this name, which may be empty, or this
 * column, which counts from 0. The choice may be NULL. */
bool import_names_column(const char *choice, const char *name, int64_t column);

/* What a choice of columns says for keys[key], which are node types or relations: the items from
 * KEY= on up to the next key. One that begins with no key holds whole if `takes_plain`. The choice
 * and the result may be NULL, and the caller frees the result. */
char *import_choice_for(const char *choice, const StringList *keys, int64_t key, bool takes_plain);

/* `source` is a file or folder whose format is detected, or NULL with tables. Prints notices
 * only. A fault in the features may show only when the dataset's reader is called. Features that
 * do not come in the order of the nodes wait in an unnamed file in `scratch_folder`. */
MUST_CHECK Status import_dataset(const char *source, const ImportOptions *options,
                                 const char *scratch_folder, Dataset *dataset);
/* The same, and writes the dataset to `path`, whose folder takes the scratch file. The caller frees
 * the dataset and its counts, also after a failure. */
MUST_CHECK Status import_to_file(const char *source, const ImportOptions *options, const char *path,
                                 Dataset *dataset, DatasetCounts **counts);
/* Whether this file is a whole source, and not one of a source's files. */
bool import_is_one_file(const char *source);
/* The file that a value of --edges, --nodes, --features or --labels names. */
const char *import_file_of(const ImportOptions *options, const char *value);

#endif
