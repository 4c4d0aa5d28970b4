#include "train/model/model_file.h"

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/fingerprint.h"
#include "train/comm/comm.h"
#include "train/input/structure_file.h"

const H5Format MODEL_FORMAT = {"model", "a model", 1};
static const H5Format SCALING_FORMAT = {"scaling", "a file of feature statistics", 1};
static const H5Format TARGET_SCALE_FORMAT = {"target_scale", "a file of target statistics", 1};
static const H5Format GRADIENT_FORMAT = {"gradients", "a file of gradients", 1};

static const char EMBEDDINGS[] = "embedding.weight";

/* `flat` has `count` values, and later parameters are left out. */
static Status write_parameters(H5File *file, const Model *model, const float *flat, int64_t count) {
    for (int64_t i = 0; i < model->parameter_count && model->parameters[i].offset < count; i++) {
        const NamedParameter *named = &model->parameters[i];
        float *values = NULL;
        TRY_ARRAY(values, named->count);
        for (int64_t at = 0; at < named->count; at++)
            values[at] = flat[named->offset + parameter_place(named, at)];
        Status status = h5_write(file, named->name, H5_F32, named->shape, values);
        free(values);
        TRY(status);
    }
    return STATUS_OK;
}

static const struct {
    const char *name;
    size_t offset;
    int64_t low, high;
    bool is_optional;
} SPEC_COUNTS[] = {
    {"layers", offsetof(ModelSpec, layers), 1, MAX_LAYERS, false},
    {"pre_layers", offsetof(ModelSpec, pre_layers), 0, MAX_LAYERS, false},
    {"post_layers", offsetof(ModelSpec, post_layers), 0, MAX_LAYERS, false},
    {"hidden", offsetof(ModelSpec, hidden), 1, MAX_WIDTH, false},
    {"heads", offsetof(ModelSpec, heads), 1, MAX_HEADS, false},
    {"out_heads", offsetof(ModelSpec, out_heads), 1, MAX_HEADS, false},
    {"bases", offsetof(ModelSpec, bases), 0, MAX_TYPES, true},
    {"embedding_dim", offsetof(ModelSpec, embedding_dim), 0, MAX_WIDTH, true},
};

typedef struct {
    const char *kind, *quantiles, *scores, *mean, *deviation;
} ScalingNames;

static const ScalingNames NODE_SCALING = {"normalize_features", "feature_quantiles",
                                          "feature_scores", "feature_mean", "feature_deviation"};
static const ScalingNames EDGE_SCALING = {"normalize_edge_features", "edge_feature_quantiles",
                                          "edge_feature_scores", "edge_feature_mean",
                                          "edge_feature_deviation"};
static const char EDGE_FILLS[] = "edge_feature_fills";

static Status write_scaling(H5File *file, const ScalingNames *names, int64_t features,
                            const Scaling *scaling) {
    TRY(h5_set_text(file, names->kind, SCALING_NAMES[scaling->kind]));
    if (scaling->kind == SCALING_QUANTILE) {
        H5Shape shape = H5_MATRIX(features, scaling->quantiles.count);
        TRY(h5_write(file, names->quantiles, H5_F32, shape, scaling->quantiles.values));
        return h5_write(file, names->scores, H5_F32, shape, scaling->quantiles.scores);
    }
    if (scaling->kind != SCALING_STANDARD)
        return STATUS_OK;
    TRY(h5_write(file, names->mean, H5_F64, H5_VECTOR(features), scaling->mean));
    return h5_write(file, names->deviation, H5_F64, H5_VECTOR(features), scaling->deviation);
}

static Status write_edge_scaling(H5File *file, const EdgeScaling *edges) {
    int64_t count = edges->names.count;
    if (count == 0)
        return STATUS_OK;
    if (!h5_has_array(file, EDGE_FEATURE_NAMES))
        TRY(h5_write_strings(file, EDGE_FEATURE_NAMES, &edges->names));
    TRY(h5_write(file, EDGE_FILLS, H5_F32, H5_VECTOR(count), edges->fills));
    return write_scaling(file, &EDGE_SCALING, count, &edges->scaling);
}

static Status write_card(H5File *file, const ModelCard *card) {
    const ModelSpec *spec = &card->spec;
    TRY(h5_set_text(file, "halograph_version", HALOGRAPH_VERSION));
    TRY(h5_set_text(file, "model", MODEL_NAMES[spec->kind]));
    for (int i = 0; i < COUNT_OF(SPEC_COUNTS); i++)
        TRY(h5_set_integer(file, SPEC_COUNTS[i].name,
                           *(const int64_t *)((const char *)spec + SPEC_COUNTS[i].offset)));
    TRY(h5_set_text(file, "activation", ACTIVATION_NAMES[spec->activation]));
    TRY(h5_set_text(file, "norm", NORM_NAMES[spec->norm]));
    TRY(h5_set_text(file, "aggregate", AGGREGATE_NAMES[spec->aggregate]));
    TRY(h5_set_text(file, "jk", JK_NAMES[spec->jk]));
    TRY(h5_set_integer(file, "residual", spec->residual));
    TRY(h5_set_integer(file, "no_bias", spec->no_bias));
    TRY(h5_set_integer(file, "pre_linear", spec->pre_linear));
    TRY(h5_set_integer(file, "self_loops", spec->self_loops));
    TRY(h5_set_number(file, "label_input", spec->label_input));
    if (spec->label_input > 0)
        TRY(h5_set_number(file, "labelled_share", card->labelled_share));
    TRY(h5_set_text(file, "structure", STRUCTURE_NAMES[spec->structure.kind]));
    if (spec->structure.kind == STRUCTURE_SPECTRAL)
        TRY(h5_set_integer(file, "structure_dim", spec->structure.dim));
    TRY(schema_write(file, &card->schema));
    TRY(h5_set_integer(file, "weighted", card->weighted));
    if (card->classified_types != NULL)
        TRY(h5_write(file, "classified_types", H5_U8, H5_VECTOR(card->schema.node_types),
                     card->classified_types));
    if (card->thresholds != NULL)
        TRY(h5_write(file, "thresholds", H5_F32, H5_VECTOR(card->schema.classes),
                     card->thresholds));
    TRY(target_scale_write(file, &card->target_scale));
    if (card->trained_nodes != NULL)
        TRY(node_record_write(file, card->trained_nodes));
    TRY(write_edge_scaling(file, &card->edge_scaling));
    return write_scaling(file, &NODE_SCALING, feature_columns(&card->schema), &card->scaling);
}

Status model_file_write(const char *path, const Model *model, const float *values,
                        const ModelCard *card, const Embeddings *embeddings, const Device *device) {
    bool writes = comm_rank() == 0;
    char *draft = file_draft_path(path);
    H5File *file = NULL;
    Status status = writes ? h5_create(draft, &MODEL_FORMAT, &file) : STATUS_OK;
    if (writes && status == STATUS_OK)
        status = write_parameters(file, model, values, model->values.columns);
    if (writes && status == STATUS_OK)
        status = write_card(file, card);
    if (embeddings != NULL)
        status = embeddings_write_by_id(embeddings, device, file, EMBEDDINGS, status);
    if (card->structure != NULL)
        status = structure_write(card->structure, card->structure_nodes, file, status);
    if (writes)
        status = file_publish(draft, path, h5_finish(file, status));
    free(draft);
    return status;
}

Status gradient_file_write(const char *path, const Model *model, const float *gradients) {
    char *draft = file_draft_path(path);
    H5File *file = NULL;
    Status status = h5_create(draft, &GRADIENT_FORMAT, &file);
    if (status == STATUS_OK)
        status = write_parameters(file, model, gradients, model->trained);
    status = file_publish(draft, path, h5_finish(file, status));
    free(draft);
    return status;
}

Status scaling_file_write(const char *path, const Scaling *scaling, const Schema *data,
                          const EdgeScaling *edges) {
    char *draft = file_draft_path(path);
    H5File *file = NULL;
    Status status = h5_create(draft, &SCALING_FORMAT, &file);
    if (status == STATUS_OK)
        status = write_scaling(file, &NODE_SCALING, feature_columns(data), scaling);
    if (status == STATUS_OK)
        status = write_edge_scaling(file, edges);
    status = file_publish(draft, path, h5_finish(file, status));
    free(draft);
    return status;
}

static Status read_choice(H5File *file, const char *name, const char *const *choices, int *choice) {
    char *text = NULL;
    TRY(h5_get_text(file, name, &text));
    *choice = 0;
    while (choices[*choice] != NULL && strcmp(choices[*choice], text) != 0)
        ++*choice;
    Status status = STATUS_OK;
    if (choices[*choice] == NULL)
        status = FAIL_INPUT("%s: its %s is '%s', which this release does not know; use the release "
                            "that wrote it",
                            h5_path(file), name, text);
    free(text);
    return status;
}

static Status read_flag(H5File *file, const char *name, bool *flag) {
    int64_t value = 0;
    TRY(h5_get_integer(file, name, 0, 1, &value));
    *flag = value != 0;
    return STATUS_OK;
}

static Status read_optional_flag(H5File *file, const char *name, bool *flag) {
    return h5_has_attribute(file, name) ? read_flag(file, name, flag) : STATUS_OK;
}

static Status read_rising(H5File *file, const char *name, H5Shape shape, float *values) {
    TRY(h5_read(file, name, H5_F32, shape, values));
    for (int64_t at = 0; at < shape.dims[0] * shape.dims[1]; at++)
        if (!isfinite(values[at]) || (at % shape.dims[1] > 0 && values[at] < values[at - 1]))
            return FAIL_INPUT("%s: row %lld of %s has %g out of order; train the model again",
                              h5_path(file), (long long)(at / shape.dims[1]), name, values[at]);
    return STATUS_OK;
}

static Status read_quantiles(H5File *file, const ScalingNames *names, int64_t features,
                             Quantiles *quantiles) {
    H5Shape shape;
    TRY(h5_describe(file, names->quantiles, NULL, &shape));
    shape = H5_MATRIX(features, min_i64(max_i64(shape.dims[1], 1), MOST_QUANTILES));
    TRY(h5_expect(file, names->quantiles, shape));
    TRY(quantiles_open(quantiles, features, shape.dims[1]));
    TRY(read_rising(file, names->quantiles, shape, quantiles->values));
    return read_rising(file, names->scores, shape, quantiles->scores);
}

static Status read_scaling(H5File *file, const ScalingNames *names, int64_t features,
                           Scaling *scaling) {
    TRY(read_choice(file, names->kind, SCALING_NAMES, &scaling->kind));
    if (scaling->kind == SCALING_AUTO)
        return FAIL_INPUT("%s does not say what auto made of its features; train the model again",
                          h5_path(file));
    if (scaling->kind == SCALING_QUANTILE)
        return read_quantiles(file, names, features, &scaling->quantiles);
    if (scaling->kind != SCALING_STANDARD)
        return STATUS_OK;
    TRY(h5_expect(file, names->mean, H5_VECTOR(features)));
    scaling->mean = NEW_ARRAY(double, features);
    scaling->deviation = NEW_ARRAY(double, features);
    TRY(h5_read(file, names->mean, H5_F64, H5_VECTOR(features), scaling->mean));
    TRY(h5_read(file, names->deviation, H5_F64, H5_VECTOR(features), scaling->deviation));
    for (int32_t i = 0; i < features; i++)
        if (!isfinite(scaling->mean[i]) || !(scaling->deviation[i] > 0))
            return FAIL_INPUT("%s: feature %d has mean %g and deviation %g; train the model again",
                              h5_path(file), i, scaling->mean[i], scaling->deviation[i]);
    return STATUS_OK;
}

Status scaling_file_read(const char *path, const Schema *data, Scaling *scaling) {
    *scaling = (Scaling){0};
    H5File *file = NULL;
    TRY(h5_open(path, &SCALING_FORMAT, &file));
    Status status = read_scaling(file, &NODE_SCALING, feature_columns(data), scaling);
    h5_close(file);
    return status;
}

static Status read_finite(H5File *file, const char *name, H5Shape shape, int64_t count,
                          float *values) {
    TRY(h5_read(file, name, H5_F32, shape, values));
    for (int64_t at = 0; at < count; at++)
        if (!isfinite(values[at]))
            return FAIL_INPUT("%s: element %lld of %s is %g; weights must be finite", h5_path(file),
                              (long long)at, name, values[at]);
    return STATUS_OK;
}

static Status read_edge_scaling(H5File *file, EdgeScaling *edges) {
    if (!h5_has_array(file, EDGE_FEATURE_NAMES))
        return STATUS_OK;
    TRY(h5_read_strings(file, EDGE_FEATURE_NAMES, &edges->names));
    int64_t count = edges->names.count;
    edges->fills = NEW_ARRAY(float, count);
    TRY(read_finite(file, EDGE_FILLS, H5_VECTOR(count), count, edges->fills));
    return read_scaling(file, &EDGE_SCALING, count, &edges->scaling);
}

Status scaling_file_read_edges(const char *path, EdgeScaling *edges) {
    *edges = (EdgeScaling){0};
    H5File *file = NULL;
    TRY(h5_open(path, &SCALING_FORMAT, &file));
    Status status = read_edge_scaling(file, edges);
    h5_close(file);
    return status;
}

static Status read_thresholds(H5File *file, ModelCard *card) {
    if (!h5_has_array(file, "thresholds"))
        return STATUS_OK;
    int64_t classes = card->schema.classes;
    card->thresholds = NEW_ARRAY(float, classes);
    return read_finite(file, "thresholds", H5_VECTOR(classes), classes, card->thresholds);
}

static Status read_graph_facts(H5File *file, ModelCard *card) {
    TRY(read_optional_flag(file, "weighted", &card->weighted));
    if (!h5_has_array(file, "classified_types"))
        return STATUS_OK;
    int32_t types = card->schema.node_types;
    card->classified_types = NEW_ARRAY(uint8_t, types);
    return h5_read(file, "classified_types", H5_U8, H5_VECTOR(types), card->classified_types);
}

static Status read_label_input(H5File *file, ModelCard *card) {
    double *rate = &card->spec.label_input;
    if (h5_has_attribute(file, "label_input"))
        TRY(h5_get_number(file, "label_input", rate));
    if (h5_has_attribute(file, "labelled_share"))
        TRY(h5_get_number(file, "labelled_share", &card->labelled_share));
    if (*rate >= 0 && *rate < 1)
        return STATUS_OK;
    return FAIL_INPUT("%s: its label_input is %g, and must be from 0 to below 1; train the model "
                      "again",
                      h5_path(file), *rate);
}

static Status read_card(H5File *file, ModelCard *card) {
    ModelSpec *spec = &card->spec;
    TRY(read_choice(file, "model", MODEL_NAMES, &spec->kind));
    for (int i = 0; i < COUNT_OF(SPEC_COUNTS); i++)
        if (!SPEC_COUNTS[i].is_optional || h5_has_attribute(file, SPEC_COUNTS[i].name))
            TRY(h5_get_integer(file, SPEC_COUNTS[i].name, SPEC_COUNTS[i].low, SPEC_COUNTS[i].high,
                               (int64_t *)((char *)spec + SPEC_COUNTS[i].offset)));
    if (h5_has_attribute(file, "jk"))
        TRY(read_choice(file, "jk", JK_NAMES, &spec->jk));
    if (!model_heads_fit(spec))
        return FAIL_INPUT("%s: %lld heads cannot share a width of %lld; train the model again",
                          h5_path(file), (long long)spec->heads, (long long)spec->hidden);
    TRY(read_choice(file, "activation", ACTIVATION_NAMES, &spec->activation));
    TRY(read_choice(file, "norm", NORM_NAMES, &spec->norm));
    if (h5_has_attribute(file, "aggregate"))
        TRY(read_choice(file, "aggregate", AGGREGATE_NAMES, &spec->aggregate));
    TRY(read_flag(file, "residual", &spec->residual));
    TRY(read_flag(file, "no_bias", &spec->no_bias));
    TRY(read_optional_flag(file, "pre_linear", &spec->pre_linear));
    TRY(read_optional_flag(file, "self_loops", &spec->self_loops));
    TRY(read_label_input(file, card));
    if (h5_has_attribute(file, "structure"))
        TRY(read_choice(file, "structure", STRUCTURE_NAMES, &spec->structure.kind));
    if (spec->structure.kind == STRUCTURE_SPECTRAL)
        TRY(h5_get_integer(file, "structure_dim", LEAST_STRUCTURE_DIM, MAX_STRUCTURE_DIM,
                           &spec->structure.dim));
    TRY(schema_read(file, &card->schema));
    if (card->schema.classes == 0)
        return FAIL_INPUT("%s: a model of 0 classes cannot be; train it again", h5_path(file));
    TRY(read_thresholds(file, card));
    if (schema_is_regression(&card->schema))
        TRY(target_scale_read(file, card->schema.classes, &card->target_scale));
    TRY(read_graph_facts(file, card));
    if (card->schema.edge_features > 0)
        TRY(read_edge_scaling(file, &card->edge_scaling));
    return read_scaling(file, &NODE_SCALING, feature_columns(&card->schema), &card->scaling);
}

Status model_file_read_card(const char *path, ModelCard *card) {
    *card = (ModelCard){0};
    H5File *file = NULL;
    TRY(h5_open(path, &MODEL_FORMAT, &file));
    Status status = read_card(file, card);
    h5_close(file);
    return status;
}

Status target_scale_file_copy(const char *model_path, const char *path) {
    ModelCard card;
    char *draft = file_draft_path(path);
    H5File *file = NULL;
    Status status = model_file_read_card(model_path, &card);
    if (status == STATUS_OK)
        status = h5_create(draft, &TARGET_SCALE_FORMAT, &file);
    if (status == STATUS_OK)
        status = target_scale_write(file, &card.target_scale);
    status = file_publish(draft, path, h5_finish(file, status));
    model_card_free(&card);
    free(draft);
    return status;
}

Status target_scale_file_read(const char *path, int32_t targets, TargetScale *scale) {
    *scale = (TargetScale){0};
    H5File *file = NULL;
    TRY(h5_open(path, &TARGET_SCALE_FORMAT, &file));
    Status status = target_scale_read(file, targets, scale);
    h5_close(file);
    return status;
}

void model_card_free(ModelCard *card) {
    schema_free(&card->schema);
    scaling_free(&card->scaling);
    edge_scaling_free(&card->edge_scaling);
    target_scale_free(&card->target_scale);
    free(card->thresholds);
    free(card->classified_types);
}

static Status read_parameters(H5File *file, const Model *model, float *values) {
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        float *stored = NULL;
        TRY_ARRAY(stored, named->count);
        Status status = read_finite(file, named->name, named->shape, named->count, stored);
        if (status == STATUS_OK && named->is_fixed && stored[0] != named->centre)
            status = FAIL_INPUT("%s: %s is %g, and halograph's layer has only %g; train the model "
                                "again",
                                h5_path(file), named->name, stored[0], named->centre);
        for (int64_t at = 0; at < named->count && status == STATUS_OK; at++)
            values[named->offset + parameter_place(named, at)] = stored[at];
        free(stored);
        TRY(status);
    }
    return STATUS_OK;
}

static Status check_same_values(const char *path, const float *values, int64_t count) {
    FingerprintState *state = fingerprint_begin();
    fingerprint_add(state, values, count * (int64_t)sizeof(float));
    Fingerprint own = fingerprint_end(state), first = own;
    comm_broadcast(&first, sizeof first);
    return comm_agree(strcmp(own.text, first.text) == 0
                          ? STATUS_OK
                          : FAIL_INPUT("%s holds other weights than rank 0 finds there; "
                                       "copy one model to all hosts",
                                       path));
}

Status model_file_load(const char *path, const Model *model, const Device *device) {
    H5File *file = NULL;
    float *values = NULL;
    Status status = memory_try_zeroed((void *)&values, model->values.columns, sizeof *values);
    if (status == STATUS_OK)
        status = h5_open(path, &MODEL_FORMAT, &file);
    status = comm_agree(status == STATUS_OK ? read_parameters(file, model, values) : status);
    if (status == STATUS_OK)
        status = check_same_values(path, values, model->values.columns);
    if (status == STATUS_OK)
        device_upload(device, model->values, values);
    free(values);
    h5_close(file);
    return status;
}

Status model_file_load_embeddings(const char *path, const Embeddings *embeddings,
                                  const Device *device) {
    H5File *file = NULL;
    Schema trained = {0};
    int64_t unknown = 0;
    Status status = h5_open(path, &MODEL_FORMAT, &file);
    if (status == STATUS_OK)
        status = schema_read(file, &trained);
    if (status == STATUS_OK)
        status = embeddings_read_by_id(embeddings, device, file, EMBEDDINGS, &trained, &unknown);
    schema_free(&trained);
    h5_close(file);
    TRY(comm_agree(status));
    comm_sum_integers(&unknown, 1);
    if (unknown == embeddings->total)
        return FAIL_INPUT(
            "%s has an embedding for none of the %s nodes without features; they must "
            "have the ids that it was trained with",
            path, text_count(unknown).text);
    if (unknown > 0)
        log_notice("%s has no embedding for %s nodes, which get zeros", path,
                   text_count(unknown).text);
    return STATUS_OK;
}
