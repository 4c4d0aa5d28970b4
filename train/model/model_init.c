#include "train/model/model_init.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/input/feature_match.h"

/* Checks */

static Status check_names(const char *path, const char *kind, const StringList *stored,
                          const StringList *now) {
    for (int64_t i = 0; i < min_i64(stored->count, now->count); i++)
        if (strcmp(strings_at(stored, i), strings_at(now, i)) != 0)
            return FAIL_INPUT("%s has '%s' as %s %lld, where this data has '%s'; its weights fit "
                              "only the same names in the same order",
                              path, strings_at(stored, i), kind, (long long)i + 1,
                              strings_at(now, i));
    return STATUS_OK;
}

/* Comes before a look at the parameters, since no model option would mend it. */
static Status check_count(const char *path, const char *plural, int32_t stored, int32_t now,
                          const char *remedy) {
    if (stored == now)
        return STATUS_OK;
    return FAIL_INPUT("%s does not fit this data: it has weights for %d %s, where this data has "
                      "%d; %s, or train without --init",
                      path, stored, plural, now, remedy);
}

static void notice_choice(const char *path, const char *option, const char *const *names,
                          int stored, int now) {
    if (stored != now)
        log_notice("%s was trained with --%s %s, unlike this run", path, option, names[stored]);
}

/* The same weights fit these, and mean something else. */
static void notice_other_model(const char *path, const ModelSpec *stored, const ModelSpec *now) {
    notice_choice(path, "activation", ACTIVATION_NAMES, stored->activation, now->activation);
    notice_choice(path, "aggregate", AGGREGATE_NAMES, stored->aggregate, now->aggregate);
    notice_choice(path, "jk", JK_NAMES, stored->jk, now->jk);
    if (stored->self_loops != now->self_loops)
        log_notice("%s was trained %s --self-loops, unlike this run", path,
                   stored->self_loops ? "with" : "without");
}

static Status check_meaning(const char *path, const ModelCard *stored, const ModelCard *now) {
    TRY(check_names(path, schema_is_regression(&now->schema) ? "target" : "class",
                    &stored->schema.class_names, &now->schema.class_names));
    if (model_type(&now->spec)->aggregation.by_relation)
        TRY(check_names(path, "relation", &stored->schema.edge_type_names,
                        &now->schema.edge_type_names));
    if (schema_lacks_features(&stored->schema) != schema_lacks_features(&now->schema))
        return FAIL_INPUT("%s has %s, but this data needs %s; start from a run on such data", path,
                          schema_lacks_features(&stored->schema) ? "embeddings" : "no embeddings",
                          schema_lacks_features(&now->schema) ? "them" : "none");
    notice_other_model(path, &stored->spec, &now->spec);
    if (now->scaling.kind != SCALING_AUTO && stored->scaling.kind != now->scaling.kind &&
        feature_columns(&now->schema) > 0)
        log_notice("%s was trained with another scaling than --normalize-features %s, which this "
                   "run has",
                   path, SCALING_NAMES[now->scaling.kind]);
    return STATUS_OK;
}

static Status check_structure(const char *path, StructureSpec stored, StructureSpec now) {
    if (stored.kind != now.kind)
        return FAIL_INPUT(
            "%s was trained with --structure %s; repeat the model options of that run", path,
            STRUCTURE_NAMES[stored.kind]);
    if (structure_width(stored) != structure_width(now))
        return FAIL_INPUT(
            "%s was trained with --structure-dim %lld; repeat the model options of that run", path,
            (long long)stored.dim);
    return STATUS_OK;
}

static Status check_card(const char *path, const ModelCard *stored, const ModelCard *now) {
    /* First, since parameters go by the types' numbers. */
    TRY(check_names(path, "node type", &stored->schema.node_type_names,
                    &now->schema.node_type_names));
    if ((stored->spec.label_input > 0) != (now->spec.label_input > 0))
        return FAIL_INPUT("%s takes %slabels as inputs, unlike this model; give --label-input %g",
                          path, stored->spec.label_input > 0 ? "" : "no ",
                          stored->spec.label_input);
    TRY(check_structure(path, stored->spec.structure, now->spec.structure));
    bool is_regression = schema_is_regression(&now->schema);
    if (schema_is_regression(&stored->schema) != is_regression)
        return FAIL_INPUT("%s predicts %s, and this data has %s; train without --init", path,
                          is_regression ? "classes" : "numbers",
                          is_regression ? "numbers" : "classes");
    if (is_regression)
        return check_count(path, "targets", stored->schema.classes, now->schema.classes,
                           "give the data that run's targets, and no others");
    return check_count(path, "classes", stored->schema.classes, now->schema.classes,
                       "give the data that run's classes, and no others");
}

/* Features */

/* Where the stored model has each feature of the data. */
typedef struct {
    const Schema *stored, *now;
    int32_t types;  /* 1 where both have one set of features for all nodes */
    int32_t **maps; /* [types][the data's width] within the type, or ID_ABSENT */
} Origins;

static void origins_free(Origins *origins) {
    for (int32_t type = 0; type < origins->types; type++)
        free(origins->maps[type]);
    free((void *)origins->maps);
}

/* `whose` follows the word "feature" in messages. */
static Status match_features(const char *path, const char *whose, FeatureSet stored, FeatureSet now,
                             int32_t *map) {
    if (!feature_match_needs_names(now, stored)) {
        char *plural = text_format("features%s", whose);
        Status status = check_count(path, plural, stored.count, now.count,
                                    "give the data that run's columns, and no others");
        free(plural);
        for (int32_t i = 0; i < now.count; i++)
            map[i] = i;
        return status;
    }
    int32_t *inverse = NEW_ARRAY(int32_t, stored.count);
    int32_t lost = feature_match_names(stored, now, inverse, map);
    int32_t added = feature_match_names(now, stored, map, inverse);
    free(inverse);
    if (lost >= 0)
        return FAIL_INPUT("%s was trained on the feature '%s'%s, which this data lacks or repeats; "
                          "give the data that run's columns, or train without --init",
                          path, strings_at(stored.names, lost), whose);
    if (added >= 0)
        return FAIL_INPUT("%s has no weights for the feature '%s'%s; leave its column out with "
                          "--drop-columns, or train without --init",
                          path, strings_at(now.names, added), whose);
    return STATUS_OK;
}

/* Free the origins whatever the result. */
static Status find_origins(const char *path, const Schema *stored, const Schema *now,
                           Origins *origins) {
    bool is_shared = stored->features > 0 && now->features > 0;
    int32_t types = is_shared ? 1 : (int32_t)min_i64(stored->node_types, now->node_types);
    *origins = (Origins){stored, now, types, NEW_ZEROED(int32_t *, types)};
    for (int32_t type = 0; type < types; type++) {
        FeatureSet then = feature_set_of(stored, type), own = feature_set_of(now, type);
        int32_t *map = origins->maps[type] = memory_unset_indices(own.all.count);
        char *whose = is_shared ? text_copy("")
                                : text_format(" for '%s'", strings_at(&now->node_type_names, type));
        Status status = match_features(path, whose, then, own, map);
        free(whose);
        TRY(status);
        feature_match_indicators(own, then, map);
    }
    return STATUS_OK;
}

static int32_t width_of(const Schema *schema, int32_t type) {
    return feature_set_of(schema, type).all.count;
}

static void notice_origins(const char *path, const Origins *origins) {
    int64_t added = 0, lost = 0;
    for (int32_t type = 0; type < origins->types; type++) {
        lost += width_of(origins->stored, type);
        for (int32_t i = 0; i < width_of(origins->now, type); i++) {
            added += origins->maps[type][i] < 0;
            lost -= origins->maps[type][i] >= 0;
        }
    }
    if (added > 0)
        log_notice("%s lacks %s of this data's categories and indicators, whose weights start at 0",
                   path, text_count(added).text);
    if (lost > 0)
        log_notice("this data lacks %s of the categories and indicators of %s, whose weights are "
                   "left out",
                   text_count(lost).text, path);
}

/* Weights */

static const NamedParameter *find_parameter(const Model *model, const char *name) {
    for (int64_t i = 0; i < model->parameter_count; i++)
        if (strcmp(model->parameters[i].name, name) == 0)
            return &model->parameters[i];
    return NULL;
}

/* The axis of a parameter that runs over the features of a type. */
typedef struct {
    int axis; /* -1 without one */
    int32_t type;
} FeatureAxis;

typedef struct {
    ModelCard card;
    Origins origins;
    Model model;
    Model wider; /* with more features, which shows the axes that run over them */
} Stored;

static FeatureAxis find_axis(const Stored *stored, const NamedParameter *named) {
    const Model *model = &stored->model;
    const NamedParameter *wider = find_parameter(&stored->wider, named->name);
    FeatureAxis found = {-1, 0};
    for (int32_t type = 0; !model->has_plain_input && type < stored->card.schema.node_types; type++)
        if (named->parameter == &model->stack.projections[type].weight)
            found.type = type;
    for (int axis = 0; wider && found.type < stored->origins.types && axis < named->shape.rank;
         axis++)
        if (wider->shape.dims[axis] != named->shape.dims[axis])
            found.axis = axis;
    return found;
}

static bool has_counterpart(const Stored *stored, const NamedParameter *named) {
    const NamedParameter *then = find_parameter(&stored->model, named->name);
    if (then == NULL)
        return false;
    H5Shape shape = then->shape;
    FeatureAxis features = find_axis(stored, then);
    if (features.axis >= 0)
        shape.dims[features.axis] += width_of(stored->origins.now, features.type) -
                                     width_of(stored->origins.stored, features.type);
    return memcmp(shape.dims, named->shape.dims, sizeof shape.dims) == 0;
}

static Status check_parameters(const char *path, const Stored *stored, const Model *model) {
    const char *name = NULL;
    for (int64_t i = 0; i < model->parameter_count && name == NULL; i++)
        if (!has_counterpart(stored, &model->parameters[i]))
            name = model->parameters[i].name;
    for (int64_t i = 0; i < stored->model.parameter_count && name == NULL; i++)
        if (find_parameter(model, stored->model.parameters[i].name) == NULL)
            name = stored->model.parameters[i].name;
    if (name == NULL)
        return STATUS_OK;
    const ModelCard *card = &stored->card;
    return FAIL_INPUT("%s does not fit this model and data: they differ in %s. It is a %s with "
                      "%lld layers of width %lld, for %d features and %d classes; repeat the model "
                      "options of that run",
                      path, name, MODEL_NAMES[card->spec.kind], (long long)card->spec.layers,
                      (long long)card->spec.hidden, card->schema.features, card->schema.classes);
}

/* A type whose features are as wide as the input has no weights of its own to put in order. */
static Status check_fixed_types(const char *path, const Stored *stored) {
    const Origins *origins = &stored->origins;
    for (int32_t type = 0; !stored->model.has_plain_input && type < origins->types; type++)
        for (int32_t i = 0; i < width_of(origins->now, type); i++)
            if (stored->model.stack.fixed_types[type] && origins->maps[type][i] != i)
                return FAIL_INPUT(
                    "%s takes the features for '%s' as they are, so it needs the "
                    "same ones in the same order; give those, or train without --init",
                    path, strings_at(&origins->now->node_type_names, type));
    return STATUS_OK;
}

static Status build_stored(const ModelCard *card, int64_t more, const Device *device,
                           Model *model) {
    int32_t beside = model_mean_columns(&card->spec, &card->schema);
    Schema input = schema_widened(&card->schema, model_added_width(&card->spec, &card->schema) -
                                                     beside + (int32_t)more);
    Status status = model_build(model, device, &card->spec, &input, beside);
    free(input.type_features);
    return status;
}

static Status open_stored(const char *path, const Model *model, const ModelCard *now,
                          const Device *device, Stored *stored) {
    const ModelCard *card = &stored->card;
    TRY(model_file_read_card(path, &stored->card));
    TRY(check_card(path, card, now));
    TRY(find_origins(path, &card->schema, &now->schema, &stored->origins));
    TRY(build_stored(card, 0, device, &stored->model));
    /* A type whose features have the input's width has no projection, so go past that width. */
    if (stored->origins.types > 0)
        TRY(build_stored(card, stored->model.has_plain_input ? 1 : stored->model.layers[0].in,
                         device, &stored->wider));
    TRY(check_fixed_types(path, stored));
    TRY(check_parameters(path, stored, model));
    return check_meaning(path, card, now);
}

/* The place in the stored array of an element of the new one, or -1. The edges' means and the
 * columns of --structure and --label-input follow the features. */
static int64_t stored_index(const Origins *origins, FeatureAxis features, H5Shape then, H5Shape now,
                            int64_t index) {
    int64_t inner = 1;
    for (int axis = features.axis + 1; axis < now.rank; axis++)
        inner *= now.dims[axis];
    int64_t length = now.dims[features.axis], stored_length = then.dims[features.axis];
    int64_t column = index / inner % length;
    column = column < width_of(origins->now, features.type) ? origins->maps[features.type][column]
                                                            : column + stored_length - length;
    return column < 0 ? -1
                      : (index / inner / length * stored_length + column) * inner + index % inner;
}

static void carry_values(const Stored *stored, const float *from, const Model *model, float *to) {
    for (int64_t i = 0; i < model->parameter_count; i++) {
        const NamedParameter *named = &model->parameters[i];
        const NamedParameter *then = find_parameter(&stored->model, named->name);
        FeatureAxis features = find_axis(stored, then);
        for (int64_t at = 0; at < named->count; at++) {
            int64_t index = features.axis < 0 ? at
                                              : stored_index(&stored->origins, features,
                                                             then->shape, named->shape, at);
            if (index >= 0)
                to[named->offset + parameter_place(named, at)] =
                    from[then->offset + parameter_place(then, index)];
        }
    }
}

Status model_init_values(const char *path, const Model *model, const ModelCard *now,
                         const Device *device, float *values) {
    Stored stored = {0};
    float *from = NULL;
    Status status = open_stored(path, model, now, device, &stored);
    if (status == STATUS_OK)
        status = memory_try_alloc((void *)&from, stored.model.values.columns, sizeof *from);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status = model_file_load(path, &stored.model, device);
    if (status == STATUS_OK) {
        REQUIRE(from != NULL);
        device_download(device, from, stored.model.values);
        memset(values, 0, (size_t)tensor_bytes(model->values));
        carry_values(&stored, from, model, values);
        notice_origins(path, &stored.origins);
    }
    free(from);
    model_free(&stored.wider, device);
    model_free(&stored.model, device);
    origins_free(&stored.origins);
    model_card_free(&stored.card);
    return status;
}

/* Scaling */

/* A column of 0 and 1 that has no origin, -1, stays as it is. */
static void carry_statistics(const Scaling *from, int64_t origin, Scaling *to, int64_t column) {
    if (to->kind == SCALING_STANDARD) {
        to->mean[column] = origin < 0 ? 0 : from->mean[origin];
        to->deviation[column] = origin < 0 ? 1 : from->deviation[origin];
    }
    const Quantiles *old = &from->quantiles;
    for (int64_t k = 0; k < old->count; k++) {
        float kept = k > 0 ? 1.0F : 0.0F;
        int64_t at = origin * old->count + k;
        to->quantiles.values[column * old->count + k] = origin < 0 ? kept : old->values[at];
        to->quantiles.scores[column * old->count + k] = origin < 0 ? kept : old->scores[at];
    }
}

static Status carry_scaling(const Origins *origins, const Scaling *from, Scaling *to) {
    int64_t columns = feature_columns(origins->now);
    to->kind = from->kind;
    if (to->kind == SCALING_STANDARD) {
        TRY_ZEROED(to->mean, columns);
        TRY_ZEROED(to->deviation, columns);
    }
    if (to->kind == SCALING_QUANTILE)
        TRY(quantiles_open(&to->quantiles, columns, from->quantiles.count));
    for (int64_t type = 0, start = 0, column = 0; type < origins->types; type++) {
        const int32_t *map = origins->maps[type];
        for (int32_t i = 0; i < width_of(origins->now, (int32_t)type) && column < columns; i++)
            carry_statistics(from, map[i] < 0 ? -1 : start + map[i], to, column++);
        start += origins->stored->features > 0 ? 0 : width_of(origins->stored, (int32_t)type);
    }
    return STATUS_OK;
}

Status model_init_target_scale(const char *path, bool is_copy, TargetScale *scale) {
    const double far = 10;
    ModelCard card = {0};
    Status status = is_copy ? target_scale_file_read(path, scale->targets, &card.target_scale)
                            : model_file_read_card(path, &card);
    const TargetScale *stored = &card.target_scale;
    /* A model with other targets is refused with its weights. */
    bool fits = status == STATUS_OK && stored->targets == scale->targets;
    int32_t rescaled = 0;
    for (int32_t c = 0; fits && c < scale->targets; c++) {
        double then = stored->deviation[c], now = scale->deviation[c];
        if (now > far * then || (then > far * now && now > 0) ||
            fabs(scale->mean[c] - stored->mean[c]) > far * then) {
            rescaled++;
            continue;
        }
        scale->mean[c] = stored->mean[c];
        scale->deviation[c] = then;
    }
    if (rescaled > 0)
        log_notice("%d of the targets have far other sizes than in %s, so its outputs are taken to "
                   "be in the scale of this data",
                   rescaled, path);
    model_card_free(&card);
    return status;
}

Status model_init_scaling(const char *path, const Schema *data, Scaling *scaling) {
    *scaling = (Scaling){0};
    ModelCard card;
    Origins origins = {0};
    Status status = model_file_read_card(path, &card);
    if (status == STATUS_OK)
        status = find_origins(path, &card.schema, data, &origins);
    if (status == STATUS_OK)
        status = carry_scaling(&origins, &card.scaling, scaling);
    origins_free(&origins);
    model_card_free(&card);
    return status;
}
