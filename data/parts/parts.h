/* Reads a partition set: a folder with a manifest and one file per part.
 *
 * The set numbers its nodes anew, so that each part owns one range of set ids. Nothing here is
 * collective. Every read checks what it returns: ranges, counts, finite values, and that the part
 * belongs to the manifest. */
#ifndef DATA_PARTS_PARTS_H
#define DATA_PARTS_PARTS_H

#include "data/parts/parts_reach.h"
#include "data/sparse_rows.h"

typedef enum { PART_FORMAT_CSR, PART_FORMAT_COO } PartFormat;
extern const char *const PART_FORMAT_NAMES[]; /* by PartFormat; ends with NULL */

/* What the user's own node ids are. */
typedef enum { IDS_NONE, IDS_INTEGERS, IDS_STRINGS } IdKind;

enum { MAX_PARTS = 100000, EVERY_TYPE = -1 };

typedef struct {
    int64_t nodes, edges; /* an edge belongs to the part of its target */
    int64_t cut_edges;    /* those with a source in another part */
    int64_t halo_nodes;   /* distinct sources in other parts */
    int64_t split_nodes[SPLIT_COUNT];
} PartCounts;

/* The counts by name, as the manifest and the reports list them. */
typedef struct {
    const char *name;
    size_t offset;
} PartCountField;

enum { PART_COUNT_FIELD_COUNT = 7 };
extern const PartCountField PART_COUNT_FIELDS[PART_COUNT_FIELD_COUNT];
int64_t part_count(const PartCounts *counts, const PartCountField *field);

typedef struct {
    char *path;
    Schema schema;
    int32_t parts;
    PartFormat format;
    bool weighted;
    IdKind id_kind;
    int64_t nodes, edges;
    int64_t *first_node;      /* [parts + 1] set ids */
    PartCounts *counts;       /* [parts] */
    int64_t *type_edges;      /* [edge_types] of the whole set */
    int64_t *part_type_nodes; /* [parts][node_types] */
    int64_t *feature_entries; /* [parts][node_types, or 1] nonzero values, or NULL */
    Fingerprint data_fingerprint, splits_fingerprint; /* the dataset's */
    Fingerprint set_fingerprint; /* of the dataset, the numbering and the format */
    /* After parts_read_reach, where the manifest has them. */
    Reach *reach; /* [parts] */
    bool symmetric;
    /* Borrowed, or NULL. The reader of a set that has left its features in the dataset's file puts
     * that here. */
    H5File *feature_file;
} PartSet;

/* Whether this folder is a partition set, even a damaged one. */
bool parts_is_set(const char *path);
/* The files there that the manifest records, as base/own_files.h takes them, and whether there are
 * any. Without a readable manifest, each part must say itself which it is. */
StringList parts_own_files(const char *path);
bool parts_is_replaceable(const char *path);
/* Refuses a file of the user's where one of this many parts is to go. */
MUST_CHECK Status parts_check_room(const char *path, int64_t parts);

/* Reads the manifest alone. */
MUST_CHECK Status parts_open(const char *path, PartSet *set);
/* Reads the manifest's optional counts. */
MUST_CHECK Status parts_read_reach(PartSet *set);
/* Checks that each part's file opens and belongs to the set, without reading its arrays. */
MUST_CHECK Status parts_check_files(const PartSet *set);
/* Whether any node is a train, validation or test node. */
bool parts_have_split(const PartSet *set);
/* The nonzero feature values in the parts [first_part, end_part), of the nodes of one type or of
 * EVERY_TYPE; -1 where the manifest does not tell. */
int64_t parts_feature_entries(const PartSet *set, int32_t first_part, int32_t end_part,
                              int32_t type);
/* Accepts a zeroed set, and one that failed to open. */
void parts_close(PartSet *set);

/* The nodes of the parts [first_part, end_part), in the order of their set ids. */
typedef struct {
    int32_t first_part, end_part;
    Node first_node; /* the set id of node 0 */
    int32_t nodes;
    int64_t edges;
    int64_t *offsets; /* [nodes + 1] in-edges, each node's in the dataset's order */
    Node *sources;    /* [edges] set ids */
    float *weights;   /* [edges], or NULL */
    /* [edges][schema.edge_features], or NULL before shard_read_edge_attr. Files have NaN for a
     * missing value; a model's graph has those filled, and all values scaled. */
    float *edge_attr;
    uint16_t *edge_types; /* [edges], or NULL */
    uint16_t *node_types; /* [nodes], or NULL */
    Node *dataset_index;  /* [nodes] each node's position in the dataset */
    void *labels;         /* [nodes] rows of schema_label_bytes(), or NULL */
    uint8_t *split;       /* [nodes] of Split */
} Shard;

MUST_CHECK Status shard_read(const PartSet *set, int32_t first_part, int32_t end_part,
                             Shard *shard);
/* Reads dataset_index and node_types alone, which is all that shard_read_ids needs. */
MUST_CHECK Status shard_read_indices(const PartSet *set, int32_t first_part, int32_t end_part,
                                     Shard *shard);
/* Fills its split with another of the stored ones. */
MUST_CHECK Status shard_read_split(const PartSet *set, Shard *shard, int32_t index);
/* Adds the edge features to a shard whose edges are still those of its files. */
MUST_CHECK Status shard_read_edge_attr(const PartSet *set, Shard *shard);
/* Frees offsets, sources, weights, edge_attr and edge_types, and keeps the rest. */
void shard_free_edges(Shard *shard);
/* Accepts a zeroed or partly filled shard. */
void shard_free(Shard *shard);

/* The user's ids of the shard's nodes; left empty where they equal dataset_index. */
MUST_CHECK Status shard_read_ids(const PartSet *set, const Shard *shard, NodeIds *ids);

/* Takes rows[count][features], and may change them. Row i is that of the shard's node nodes[i]. */
typedef void FeatureVisitor(void *context, const int32_t *nodes, int32_t count, float *rows);
/* Passes each node's features to `visit` once, a few megabytes at a time: part by part, and within
 * a part in the dataset's order. */
MUST_CHECK Status shard_scan_features(const PartSet *set, const Shard *shard, FeatureVisitor *visit,
                                      void *context);
/* The same for the nodes of one type, with rows[count][type_features[type]], whether the set has
 * `x` or features by type. Visits nothing for a type without features. */
MUST_CHECK Status shard_scan_type_features(const PartSet *set, const Shard *shard, int32_t type,
                                           FeatureVisitor *visit, void *context);

/* Row i is that of the shard's node nodes[i]. The visitor may change the values. */
typedef void SparseFeatureVisitor(void *context, const int32_t *nodes, SparseRows *rows);
/* The same two scans, for EVERY_TYPE and for one type, with sparse rows. Either kind of scan works
 * on either kind of storage. */
MUST_CHECK Status shard_scan_sparse_features(const PartSet *set, const Shard *shard, int32_t type,
                                             SparseFeatureVisitor *visit, void *context);

/* Whether each edge within one node type has its reverse in the same relation, whatever their
 * weights. Where the manifest does not tell, this reads the parts one by one. Local. */
MUST_CHECK Status parts_find_symmetry(PartSet *set, bool *is_symmetric);

#endif
