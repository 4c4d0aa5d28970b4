/* What a dataset, its partition sets and the models trained on them all say about the data. */
#ifndef DATA_SCHEMA_H
#define DATA_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"
#include "data/h5.h"

/* Nodes are numbered in 32 bits; edges, offsets and sizes in 64. */
typedef int32_t Node;
#define MAX_NODES INT32_MAX

typedef enum { SPLIT_NONE, SPLIT_TRAIN, SPLIT_VAL, SPLIT_TEST, SPLIT_COUNT } Split;
/* "none", "train", "val", "test" */
const char *split_name(Split split);

typedef enum { LABELS_NONE, LABELS_SINGLE, LABELS_MULTI } LabelKind;
enum { LABEL_UNKNOWN = -1 };

typedef struct {
    int32_t features; /* 0 where there are none */
    int32_t classes;  /* classes, or label columns; 0 where there are no labels */
    LabelKind labels;
    bool mirrored;            /* import added each missing reverse edge */
    StringList feature_names; /* [features], or empty */
    StringList class_names;   /* [classes], or empty */
} Schema;

MUST_CHECK Status schema_write(H5File *file, const Schema *schema);
MUST_CHECK Status schema_read(H5File *file, Schema *schema);
Schema schema_copy(const Schema *schema);
void schema_free(Schema *schema);
/* What to call each class: its name, or else its number. The caller frees the list. */
StringList schema_class_labels(const Schema *schema);

/* A node's labels are one int32 class, or `classes` int8 flags. */
int64_t schema_label_bytes(const Schema *schema);

/* The user's own ids of some nodes: numbers, strings, or neither where they are 0..N-1. */
typedef struct {
    int64_t *numbers;
    StringList strings;
} NodeIds;

/* The array `node_id`, of `count` ids; absent where there are none. */
MUST_CHECK Status node_ids_write(H5File *file, const NodeIds *ids, int64_t count);
MUST_CHECK Status node_ids_read(H5File *file, int64_t count, NodeIds *ids);
void node_ids_free(NodeIds *ids);

/* Identifies content: 32 hexadecimal digits. */
typedef struct {
    char text[33];
} Fingerprint;

#endif
