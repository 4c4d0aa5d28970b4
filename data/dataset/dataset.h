/* A dataset: a whole graph with its labels and split in memory, and its features read on demand. */
#ifndef DATA_DATASET_DATASET_H
#define DATA_DATASET_DATASET_H

#include "data/dataset/feature_reader.h"
#include "data/schema.h"

/* Far above any real data, so that a damaged size is refused before memory is spent on it. */
enum { DATASET_MAX_FEATURES = 1 << 24, DATASET_MAX_CLASSES = 1 << 20 };

typedef struct {
    Schema schema;
    int64_t nodes, edges;
    /* The in-edges of node i are [offsets[i], offsets[i + 1]), by rising source and then type,
     * without repeats. */
    int64_t *offsets;     /* [nodes + 1] */
    Node *sources;        /* [edges] */
    float *weights;       /* [edges], finite and not negative; NULL in an unweighted graph */
    float *edge_attr;     /* [edges][schema.edge_features], with NaN for missing; or NULL */
    uint16_t *edge_types; /* [edges], or NULL */
    uint16_t *node_types; /* [nodes], or NULL */
    void *labels;         /* [nodes] rows of schema_label_bytes(); NULL where there are none */
    uint8_t *split;       /* [nodes] of Split */
    /* [schema.splits.stored][nodes], or NULL. The row of the split in use is idle: see
     * dataset_split_at. */
    uint8_t *splits;
    NodeIds ids;
    int64_t merged_edges;   /* the repeats that import merged; no part of the fingerprint */
    int64_t one_way_edges;  /* valid only where `one_way_counted` */
    bool one_way_counted;   /* spares the report a second count */
    FeatureReader features; /* zeroed where there are none */
    /* [node_types] where features go by type, or NULL. Each has a row per node of its type. */
    FeatureReader *features_by_type;
    H5File *file; /* that the readers of an opened dataset borrow, or NULL */
    /* Set by dataset_write and dataset_open: of all the content with the split in use, and of all
     * the splits. The second is empty for one given split. */
    Fingerprint fingerprint, splits_fingerprint;
} Dataset;

MUST_CHECK Status dataset_write(Dataset *dataset, const char *path);
/* Checks all that it reads. The file stays open for the features until dataset_free. */
MUST_CHECK Status dataset_open(const char *path, Dataset *dataset);
bool dataset_is_file(const char *path);
/* Accepts a zeroed or partly filled dataset. */
void dataset_free(Dataset *dataset);

typedef struct {
    int64_t nodes, edges;
    int64_t bytes;    /* that the open dataset holds */
    int64_t id_bytes; /* those of them that are node ids */
} DatasetSizes;

DatasetSizes dataset_sizes(const Dataset *dataset);
/* The same from the shapes in a file, with ids counted as numbers. Returns false where they cannot
 * be read; dataset_open then says why. */
bool dataset_peek_sizes(const char *path, DatasetSizes *sizes);

/* The splits that it holds in memory, and one of them: [nodes] of Split. */
static inline int32_t dataset_held_splits(const Dataset *dataset) {
    return dataset->splits ? dataset->schema.splits.stored : dataset->split != NULL;
}

static inline uint8_t *dataset_split_at(const Dataset *dataset, int64_t index) {
    return index == dataset->schema.splits.index ? dataset->split
                                                 : dataset->splits + index * dataset->nodes;
}

/* Whether the node's class, or at least one of its flags, is known. */
static inline bool dataset_has_label(const Dataset *dataset, int64_t node) {
    return schema_known_labels(&dataset->schema, dataset->labels, node) > 0;
}

/* For a labelled node: adds 1 to sizes[c] for each of its classes, and returns how many it has. */
static inline int32_t dataset_count_classes(const Dataset *dataset, int64_t node, int64_t *sizes) {
    const Schema *schema = &dataset->schema;
    return schema_label_format(schema)->count_classes(
        schema_label_row(schema, dataset->labels, node), schema->classes, sizes, NULL);
}

/* As LabelFormat.has_class. */
static inline int dataset_has_class(const Dataset *dataset, int64_t node, int32_t label) {
    const Schema *schema = &dataset->schema;
    return schema_label_format(schema)->has_class(schema_label_row(schema, dataset->labels, node),
                                                  label);
}

/* The node's class or LABEL_UNKNOWN where classes are exclusive, and else 0. */
static inline int32_t dataset_class_of(const Dataset *dataset, int64_t node) {
    return schema_label_format(&dataset->schema)->exclusive
               ? ((const int32_t *)dataset->labels)[node]
               : 0;
}

/* Sets the fingerprints. That reads all features, so it also writes them to `feature_copy`
 * unless that is NULL. */
MUST_CHECK Status dataset_take_fingerprint(Dataset *dataset, H5File *feature_copy);
/* Sparse features hash otherwise than the same ones did when they were stored dense. Where that is
 * all that keeps the fingerprint from being `wanted`, it becomes that. */
MUST_CHECK Status dataset_match_fingerprint(Dataset *dataset, const Fingerprint *wanted);

#endif
