/* What a dataset, its partition sets and the models trained on them all say about the data. */
#ifndef DATA_SCHEMA_H
#define DATA_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"
#include "data/label_format.h"
#include "data/splits.h"

/* Nodes are numbered in 32 bits; edges, offsets and sizes in 64. */
typedef int32_t Node;
#define MAX_NODES INT32_MAX

enum { MAX_TYPES = UINT16_MAX, MAX_EDGE_FEATURES = 1 << 12 };
/* The ids are GRAPH/ID (graph_ids.h); and all of the one part or the other are integers. */
enum { GRAPH_IDS = 1, GRAPH_IDS_NUMBER_GRAPHS = 2, GRAPH_IDS_NUMBER_NODES = 4, GRAPH_IDS_ALL = 7 };

typedef struct {
    int32_t features; /* 0 where there are none, or where they go by type */
    int32_t classes;  /* classes, label columns or targets; 0 where there are no labels */
    LabelKind labels;
    bool mirrored;            /* import added each missing reverse edge */
    bool directed;            /* import was told not to */
    bool was_symmetric;       /* it is known that none was missing */
    bool loops_dropped;       /* the source's format is read without its self loops */
    StringList feature_names; /* [features], or empty */
    StringList class_names;   /* [classes], or empty */
    Splits splits;
    int32_t graph_ids; /* the bits above; 0 where the data is one graph */

    int32_t edge_features;         /* the columns of edge_attr, or 0 */
    StringList edge_feature_names; /* [edge_features] */
    bool holds_edge_means;         /* the nodes' features are their means over the in-edges */

    int32_t edge_types, node_types; /* 0 where untyped; at most MAX_TYPES */
    bool reversed;                  /* import added reverse relations, named rev_NAME */
    StringList edge_type_names;     /* [edge_types] distinct, or empty */
    StringList dropped_relations;   /* those of the source that import left out */
    StringList node_type_names;     /* [node_types] distinct */
    int32_t *type_features; /* [node_types] widths, 0 without; all `features`, unless that is 0 */
    int64_t *type_nodes;    /* [node_types] */
    /* [node_types] lists of [type_features], or empty ones. May be NULL, and is with `features`. */
    StringList *type_feature_names;

    /* [schema_fill_count] what import put for a missing value of each feature, one
     * type's after another's; NULL where there were none, and no rule was given. A run
     * replaces those of --missing auto (train/input/fills.h). */
    float *fills;
    /* [schema_fill_count] for a feature that had missing values, the place among its type's
     * features of the one that is 1 for those nodes, else -1. Such indicators come last. NULL
     * unless the fills are those of --missing auto. */
    int32_t *indicators;
    /* [schema_fill_count] for a feature of a one-hot group, the length of the start of its name
     * that the group shares, else 0; NULL without groups. Dataset files do not keep it. */
    int32_t *one_hot;
    char *table_form; /* JSON: the options that said how its tables are read; or NULL */
} Schema;

MUST_CHECK Status schema_write(H5File *file, const Schema *schema);
MUST_CHECK Status schema_read(H5File *file, Schema *schema);
/* For a dataset, whose types follow from its arrays. Free the schema after a failure too. */
MUST_CHECK Status schema_read_without_types(H5File *file, Schema *schema);
Schema schema_copy(const Schema *schema);
void schema_free(Schema *schema);
/* A copy of `names`, or the numbers below `count` where it is empty. The caller frees the list. */
StringList names_or_numbers(const StringList *names, int32_t count);
/* What to call each class: its name, or else its number. The caller frees the list. */
StringList schema_class_labels(const Schema *schema);

/* Whether some node type has features of its own, in the place of `features` for all. */
bool schema_has_features_by_type(const Schema *schema);
/* The feature values of the whole graph. */
int64_t schema_feature_values(const Schema *schema, int64_t nodes);
#define FEATURES_BY_TYPE "x_by_type"
/* "x_by_type/NAME". The caller frees it. */
char *schema_type_array(const Schema *schema, int32_t type);
/* The names of a type's features, whether they are its own or those of all nodes; maybe empty. */
const StringList *schema_feature_names(const Schema *schema, int32_t type);
/* Reads `feature_names_by_type/NAME`, once the types have their names and widths. */
MUST_CHECK Status schema_read_type_feature_names(H5File *file, Schema *schema);
/* Where a type's fills begin. Without types, all nodes are of type 0. */
int64_t schema_fill_start(const Schema *schema, int32_t type);
int64_t schema_fill_count(const Schema *schema);
/* Reads `feature_fills` and `feature_indicators`, once the features have their widths. */
MUST_CHECK Status schema_read_fills(H5File *file, Schema *schema);
/* The features of one node type, or of all nodes where there are no types. It borrows its arrays.
 */
typedef struct {
    int32_t count;
    const StringList *names;   /* at least [count], or empty */
    const float *fills;        /* [count], or NULL */
    const int32_t *indicators; /* likewise */
} TypeFeatures;

TypeFeatures schema_type_features(const Schema *schema, int32_t type);
/* With a count that ends before the indicators. */
TypeFeatures type_features_given(TypeFeatures features);
/* Whether two with names have the same ones in the same order. */
bool type_features_agree(TypeFeatures one, TypeFeatures other);
/* Gives fills[data.count] those of `trained`, where it has the feature: by name if both have names,
 * and else by place. */
void schema_take_fills(TypeFeatures trained, TypeFeatures data, float *fills);

/* The place of a name among the names of types, or -1. */
int32_t type_names_find(const StringList *names, const char *name);
/* Whether a node type may be called so. It names an array, so it holds no slash. */
bool type_name_is_valid(const char *name);
/* Refuses repeated names of types, and invalid ones of node types. */
MUST_CHECK Status schema_check_type_names(const Schema *schema, const char *path);

static inline const LabelFormat *schema_label_format(const Schema *schema) {
    return &LABEL_FORMATS[schema->labels];
}

/* The values in a node's row of labels. */
static inline int64_t schema_label_width(const Schema *schema) {
    return schema_label_format(schema)->is_matrix ? schema->classes : 1;
}

static inline int64_t schema_label_bytes(const Schema *schema) {
    return schema_label_width(schema) * schema_label_format(schema)->value_bytes;
}

static inline bool schema_is_regression(const Schema *schema) {
    return schema_label_format(schema)->is_real;
}

/* The one target of a regression is a vector. */
static inline H5Shape schema_label_shape(const Schema *schema, int64_t nodes) {
    bool is_lone = schema_is_regression(schema) && schema->classes == 1;
    return schema_label_format(schema)->is_matrix && !is_lone ? H5_MATRIX(nodes, schema->classes)
                                                              : H5_VECTOR(nodes);
}

static inline const void *schema_label_row(const Schema *schema, const void *labels, int64_t node) {
    return (const char *)labels + node * schema_label_bytes(schema);
}

/* How many of the values in a node's row are known. */
static inline int32_t schema_known_labels(const Schema *schema, const void *labels, int64_t node) {
    if (schema->labels == LABELS_NONE)
        return 0;
    return schema_label_format(schema)->count_known(schema_label_row(schema, labels, node),
                                                    schema->classes);
}

/* The user's own ids of some nodes: numbers, strings, or neither where they are 0..N-1.
 * Typed nodes always have ids, which count within their type. */
typedef struct {
    int64_t *numbers;
    StringList strings;
} NodeIds;

/* The array `node_id`, of `count` ids; absent where there are none. */
MUST_CHECK Status node_ids_write(H5File *file, const NodeIds *ids, int64_t count);
MUST_CHECK Status node_ids_read(H5File *file, int64_t count, NodeIds *ids);
void node_ids_free(NodeIds *ids);

#define EDGE_ATTR "edge_attr"
#define EDGE_FEATURE_NAMES "edge_feature_names"

/* Reads the rows of edge_attr from `first` on. Each value is finite, or NaN for a missing one. */
MUST_CHECK Status edge_attr_read(H5File *file, int64_t first, H5Shape shape, float *rows);

/* Identifies content: 32 hexadecimal digits. */
typedef struct {
    char text[33];
} Fingerprint;

#endif
