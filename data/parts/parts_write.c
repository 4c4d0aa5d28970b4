#include "data/parts/parts_write.h"

#include <string.h>
#include <sys/resource.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_features.h"
#include "data/dataset/dataset_types.h"
#include "data/fingerprint.h"
#include "data/parts/parts_private.h"
#include "data/parts/parts_write_features.h"

enum { EDGE_BLOCK = 1 << 20 };
static const int64_t AHEAD = 4; /* rows */

typedef struct {
    Dataset *dataset;
    PartSet set;
    const Node *dataset_index; /* [nodes] by set id */
    Node *set_id;              /* [nodes] by dataset index */
    Node *feature_order;       /* [nodes] each part's dataset indices, rising */
    int32_t *last_user;        /* [nodes] the last part that had this node in its halo */
    int64_t values_written;    /* edges and features, for progress */
    ReachCounter *reach;       /* or NULL */
    int version;               /* of the files' format */
    PartStorage storage;
    bool keeps_order; /* set ids are dataset indices */
} Writer;

static void advance(Writer *writer, int64_t values) {
    writer->values_written += values;
    progress_update(writer->values_written, NULL);
}

/* The block has edges in the set's order and numbering. */
static Status flush_edges(Writer *writer, H5File *file, EdgeBlock *block) {
    if (block->count == 0)
        return STATUS_OK;
    H5Box range = {{block->first}, H5_VECTOR(block->count)};
    if (writer->set.format == PART_FORMAT_CSR) {
        TRY(h5_write_box(file, "sources", H5_I32, range, block->sources));
    } else {
        H5Box row = {{0, block->first}, H5_MATRIX(1, block->count)};
        TRY(h5_write_box(file, "edge_index", H5_I32, row, block->sources));
        row.start[0] = 1;
        TRY(h5_write_box(file, "edge_index", H5_I32, row, block->targets));
    }
    if (block->weights)
        TRY(h5_write_box(file, "edge_weight", H5_F32, range, block->weights));
    if (block->types)
        TRY(h5_write_box(file, "edge_type", H5_U16, range, block->types));
    advance(writer, block->count);
    block->first += block->count;
    block->count = 0;
    return STATUS_OK;
}

/* Rows come in no order, so a coming one and the place of a later one are asked for early. GCC
 * drops the call unless it is inlined first. */
__attribute__((always_inline)) static inline void prefetch_row(const Writer *writer, Node next,
                                                               Node after) {
    enum { LINE = 64 / sizeof(Node) };
    const Dataset *dataset = writer->dataset;
    __builtin_prefetch(dataset->offsets + after);
    for (int64_t edge = dataset->offsets[next]; edge < dataset->offsets[next + 1]; edge += LINE)
        __builtin_prefetch(dataset->sources + edge);
}

static int32_t owner_of(const PartSet *set, Node id) {
    return (int32_t)csr_find_row(set->first_node, set->parts, id);
}

/* Counts those of the node's edges from `edge` on that are cut, whose sources have these set ids.
 */
static void count_cut_edges(Writer *writer, int32_t part, Node index, int64_t edge,
                            const Node *sources, int64_t count) {
    PartCounts *counts = &writer->set.counts[part];
    int64_t first = writer->set.first_node[part], end = first + counts->nodes;
    for (int64_t i = 0; i < count; i++) {
        Node source = sources[i];
        if (source >= first && source < end)
            continue;
        bool is_new = writer->last_user[source] != part;
        counts->cut_edges++;
        counts->halo_nodes += is_new;
        if (writer->reach)
            reach_add_cut_edge(writer->reach, owner_of(&writer->set, source),
                               writer->dataset->sources[edge + i], part, index, is_new);
        writer->last_user[source] = part;
    }
}

/* Appends some edges of one target. The look-ups have a loop of their own, so that their cache
 * misses overlap. */
static void add_edges(Writer *writer, int32_t part, Node target, int64_t edge, int64_t count,
                      EdgeBlock *block) {
    const Dataset *dataset = writer->dataset;
    Node *sources = block->sources + block->count;
    for (int64_t i = 0; i < count; i++)
        sources[i] = writer->set_id[dataset->sources[edge + i]];
    if (writer->set.parts > 1)
        count_cut_edges(writer, part, writer->dataset_index[target], edge, sources, count);
    for (int64_t i = 0; block->targets && i < count; i++)
        block->targets[block->count + i] = target;
    if (block->weights)
        memcpy(block->weights + block->count, dataset->weights + edge, count * sizeof(float));
    if (block->types && dataset->edge_types)
        memcpy(block->types + block->count, dataset->edge_types + edge, count * sizeof(uint16_t));
    block->count += count;
}

/* Also counts the part's cut edges, halo and reach. */
static Status stream_edges(Writer *writer, H5File *file, int32_t part, EdgeBlock *block) {
    const int64_t *offsets = writer->dataset->offsets;
    for (int64_t target = writer->set.first_node[part], end = writer->set.first_node[part + 1];
         target < end; target++) {
        Node index = writer->dataset_index[target];
        if (target + 2 * AHEAD < end)
            prefetch_row(writer, writer->dataset_index[target + AHEAD],
                         writer->dataset_index[target + 2 * AHEAD]);
        if (writer->reach)
            reach_add_node(writer->reach, part, index);
        for (int64_t edge = offsets[index], count = 0; edge < offsets[index + 1]; edge += count) {
            count = min_i64(offsets[index + 1] - edge, EDGE_BLOCK - block->count);
            add_edges(writer, part, (Node)target, edge, count, block);
            if (block->count == EDGE_BLOCK)
                TRY(flush_edges(writer, file, block));
        }
    }
    return flush_edges(writer, file, block);
}

static Status write_edges(Writer *writer, H5File *file, int32_t part) {
    const Dataset *dataset = writer->dataset;
    PartCounts *counts = &writer->set.counts[part];
    const Node *indices = writer->dataset_index + writer->set.first_node[part];
    bool csr = writer->set.format == PART_FORMAT_CSR;

    int64_t *offsets = NEW_ZEROED(int64_t, counts->nodes + 1);
    for (int64_t i = 0; i < counts->nodes; i++)
        offsets[i + 1] =
            offsets[i] + dataset->offsets[indices[i] + 1] - dataset->offsets[indices[i]];
    counts->edges = offsets[counts->nodes];
    Status status =
        csr ? h5_write(file, "offsets", H5_I64, H5_VECTOR(counts->nodes + 1), offsets) : STATUS_OK;
    free(offsets);
    TRY(status);

    if (csr)
        TRY(h5_declare(file, "sources", H5_I32, H5_VECTOR(counts->edges)));
    else
        TRY(h5_declare(file, "edge_index", H5_I32, H5_MATRIX(2, counts->edges)));
    if (writer->set.weighted)
        TRY(h5_declare(file, "edge_weight", H5_F32, H5_VECTOR(counts->edges)));
    if (dataset->edge_types)
        TRY(h5_declare(file, "edge_type", H5_U16, H5_VECTOR(counts->edges)));
    if (csr && writer->set.parts == 1 && writer->keeps_order && !writer->reach)
        return flush_edges(writer, file,
                           &(EdgeBlock){0, dataset->edges, dataset->sources, NULL, dataset->weights,
                                        dataset->edge_types});
    EdgeList buffer = {.weighted = writer->set.weighted, .typed = dataset->edge_types != NULL};
    status = edge_list_reserve(&buffer, min_i64(EDGE_BLOCK, counts->edges));
    EdgeBlock block = {.sources = buffer.sources,
                       .targets = csr ? NULL : buffer.targets,
                       .weights = buffer.weights,
                       .types = buffer.types};
    if (status == STATUS_OK)
        status = stream_edges(writer, file, part, &block);
    edge_list_free(&buffer);
    return status;
}

/* A block of rows at a time, through rows[most][edge_features]. */
static Status stream_edge_attr(const Writer *writer, H5File *file, int32_t part, int64_t most,
                               float *rows) {
    const Dataset *dataset = writer->dataset;
    const Node *index = writer->dataset_index + writer->set.first_node[part];
    int64_t width = dataset->schema.edge_features, edges = writer->set.counts[part].edges;
    for (int64_t first = 0, edge = 0, end = 0; first < edges; first += most) {
        int64_t count = min_i64(most, edges - first);
        for (int64_t held = 0, run = 0; held < count; held += run, edge += run) {
            for (; edge == end; index++) {
                edge = dataset->offsets[*index];
                end = dataset->offsets[*index + 1];
            }
            run = min_i64(end - edge, count - held);
            memcpy(rows + held * width, dataset->edge_attr + edge * width,
                   (size_t)(run * width) * sizeof *rows);
        }
        TRY(h5_write_box(file, EDGE_ATTR, H5_F32, (H5Box){{first, 0}, H5_MATRIX(count, width)},
                         rows));
    }
    return STATUS_OK;
}

static Status write_edge_attr(const Writer *writer, H5File *file, int32_t part) {
    int64_t width = writer->set.schema.edge_features;
    H5Shape shape = H5_MATRIX(writer->set.counts[part].edges, width);
    TRY(h5_declare(file, EDGE_ATTR, H5_F32, shape));
    int64_t most = h5_chunk_rows(H5_F32, shape);
    float *rows = NEW_ARRAY(float, most *width);
    Status status = stream_edge_attr(writer, file, part, most, rows);
    free(rows);
    return status;
}

static void gather_rows(const void *rows, int64_t row_bytes, const Node *indices, int64_t count,
                        int64_t first_index, void *gathered) {
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)gathered + i * row_bytes,
               (const char *)rows + (indices[i] - first_index) * row_bytes, (size_t)row_bytes);
}

/* Writes the rows at indices[shape.dims[0]] of an array that has one for each node. */
static Status write_rows(H5File *file, const char *name, H5Type type, H5Shape shape,
                         const void *rows, int64_t row_bytes, const Node *indices) {
    void *gathered = memory_alloc(shape.dims[0], (size_t)row_bytes);
    gather_rows(rows, row_bytes, indices, shape.dims[0], 0, gathered);
    Status status = h5_write(file, name, type, shape, gathered);
    free(gathered);
    return status;
}

static Status write_string_ids(H5File *file, const StringList *all, const Node *indices,
                               int64_t count) {
    StringList ids = {0};
    for (int64_t i = 0; i < count; i++) {
        const char *id = strings_at(all, indices[i]);
        strings_append(&ids, id, strlen(id));
    }
    Status status = h5_write_strings(file, "node_id", &ids);
    strings_free(&ids);
    return status;
}

static Status write_stored_splits(H5File *file, const Dataset *dataset, const Node *indices,
                                  int64_t count) {
    int32_t stored = dataset->schema.splits.stored;
    uint8_t *rows = NEW_ARRAY(uint8_t, stored * count);
    for (int32_t index = 0; index < stored; index++)
        gather_rows(dataset_split_at(dataset, index), 1, indices, count, 0, rows + index * count);
    Status status = h5_write(file, SPLITS_ARRAY, H5_U8, H5_MATRIX(stored, count), rows);
    free(rows);
    return status;
}

static Status write_nodes(Writer *writer, H5File *file, int32_t part) {
    const Dataset *dataset = writer->dataset;
    const Schema *schema = &dataset->schema;
    PartCounts *counts = &writer->set.counts[part];
    const Node *indices = writer->dataset_index + writer->set.first_node[part];
    H5Shape vector = H5_VECTOR(counts->nodes);

    for (int64_t i = 0; i < counts->nodes; i++)
        counts->split_nodes[dataset->split[indices[i]]]++;
    TRY(h5_write(file, "dataset_index", H5_I32, vector, indices));
    if (dataset->node_types) {
        int64_t *of_type = writer->set.part_type_nodes + (int64_t)part * schema->node_types;
        for (int64_t i = 0; i < counts->nodes; i++)
            of_type[dataset->node_types[indices[i]]]++;
        TRY(write_rows(file, "node_type", H5_U16, vector, dataset->node_types, sizeof(uint16_t),
                       indices));
    }
    TRY(write_rows(file, "split", H5_U8, vector, dataset->split, 1, indices));
    if (dataset->splits)
        TRY(write_stored_splits(file, dataset, indices, counts->nodes));
    if (schema->labels != LABELS_NONE)
        TRY(write_rows(file, "y", schema_label_format(schema)->type,
                       schema_label_shape(schema, counts->nodes), dataset->labels,
                       schema_label_bytes(schema), indices));
    if (writer->set.id_kind == IDS_INTEGERS)
        return write_rows(file, "node_id", H5_I64, vector, dataset->ids.numbers, sizeof(int64_t),
                          indices);
    if (writer->set.id_kind == IDS_STRINGS)
        return write_string_ids(file, &dataset->ids.strings, indices, counts->nodes);
    return STATUS_OK;
}

static Status write_feature_nodes(const Writer *writer, H5File *file, int32_t part) {
    int64_t first = writer->set.first_node[part], count = writer->set.counts[part].nodes;
    int32_t *nodes = NEW_ARRAY(int32_t, count);
    for (int64_t i = 0; i < count; i++)
        nodes[i] = narrow_i32(writer->set_id[writer->feature_order[first + i]] - first);
    Status status = h5_write(file, "x_node", H5_I32, H5_VECTOR(count), nodes);
    free(nodes);
    return status;
}

/* Writes all of a part but the values of its features. */
static Status begin_part(Writer *writer, int32_t part, H5File **file) {
    char *path = parts_file_path(writer->set.path, part);
    H5Format format = PART_FILE_FORMAT;
    format.version = writer->version;
    Status status = h5_create(path, &format, file);
    free(path);
    TRY(status);
    if (writer->storage.is_scratch)
        h5_make_scratch(*file);
    TRY(h5_set_text(*file, "set_fingerprint", writer->set.set_fingerprint.text));
    TRY(h5_set_integer(*file, "part", part));
    TRY(h5_set_integer(*file, "first_node", writer->set.first_node[part]));
    TRY(write_edges(writer, *file, part));
    if (writer->dataset->edge_attr)
        TRY(write_edge_attr(writer, *file, part));
    TRY(write_nodes(writer, *file, part));
    const Schema *schema = &writer->set.schema;
    bool featured = schema->features > 0 || schema_has_features_by_type(schema);
    return featured ? write_feature_nodes(writer, *file, part) : STATUS_OK;
}

static Status fill_parts(Writer *writer, const OpenPart *parts, int count) {
    const char *paths[MAX_OPEN_PARTS];
    for (int i = 0; i < count; i++)
        paths[i] = h5_path(parts[i].file);
    FileSyncer *syncer = writer->storage.is_scratch ? NULL : file_syncer_start(paths, count);
    Status status = parts_write_features(writer->dataset, parts, count, &writer->values_written);
    int error = file_syncer_stop(syncer);
    return status == STATUS_OK && error
               ? FAIL_RUN("cannot write %s: %s", writer->set.path, strerror(error))
               : status;
}

static Status write_batch(Writer *writer, int32_t first_part, int count) {
    OpenPart parts[MAX_OPEN_PARTS] = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++) {
        int32_t part = first_part + i;
        parts[i].indices = writer->feature_order + writer->set.first_node[part];
        parts[i].rows = writer->set.counts[part].nodes;
        parts[i].entries =
            writer->set.feature_entries + part * max_i64(1, writer->set.schema.node_types);
        status = begin_part(writer, part, &parts[i].file);
    }
    if (status == STATUS_OK && !writer->storage.leaves_features)
        status = fill_parts(writer, parts, count);
    for (int i = 0; i < count; i++)
        status = h5_finish(parts[i].file, status);
    return status;
}

/* Leaves most file descriptors to the rest of the process. */
static int64_t open_part_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / 4 >= MAX_OPEN_PARTS)
        return MAX_OPEN_PARTS;
    return max_i64(1, (int64_t)(limit.rlim_cur / 4));
}

static Fingerprint fingerprint_set(const PartSet *set, const Node *dataset_index) {
    FingerprintState *state = fingerprint_begin();
    int64_t header[] = {set->parts, set->format};
    fingerprint_add(state, set->data_fingerprint.text, sizeof set->data_fingerprint.text);
    if (set->schema.splits.stored > 0)
        fingerprint_add(state, set->splits_fingerprint.text, sizeof set->splits_fingerprint.text);
    fingerprint_add(state, header, sizeof header);
    fingerprint_add(state, set->first_node, (set->parts + 1) * (int64_t)sizeof(int64_t));
    fingerprint_add(state, dataset_index, set->nodes * (int64_t)sizeof(Node));
    return fingerprint_end(state);
}

/* All but the counts that writing finds. */
static PartSet describe_set(const Dataset *dataset, const PartNumbering *numbering,
                            PartFormat format, const char *folder) {
    int32_t parts = numbering->parts;
    PartSet set = {
        .path = text_copy(folder),
        .schema = schema_copy(&dataset->schema),
        .parts = parts,
        .format = format,
        .weighted = dataset->weights != NULL,
        .id_kind = dataset->ids.numbers             ? IDS_INTEGERS
                   : dataset->ids.strings.count > 0 ? IDS_STRINGS
                                                    : IDS_NONE,
        .nodes = dataset->nodes,
        .edges = dataset->edges,
        .first_node = memory_copy(numbering->first_node, parts + 1, sizeof(int64_t)),
        .counts = NEW_ZEROED(PartCounts, parts),
        .type_edges = dataset_type_edges(dataset),
        .part_type_nodes = NEW_ZEROED(int64_t, (int64_t)parts * dataset->schema.node_types),
        .feature_entries = NEW_ZEROED(int64_t, parts * max_i64(1, dataset->schema.node_types)),
        .data_fingerprint = dataset->fingerprint,
        .splits_fingerprint = dataset->splits_fingerprint};
    for (int32_t part = 0; part < parts; part++)
        set.counts[part].nodes = set.first_node[part + 1] - set.first_node[part];
    set.set_fingerprint = fingerprint_set(&set, numbering->dataset_index);
    return set;
}

static void index_nodes(Writer *writer) {
    const PartSet *set = &writer->set;
    /* In huge pages, as the edges read these two at random. */
    writer->set_id = memory_aligned(set->nodes * (int64_t)sizeof(Node));
    writer->last_user = memory_aligned(set->nodes * (int64_t)sizeof(int32_t));
    writer->feature_order = NEW_ARRAY(Node, set->nodes);

    int32_t *part_of = NEW_ZEROED(int32_t, set->nodes);
    for (int32_t part = 0; part < set->parts; part++) {
        for (int64_t id = set->first_node[part]; id < set->first_node[part + 1]; id++) {
            writer->set_id[writer->dataset_index[id]] = (Node)id;
            part_of[writer->dataset_index[id]] = part;
        }
    }
    int64_t *next = memory_copy(set->first_node, set->parts, sizeof(int64_t));
    writer->keeps_order = true;
    for (Node index = 0; index < set->nodes; index++) {
        writer->keeps_order &= writer->set_id[index] == index;
        writer->feature_order[next[part_of[index]]++] = index;
        writer->last_user[index] = -1;
    }
    free(next);
    free(part_of);
}

bool parts_can_leave_features(const Dataset *dataset) {
    /* Of one array for several types, only a copy would count each type's entries. */
    return dataset->file && (dataset->features_by_type || dataset->schema.node_types == 0);
}

static void leave_features(Writer *writer) {
    REQUIRE(writer->set.parts == 1 && parts_can_leave_features(writer->dataset));
    for (int32_t index = 0; index < dataset_feature_arrays(writer->dataset); index++) {
        FeatureArray array = dataset_feature_array(writer->dataset, index);
        writer->set.feature_entries[array.type] = array.reader->entries;
    }
}

Status parts_write(Dataset *dataset, const PartNumbering *numbering, PartStorage storage,
                   const char *folder) {
    int32_t parts = numbering->parts;
    REQUIRE(parts >= 1 && parts <= MAX_PARTS && numbering->first_node[parts] == dataset->nodes);
    bool is_sparse = parts_get_sparse_features(dataset);
    Writer writer = {.dataset = dataset,
                     .version =
                         is_sparse || dataset->edge_attr || schema_is_regression(&dataset->schema)
                             ? SPARSE_FORMAT_VERSION
                             : DENSE_FORMAT_VERSION,
                     .set = describe_set(dataset, numbering, storage.format, folder),
                     .dataset_index = numbering->dataset_index,
                     .storage = storage};
    index_nodes(&writer);
    if (!storage.is_scratch) {
        writer.set.symmetric = reach_is_symmetric(dataset);
        writer.reach = reach_begin(dataset, parts);
    }
    if (storage.leaves_features)
        leave_features(&writer);

    progress_begin("writing parts",
                   dataset->edges + (storage.leaves_features ? 0 : parts_feature_work(dataset)));
    Status status = STATUS_OK;
    /* HDF5 keeps chunks of each open array, and a sparse matrix is three. */
    int64_t batch = divide_up(open_part_limit(), is_sparse ? 3 : 1);
    for (int64_t first = 0; first < parts && status == STATUS_OK; first += batch)
        status = write_batch(&writer, (int32_t)first, (int)min_i64(batch, parts - first));
    progress_end();
    writer.set.reach = writer.reach ? reach_end(writer.reach) : NULL;
    if (status == STATUS_OK)
        status = manifest_write(&writer.set, writer.version);

    free(writer.set_id);
    free(writer.feature_order);
    free(writer.last_user);
    parts_close(&writer.set);
    return status;
}
