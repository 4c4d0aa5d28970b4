/* Turns outside files into a dataset. */
#ifndef DATA_IMPORT_IMPORT_H
#define DATA_IMPORT_IMPORT_H

#include "data/dataset.h"

/* The first value of each is the default. */
typedef enum { MISSING_ERROR, MISSING_ZERO, MISSING_MEAN } MissingRule;
typedef enum { LISTS_AUTO, LISTS_INDICES, LISTS_VALUES, LISTS_NONE } ListKind;
typedef enum { UNKNOWN_NODES_ERROR, UNKNOWN_NODES_DROP } UnknownNodeRule;
typedef enum { UNLISTED_UNLABELLED, UNLISTED_NEGATIVE } UnlistedRule;
typedef enum { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA } DecimalMark;

/* Text is NULL where it was not given. */
typedef struct {
    /* Tables, in the place of a source, and how to read them. */
    const char *edges, *nodes, *features, *labels, *split, *train, *val, *test;
    const char *edge_columns, *weight_column, *type_column, *id_column, *label_column;
    const char *feature_columns, *drop_columns, *split_column, *split_at;
    const char *encoding, *first_id, *header;
    int missing;       /* MissingRule */
    int lists;         /* ListKind */
    int unknown_nodes; /* UnknownNodeRule */
    int unlisted;      /* UnlistedRule */
    int decimal;       /* DecimalMark */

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
    bool for_training; /* which itself tells of nodes in the split that have no label */
} ImportOptions;

/* `source` is a file or folder whose format is detected, or NULL with tables. Prints notices
 * only. A fault in the features may show only when the dataset's reader is called. Features that
 * do not come in the order of the nodes wait in an unnamed file in `scratch_folder`. */
MUST_CHECK Status import_dataset(const char *source, const ImportOptions *options,
                                 const char *scratch_folder, Dataset *dataset);
/* Whether this file is a whole source, and not one of a source's files. */
bool import_is_one_file(const char *source);
/* The file that a value of --edges, --nodes, --features or --labels names. */
const char *import_file_of(const ImportOptions *options, const char *value);

#endif
