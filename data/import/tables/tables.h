/* The tables of a graph. Opening one settles its header and columns. */
#ifndef DATA_IMPORT_TABLES_TABLES_H
#define DATA_IMPORT_TABLES_TABLES_H

#include "data/dataset/dataset_edges.h"
#include "data/import/format.h"
#include "data/import/layouts/layout_choice.h"
#include "data/import/tables/node_table.h"
#include "data/import/tables/split/split_columns.h"

typedef struct Triplets Triplets;

/* Zeroed where the tables hold one graph. */
typedef struct {
    IdTable names;
    int32_t *of; /* [nodes] */
    Node *first; /* [names] a node of each */
    int64_t capacity;
} NodeGraphs;

typedef struct {
    const ImportOptions *options;
    Import *import;
    NodeSet nodes;
    NodeTable listed, features, labels, split; /* `listed` is that of --nodes */
    Triplets *triplets;                        /* in the place of the features, or NULL */
    NodeGraphs graphs;
    ColumnList label_columns; /* in the labels: one of classes or lists, or several of flags */
    ColumnList split_columns; /* in the split: one, or a mask for some of train, val and test */
    Split mask_splits[SPLIT_COUNT]; /* of those masks; all SPLIT_NONE where there are none */
    SplitColumns stored_splits;     /* the columns that split_columns were chosen from */
    bool split_has_lists;           /* its rows are a split each, with a list of nodes */
    bool split_has_graphs;          /* its rows are a graph each */
    bool split_is_archive;          /* and so has no table */
    bool lists_have_ids;            /* --train, --val or --test is no mask */
    IdTable dropped_items;          /* those of --drop-columns that some table had */
    IdTable categorical_items;      /* likewise for --categorical */
    IdTable dropped_edge_items;     /* those of --drop-columns that only a table of edges had */
    IdTable edge_feature_items;     /* those of --edge-feature-columns that some relation had */
    IdTable relations;              /* those of --type-column */

    /* --lists settles lists of whole numbers that are equally long, in features or labels. */
    bool met_lists, lists_settled;
    char *lists_conflict; /* the message for lists that contradict it, unless it settled others */
} Tables;

bool tables_have_triplets(const Tables *tables);
/* Closes the set, if the nodes are to come from features that have not been read yet. */
MUST_CHECK Status tables_need_nodes(Tables *tables);

MUST_CHECK Status table_features_open(Tables *tables);
/* Also closes an open set. The other tables of nodes must be open. */
MUST_CHECK Status table_features_read(Tables *tables, Dataset *dataset);

/* `column` holds the labels where the options name none; or it is NO_COLUMN. */
MUST_CHECK Status table_labels_open(Tables *tables, const char *path, int32_t column);
MUST_CHECK Status table_labels_read(Tables *tables, Dataset *dataset);

/* `path` has the column that the options name, if any. */
MUST_CHECK Status table_split_open(Tables *tables, const char *path);
/* Where no option gives a split: opens the table of nodes that has the columns of one, if any. */
MUST_CHECK Status table_split_open_beside(Tables *tables);
/* These give the dataset its splits, or take NULL to add their ids to an open set. */
MUST_CHECK Status table_split_read(Tables *tables, Dataset *dataset);
MUST_CHECK Status table_split_read_lists(Tables *tables, Dataset *dataset);
/* Puts a node, which this cell of the current row is about, in a split. Refuses an overlap. */
MUST_CHECK Status table_split_assign(const Table *table, int32_t column, const NodeSet *nodes,
                                     Node node, Split value, uint8_t *split);

/* While the set is open, ends are stored as IdBatch.keeps_small_ids says. */
MUST_CHECK Status table_edges_read(Tables *tables, EdgeList *edges);

/* A table of edges, which may be one relation of a typed graph. */
typedef struct {
    const ImportOptions *options;          /* whose `edges` is its file */
    NodeSet *sources, *targets;            /* may be one set */
    const char *source_type, *target_type; /* NULL where nodes are untyped */
    IdTable *relations;                    /* gets those of --type-column */
    char **end_names;                      /* gets ImportOrigin.edge_names; or is NULL */
    EdgesAs layout;
    Tables *tables; /* of its sources */
} RelationTable;

/* Where nodes are typed, an end in an open set is its place among that set's ids. */
MUST_CHECK Status table_edges_read_relation(const RelationTable *relation, EdgeList *edges);

/* Whether the nodes are what the tables mean: table_checks.c. Each runs once all is read. */

MUST_CHECK Status tables_check_mixed_ids(const Tables *tables);
/* For the nodes of an untyped graph, whose dataset has its edges. */
MUST_CHECK Status tables_check_nodes(const Tables *tables);
/* For nodes that go by position, the first of which is in no edge. */
MUST_CHECK Status tables_ask_first_id(const Tables *tables);
/* While the set is open, and has only the ids of the edges. */
MUST_CHECK Status tables_check_label_ids(const Tables *tables);

/* Options that serve several tables: table_options.c */

MUST_CHECK Status table_options_check(const ImportOptions *options);
/* At the end: refuses an option that no table had a use for. */
MUST_CHECK Status table_options_check_used(const Tables *tables);

/* What the lists in one column are like. */
typedef struct {
    int64_t lists, shortest, longest;
    bool has_fractions; /* or numbers below 0, which are no indices either */
} ListShape;

void list_shape_add(ListShape *shape, const ListShape *other);
/* Decides whether lists of numbers hold indices or values. */
MUST_CHECK Status tables_judge_lists(Tables *tables, const char *path, const ListShape *shape,
                                     ListKind *kind);
/* Whether --drop-columns names this one. */
bool tables_drops_column(Tables *tables, const Table *table, int32_t column);
/* Removes the columns that --drop-columns names. */
void tables_drop_columns(Tables *tables, const Table *table, ColumnList *columns);
/* Reads a cell of a mask in the current row. */
MUST_CHECK Status table_split_read_flag(const Table *table, int32_t column, bool *is_set);

/* Which columns are features: feature_columns.c */
typedef struct {
    ColumnList scalars;
    ColumnList
        categorical;    /* those of them that --categorical names, or that hold lists of words */
    ColumnList vectors; /* those of them that hold lists of values */
    int32_t list;       /* the column of lists whose features come last, or NO_COLUMN */
} FeatureColumns;

/* The other tables of nodes must be open. The caller frees the lists, even after a failure. */
MUST_CHECK Status feature_columns_choose(Tables *tables, FeatureColumns *chosen);

#endif
