/* What a reader of an outside format gives to import. Each format has one file. */
#ifndef DATA_IMPORT_FORMAT_H
#define DATA_IMPORT_FORMAT_H

#include "data/import/split.h"

/* A reader fills the dataset with what the source holds, and leaves `split` NULL where it holds
 * none. Import does the rest, and frees the dataset after a failure. */
typedef struct {
    const char *source; /* NULL where the user named the tables */
    const ImportOptions *options;
    SplitRequest *split;
    Dataset *dataset;
    const char *type_name; /* where that holds the nodes of one type; else NULL */
    const char *scratch_folder;
    int64_t known_nodes; /* tells tables_read that the nodes are 0..known_nodes-1, unless it is 0 */
    int64_t merged_edges;
    bool stores_edges_once; /* the format means both directions, so they are mirrored by default */
    bool *crosses;          /* [edge_types] a relation joins two node types; NULL without those */
} Import;

typedef struct {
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
