#include "data/predictions/predictions_private.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/graph_ids.h"

static const H5Format PREDICTIONS_FORMAT = {"predictions", "a file of predictions", 1};

/* The numeric arrays with a row per node. */
enum {
    ID,
    GRAPH,
    INDEX,
    TYPE,
    LOGITS,
    PREDICTION,
    TOP_CLASSES,
    TOP_PROBABILITIES,
    EMBEDDINGS,
    LABEL,
    SPLIT,
    ARRAYS
};

typedef struct {
    const char *name;
    H5Type type;
    int rank;
    int64_t size;    /* of an element */
    int64_t columns; /* 0 where the file has no such array */
} RowArray;

/* The ids of many graphs are written in their two parts. */
static bool has_text_ids(const PartSet *set) {
    return set->id_kind == IDS_STRINGS && !(set->schema.graph_ids & GRAPH_IDS_NUMBER_NODES);
}

static bool has_text_graphs(const PartSet *set) {
    return set->schema.graph_ids && !(set->schema.graph_ids & GRAPH_IDS_NUMBER_GRAPHS);
}

static RowArray row_array(const PredictionLayout *layout, int which) {
    const PartSet *set = layout->set;
    int64_t classes = schema_is_regression(layout->trained) ? 0 : layout->trained->classes;
    const LabelFormat *labels = schema_label_format(layout->trained);
    const LabelFormat *known = schema_label_format(&set->schema);
    bool has_labels = set->schema.labels != LABELS_NONE;
    const RowArray arrays[ARRAYS] = {
        [ID] = {"node_id", H5_I64, 1, 8, !has_text_ids(set)},
        [GRAPH] = {"graph_id", H5_I64, 1, 8, set->schema.graph_ids && !has_text_graphs(set)},
        [INDEX] = {"dataset_index", H5_I32, 1, 4, layout->rows < set->nodes || layout->is_sorted},
        [TYPE] = {"node_type", H5_U16, 1, 2, set->schema.node_types > 0},
        [LOGITS] = {"logits", H5_F32, 2, 4, classes},
        [PREDICTION] = {"prediction", labels->type, schema_label_shape(layout->trained, 0).rank,
                        labels->value_bytes, schema_label_width(layout->trained)},
        [TOP_CLASSES] = {"top_classes", H5_I32, 2, 4, layout->top_k},
        [TOP_PROBABILITIES] = {"top_probabilities", H5_F32, 2, 4, layout->top_k},
        [EMBEDDINGS] = {"embeddings", H5_F32, 2, 4, layout->embedding_width},
        [LABEL] = {"label", known->type, schema_label_shape(&set->schema, 0).rank,
                   has_labels ? known->value_bytes : 1,
                   has_labels ? schema_label_width(&set->schema) : 0},
        [SPLIT] = {"split", H5_U8, 1, 1, layout->has_split},
    };
    return arrays[which];
}

static H5Shape shape_of(RowArray array, int64_t rows) {
    return array.rank == 1 ? H5_VECTOR(rows) : H5_MATRIX(rows, array.columns);
}

Status predictions_begin_hdf5(PredictionWriter *writer) {
    const PredictionLayout *layout = writer->layout;
    const Schema *trained = layout->trained, *data = &layout->set->schema;
    TRY(h5_create(writer->path, &PREDICTIONS_FORMAT, &writer->hdf5));
    H5File *file = writer->hdf5;
    h5_keep_open(file, ARRAYS);
    TRY(h5_set_text(file, "labels", schema_label_format(trained)->name));
    if (trained->class_names.count > 0)
        TRY(h5_write_strings(file, "class_names", &trained->class_names));
    if (data->class_names.count > 0)
        TRY(h5_write_strings(file, "label_names", &data->class_names));
    if (layout->thresholds != NULL)
        TRY(h5_write(file, "thresholds", H5_F32, H5_VECTOR(trained->classes), layout->thresholds));
    if (data->node_types > 0)
        TRY(h5_write_strings(file, "node_type_names", &data->node_type_names));
    if (has_text_ids(layout->set))
        TRY(h5_declare_strings(file, "node_id", layout->rows, layout->id_bytes));
    if (has_text_graphs(layout->set))
        TRY(h5_declare_strings(file, "graph_id", layout->rows, layout->id_bytes));
    for (int which = 0; which < ARRAYS; which++) {
        RowArray array = row_array(layout, which);
        if (array.columns > 0)
            TRY(h5_declare(file, array.name, array.type, shape_of(array, layout->rows)));
    }
    return STATUS_OK;
}

static void fill_classes(const PredictionLayout *layout, const Decoded *decoded,
                         const PredictedNode *node, void *const *values, int64_t row) {
    bool known = layout->classified_types[node->type];
    size_t bytes = (size_t)schema_label_bytes(layout->trained);
    decoded_set(decoded, layout, node->logits);
    if (!known)
        memset(decoded->prediction, LABEL_UNKNOWN, bytes);
    memcpy((char *)values[PREDICTION] + row * bytes, decoded->prediction, bytes);
    for (int32_t place = 0; place < layout->top_k; place++) {
        int32_t c = decoded->ranked[place];
        int64_t at = row * layout->top_k + place;
        ((int32_t *)values[TOP_CLASSES])[at] = known ? c : LABEL_UNKNOWN;
        ((float *)values[TOP_PROBABILITIES])[at] = known ? (float)decoded->probabilities[c] : NAN;
    }
}

static void fill_row(const PredictionLayout *layout, const PredictedNode *node, void *const *values,
                     int64_t row) {
    size_t classes = layout->trained->classes, width = layout->embedding_width;
    ((int64_t *)values[ID])[row] = node->number;
    if (layout->set->schema.graph_ids && layout->set->id_kind == IDS_STRINGS) {
        char graph[MAX_GRAPH_BYTES + 1];
        ((int64_t *)values[ID])[row] = strtoll(graph_id_split(node->text, graph), NULL, 10);
        ((int64_t *)values[GRAPH])[row] = strtoll(graph, NULL, 10);
    } else {
        ((int64_t *)values[GRAPH])[row] = 0;
    }
    ((int32_t *)values[INDEX])[row] = (int32_t)node->index;
    ((uint16_t *)values[TYPE])[row] = node->type;
    if (!schema_is_regression(layout->trained))
        memcpy((float *)values[LOGITS] + row * classes, node->logits, classes * sizeof(float));
    if (width > 0)
        memcpy((float *)values[EMBEDDINGS] + row * width, node->embedding, width * sizeof(float));
    size_t label_bytes = (size_t)schema_label_bytes(&layout->set->schema);
    if (label_bytes > 0)
        memcpy((char *)values[LABEL] + row * label_bytes, node->label, label_bytes);
    ((uint8_t *)values[SPLIT])[row] = (uint8_t)node->split;
}

static Status add_text_ids(const PredictionWriter *writer, const PredictedNode *nodes,
                           int64_t count) {
    const PartSet *set = writer->layout->set;
    StringList ids = {0}, graphs = {0};
    for (int64_t row = 0; row < count; row++) {
        char graph[MAX_GRAPH_BYTES + 1];
        const char *id =
            set->schema.graph_ids ? graph_id_split(nodes[row].text, graph) : nodes[row].text;
        strings_append(&ids, id, strlen(id));
        if (has_text_graphs(set))
            strings_append(&graphs, graph, strlen(graph));
    }
    Status status = STATUS_OK;
    if (has_text_ids(set))
        status = h5_write_strings_at(writer->hdf5, "node_id", writer->written, &ids);
    if (has_text_graphs(set) && status == STATUS_OK)
        status = h5_write_strings_at(writer->hdf5, "graph_id", writer->written, &graphs);
    strings_free(&graphs);
    strings_free(&ids);
    return status;
}

Status predictions_add_hdf5(PredictionWriter *writer, const PredictedNode *nodes, int64_t count) {
    const PredictionLayout *layout = writer->layout;
    void *values[ARRAYS];
    for (int which = 0; which < ARRAYS; which++) {
        RowArray array = row_array(layout, which);
        values[which] = memory_alloc(count * max_i64(array.columns, 1), (size_t)array.size);
    }
    Decoded decoded = decoded_new(layout);
    for (int64_t row = 0; row < count; row++) {
        fill_row(layout, &nodes[row], values, row);
        fill_classes(layout, &decoded, &nodes[row], values, row);
    }
    decoded_free(&decoded);
    Status status =
        layout->set->id_kind == IDS_STRINGS ? add_text_ids(writer, nodes, count) : STATUS_OK;
    for (int which = 0; which < ARRAYS; which++) {
        RowArray array = row_array(layout, which);
        H5Box box = {{writer->written}, shape_of(array, count)};
        if (status == STATUS_OK && array.columns > 0)
            status = h5_write_box(writer->hdf5, array.name, array.type, box, values[which]);
        free(values[which]);
    }
    return status;
}

bool predictions_is_hdf5(const char *path) {
    return h5_is_format(path, &PREDICTIONS_FORMAT);
}
