/* What a reader of an outside format gives to import. Each format has one file. */
#ifndef DATA_IMPORT_FORMAT_H
#define DATA_IMPORT_FORMAT_H

#include "data/import/rows/columns.h"
#include "data/import/steps/split.h"

/* Several labels of a node come as a column each, as a list in a cell, or as a row each. */
typedef enum { LABELS_IN_COLUMNS, LABELS_IN_LISTS, LABELS_IN_ROWS } LabelForm;

/* What the steps after a reader need to know of its files, to judge and to name what they find. */
typedef struct {
    const char *labels, *features; /* the files, where the user named them; else NULL */
    LabelForm label_form;
    bool has_graphs;        /* the ids are those of data/graph_ids.h */
    bool features_lack_ids; /* their file has a row for each node, in order */
    char *edge_names;    /* "A,B", where a header names the ends otherwise than as usual; or NULL */
    DecimalMark decimal; /* that the features show beyond doubt */
    /* The table's column of each feature of the labelled nodes, up to the first of a column of
     * lists, which stands for the rest. Empty where feature k is column k. */
    ColumnList feature_columns;
    StringList feature_headers; /* of all that table's columns, each maybe empty; or no table's */
    DateOrder date_order;       /* that the features were read in */
    StringList class_names;     /* for labels that are numbers, where the source names them */
    char *label_type;           /* the node type that was found or chosen to have them, or NULL */
} ImportOrigin;

/* A reader fills the dataset with what the source holds, and leaves `split` NULL where it holds
 * none. It leaves the meaning of marks such as -1 open (labels.h), and missing features as NaN
 * unless the options make them an error (features/missing.h). Import does the rest, and frees
 * the dataset after a failure. */
typedef struct {
    const char *source; /* NULL where the user named the tables */
    const ImportOptions *options;
    SplitRequest *split;
    ImportOrigin *origin;
    Dataset *dataset;
    const char *type_name; /* where that holds the nodes of one type; else NULL */
    const char *scratch_folder;
    int64_t known_nodes; /* tells tables_read that the nodes are 0..known_nodes-1, unless it is 0 */
    const char *edge_feature_file; /* and that this has a row of numbers for each edge; or NULL */
    int64_t merged_edges;
    bool stores_edges_once; /* the format means both directions, so they are mirrored by default */
    bool has_dropped_columns; /* the reader of a source has applied --drop-columns itself */
    bool *crosses;            /* [edge_types] a relation joins two node types; NULL without those */
} Import;

/* For a message. */
static inline ShortText import_name_node(const Dataset *dataset, int64_t node) {
    return table_id_excerpt(node_ids_at(&dataset->ids, node, node));
}

typedef struct SourceLayout SourceLayout;
typedef struct SourcePaths SourcePaths;

/* A format sets the first two fields, or the last two. */
typedef struct {
    /* The names of its files, which tell the format; see formats/source_files.h. */
    const SourceLayout *layout;
    Status (*read_files)(const SourcePaths *paths, Import *import);
    /* Whether the file or folder is meant as this format, even a damaged one. */
    bool (*detect)(const char *path);
    Status (*read)(const char *path, Import *import);
} ImportFormat;

extern const ImportFormat GNN_BENCHMARK_FORMAT, OGB_BINARY_FORMAT, REDDIT_FORMAT;
extern const ImportFormat NPZ_GRAPH_FORMAT, PLANETOID_FORMAT;
extern const ImportFormat GRAPHSAINT_FORMAT, GRAPHSAGE_FORMAT, DGL_PPI_FORMAT;
extern const ImportFormat OGB_CSV_FORMAT, LINQS_FORMAT, RDF_FORMAT, OGB_TYPED_FORMAT;

/* Reads the tables that the options name. */
MUST_CHECK Status tables_read(Import *import);

#endif
