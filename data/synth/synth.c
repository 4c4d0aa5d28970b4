/* A node has a place, by which communities are consecutive, and a shuffled index in the dataset. */
#include "data/synth/synth.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/dataset/dataset_mirror.h"
#include "data/synth/synth_private.h"

const char *const SYNTH_SHAPE_NAMES[] = {"arxiv", "reddit", "products", "yelp", "mag", NULL};

typedef struct {
    int64_t nodes, edges; /* both directions count */
    int32_t features, classes;
    double train, val;
    LabelKind labels;
} Sizes;

static const Sizes SIZES[] = {
    [SYNTH_ARXIV] = {169343, 2315598, 128, 40, 0.54, 0.18, LABELS_SINGLE},
    [SYNTH_REDDIT] = {232965, 114615892, 602, 41, 0.66, 0.10, LABELS_SINGLE},
    [SYNTH_PRODUCTS] = {2449029, 123718280, 100, 47, 0.08, 0.016, LABELS_SINGLE},
    [SYNTH_YELP] = {716847, 13954819, 300, 100, 0.75, 0.10, LABELS_MULTI},
};

enum { MIN_NODES = 8, MIN_COMMUNITY = 256, MIN_DRAWS = 64, MAX_ROUNDS = 500 };

static const double PARETO_SHAPE = 1.8;
static const double MAX_NODE_WEIGHT = 300;
static const double ENOUGH_PAIRS = 0.99; /* of those asked for */
static const double CLASS_CENTRE_LENGTH = 1.5;
static const double CLASS_HAS_FLAG = 0.1;
static const double FLAG_NOISE = 0.01;

typedef enum {
    STREAM_WEIGHTS,
    STREAM_PAIRS,
    STREAM_THINNING,
    STREAM_ORDER,
    STREAM_CLASSES,
    STREAM_CLASS_FLAGS,
    STREAM_FLAG_NOISE,
    STREAM_CENTRES,
    STREAM_FEATURES,
    STREAM_SPLIT,
} Stream;

typedef struct {
    const Sizes *sizes;
    uint64_t key;
    int64_t nodes, pairs;
    int64_t small, large; /* the nodes in a community */
} Plan;

static uint64_t stream_key(const Plan *plan, Stream stream) {
    return random_at(plan->key, stream);
}

/* Edges */

Sampler sampler_new(uint64_t key, int64_t nodes, double shape, double most) {
    Sampler sampler = {nodes, NEW_ARRAY(double, nodes + 1), NULL};
    sampler.below[0] = 0;
    for (int64_t place = 0; place < nodes; place++) {
        double weight = pow(1 - unit_at(key, place), -1 / shape);
        sampler.below[place + 1] = sampler.below[place] + fmin(weight, most);
    }
    int64_t total = (int64_t)sampler.below[nodes];
    sampler.guide = NEW_ARRAY(Node, total + 1);
    Node place = 0;
    for (int64_t weight = 0; weight <= total; weight++) {
        while (place + 1 < nodes && sampler.below[place + 1] <= (double)weight)
            place++;
        sampler.guide[weight] = place;
    }
    return sampler;
}

void sampler_free(Sampler *sampler) {
    free(sampler->below);
    free(sampler->guide);
}

Node sampler_sample(const Sampler *sampler, int64_t first, int64_t end, double unit) {
    double weight = sampler->below[first] + unit * (sampler->below[end] - sampler->below[first]);
    int64_t place = sampler->guide[(int64_t)weight];
    place += sampler->below[place + 1] <= weight;
    return (Node)min_i64(place, end - 1);
}

typedef struct {
    const Plan *plan;
    Sampler sampler;
} Sampling;

/* The lower place is the source. */
static void sample_pairs(const void *state, uint64_t key, int64_t count, Node *sources,
                         Node *targets) {
    const Sampling *sampling = state;
    const Plan *plan = sampling->plan;
    const Sampler *sampler = &sampling->sampler;
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < count; i++) {
        Node one = sampler_sample(sampler, 0, plan->nodes, unit_at(key, 3 * i));
        double choice = unit_at(key, 3 * i + 1);
        int64_t reach = choice < IN_SMALL_COMMUNITY                        ? plan->small
                        : choice < IN_SMALL_COMMUNITY + IN_LARGE_COMMUNITY ? plan->large
                                                                           : plan->nodes;
        int64_t first = one / reach * reach;
        Node other = sampler_sample(sampler, first, min_i64(first + reach, plan->nodes),
                                    unit_at(key, 3 * i + 2));
        sources[i] = one < other ? one : other;
        targets[i] = one < other ? other : one;
    }
}

static Status build_edges(EdgeList *pairs, Dataset *dataset) {
    EdgeStream stream = edge_list_stream(pairs, "the generated graph");
    int64_t merged = 0;
    return edges_build(&stream, dataset, &merged);
}

static Status drop_loops_and_repeats(const PairRequest *request, EdgeList *pairs) {
    int64_t nodes = request->nodes;
    Dataset graph = {.nodes = nodes};
    Status status = build_edges(pairs, &graph);
    pairs->count = 0;
    for (Node target = 0; target < nodes && status == STATUS_OK; target++)
        for (int64_t edge = graph.offsets[target]; edge < graph.offsets[target + 1]; edge++)
            if (status == STATUS_OK && (request->two_types || graph.sources[edge] != target))
                status = edge_list_add(pairs, graph.sources[edge], target, 1);
    edges_free(&graph);
    return status;
}

static Status collect_pairs(const PairRequest *request, EdgeList *pairs) {
    int64_t enough = (int64_t)ceil(ENOUGH_PAIRS * (double)request->pairs);
    for (int round = 0; round < MAX_ROUNDS && pairs->count < enough; round++) {
        int64_t missing = request->pairs - pairs->count;
        int64_t count = max_i64(missing + missing / 10, MIN_DRAWS);
        TRY(edge_list_reserve(pairs, pairs->count + count));
        request->sample(request->state, random_at(request->sample_key, round), count,
                        pairs->sources + pairs->count, pairs->targets + pairs->count);
        pairs->count += count;
        TRY(drop_loops_and_repeats(request, pairs));
    }
    if (pairs->count < enough)
        log_notice("the graph is so dense that only %s of its %s edges could be drawn",
                   text_count(2 * pairs->count).text, text_count(2 * request->pairs).text);
    return STATUS_OK;
}

Status synth_pairs(const PairRequest *request, EdgeList *pairs) {
    TRY(collect_pairs(request, pairs));
    /* Keeps a uniform sample of as many as were asked for, and turns places into indices. */
    int64_t kept = 0;
    for (int64_t i = 0; i < pairs->count; i++) {
        uint64_t bits = random_at(request->thinning_key, i);
        if ((int64_t)random_below(bits, pairs->count - i) >= request->pairs - kept)
            continue;
        pairs->sources[kept] = request->source_index[pairs->sources[i]];
        pairs->targets[kept++] = request->target_index[pairs->targets[i]];
    }
    pairs->count = kept;
    return STATUS_OK;
}

static Status make_edges(const Plan *plan, const Node *index_of, Dataset *dataset) {
    Sampling sampling = {plan, sampler_new(stream_key(plan, STREAM_WEIGHTS), plan->nodes,
                                           PARETO_SHAPE, MAX_NODE_WEIGHT)};
    PairRequest request = {.nodes = plan->nodes,
                           .pairs = plan->pairs,
                           .sample_key = stream_key(plan, STREAM_PAIRS),
                           .thinning_key = stream_key(plan, STREAM_THINNING),
                           .sample = sample_pairs,
                           .state = &sampling,
                           .source_index = index_of,
                           .target_index = index_of};
    EdgeList pairs = {0};
    Status status = synth_pairs(&request, &pairs);
    sampler_free(&sampling.sampler);
    if (status == STATUS_OK)
        status = build_edges(&pairs, dataset);
    edge_list_free(&pairs);
    if (status == STATUS_OK)
        status = edges_mirror(dataset);
    return status;
}

/* Nodes */

Node *synth_shuffle(uint64_t key, int64_t nodes) {
    Node *index_of = NEW_ARRAY(Node, nodes);
    for (Node place = 0; place < nodes; place++) {
        uint64_t other = random_below(random_at(key, place), (uint64_t)place + 1);
        index_of[place] = place;
        index_of[place] = index_of[other];
        index_of[other] = place;
    }
    return index_of;
}

static int32_t *sample_classes(const Plan *plan, const Node *index_of) {
    int32_t *classes = NEW_ARRAY(int32_t, plan->nodes);
    uint64_t key = stream_key(plan, STREAM_CLASSES);
    for (int64_t place = 0; place < plan->nodes; place++) {
        int64_t own = min_i64(place / plan->large, plan->sizes->classes - 1);
        int64_t any = (int64_t)random_below(random_at(key, 2 * place), plan->sizes->classes);
        bool follows = unit_at(key, 2 * place + 1) < CLASS_FOLLOWS_COMMUNITY;
        classes[index_of[place]] = (int32_t)(follows ? own : any);
    }
    return classes;
}

/* Each class has its own set of flags, and each node gets them with a few flipped. */
static int8_t *sample_flags(const Plan *plan, const int32_t *classes) {
    int64_t width = plan->sizes->classes;
    int8_t *flags = NEW_ARRAY(int8_t, plan->nodes * width);
    uint64_t class_key = stream_key(plan, STREAM_CLASS_FLAGS);
    uint64_t noise_key = stream_key(plan, STREAM_FLAG_NOISE);
#pragma omp parallel for schedule(static)
    for (int64_t node = 0; node < plan->nodes; node++) {
        for (int64_t column = 0; column < width; column++) {
            bool usual = unit_at(class_key, classes[node] * width + column) < CLASS_HAS_FLAG;
            bool flipped = unit_at(noise_key, node * width + column) < FLAG_NOISE;
            flags[node * width + column] = (int8_t)(usual != flipped);
        }
    }
    return flags;
}

static uint8_t *sample_split(const Plan *plan) {
    const Sizes *sizes = plan->sizes;
    uint8_t *split = NEW_ARRAY(uint8_t, plan->nodes);
    uint64_t key = stream_key(plan, STREAM_SPLIT);
    for (int64_t node = 0; node < plan->nodes; node++) {
        double unit = unit_at(key, node);
        split[node] = unit < sizes->train                ? SPLIT_TRAIN
                      : unit < sizes->train + sizes->val ? SPLIT_VAL
                                                         : SPLIT_TEST;
    }
    if (!memchr(split, SPLIT_TRAIN, (size_t)plan->nodes))
        split[0] = SPLIT_TRAIN;
    return split;
}

/* Features: the centre of the node's class, plus standard normal noise */

typedef struct {
    uint64_t key;
    int64_t width;
    int32_t *classes; /* [nodes] */
    float *centres;   /* [classes][width] */
} Features;

/* Box and Muller's method. */
static void fill_normal(uint64_t key, int64_t count, float *values) {
    for (int64_t i = 0; i < count; i += 2) {
        uint64_t bits = random_at(key, i);
        float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24F));
        float angle = (float)(bits & 0xffffff) * (float)(2 * M_PI * 0x1p-24);
        float cosine = cosf(angle);
        float sine = sinf(angle);
        values[i] = radius * cosine;
        if (i + 1 < count)
            values[i + 1] = radius * sine;
    }
}

static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    const Features *features = state;
    int64_t width = features->width;
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < count; i++) {
        const float *centre = features->centres + features->classes[first + i] * width;
        float *row = rows + i * width;
        fill_normal(random_at(features->key, first + i), width, row);
        for (int64_t column = 0; column < width; column++)
            row[column] += centre[column];
    }
    return STATUS_OK;
}

static void close_features(void *state) {
    Features *features = state;
    free(features->classes);
    free(features->centres);
    free(features);
}

FeatureReader synth_features(uint64_t key, const Dataset *dataset, const int32_t *classes) {
    int64_t width = dataset->schema.features;
    int64_t values = dataset->schema.classes * width;
    Features *features = NEW_ZEROED(Features, 1);
    *features =
        (Features){random_at(key, STREAM_FEATURES), width,
                   memory_copy(classes, dataset->nodes, sizeof *classes), NEW_ARRAY(float, values)};
    fill_normal(random_at(key, STREAM_CENTRES), values, features->centres);
    for (int64_t i = 0; i < values; i++)
        features->centres[i] *= (float)(CLASS_CENTRE_LENGTH / sqrt((double)width));
    return (FeatureReader){read_features, close_features, .state = features};
}

Status synth_check_scale(double scale, int64_t nodes) {
    if (!(scale > 0) || (double)nodes * scale > MAX_NODES)
        return FAIL_INPUT("--scale %g is out of range: it must be above 0, and give at most %s "
                          "nodes",
                          scale, text_count(MAX_NODES).text);
    return STATUS_OK;
}

static Status make_plan(SynthShape shape, double scale, uint64_t seed, Plan *plan) {
    const Sizes *sizes = &SIZES[shape];
    TRY(synth_check_scale(scale, sizes->nodes));
    *plan = (Plan){.sizes = sizes,
                   .key = random_mix(seed),
                   .nodes = (int64_t)((double)sizes->nodes * scale),
                   .pairs = (int64_t)((double)sizes->edges * scale) / 2};
    if (plan->nodes < MIN_NODES) {
        log_notice("--scale %g gives fewer than %d nodes, so the graph has %d", scale, MIN_NODES,
                   MIN_NODES);
        plan->nodes = MIN_NODES;
        plan->pairs = max_i64(plan->pairs, MIN_NODES);
    }
    /* The last of all possible pairs would take for ever to sample. */
    int64_t most = plan->nodes * (plan->nodes - 1) / 4;
    if (plan->pairs > most) {
        log_notice("%s nodes cannot hold %s edges, so the graph has %s, half of all that are "
                   "possible",
                   text_count(plan->nodes).text, text_count(2 * plan->pairs).text,
                   text_count(2 * most).text);
        plan->pairs = most;
    }
    plan->small = max_i64(MIN_COMMUNITY, 8 * plan->pairs / plan->nodes);
    plan->large = max_i64(plan->small, plan->nodes / sizes->classes);
    return STATUS_OK;
}

Status synth_dataset(SynthShape shape, double scale, uint64_t seed, Dataset *dataset) {
    *dataset = (Dataset){0};
    if (shape == SYNTH_MAG)
        return synth_mag(scale, seed, dataset);
    Plan plan;
    TRY(make_plan(shape, scale, seed, &plan));
    const Sizes *sizes = plan.sizes;
    dataset->nodes = plan.nodes;
    dataset->schema =
        (Schema){.features = sizes->features, .classes = sizes->classes, .labels = sizes->labels};
    Node *index_of = synth_shuffle(stream_key(&plan, STREAM_ORDER), plan.nodes);
    Status status = make_edges(&plan, index_of, dataset);
    if (status == STATUS_OK) {
        int32_t *classes = sample_classes(&plan, index_of);
        dataset->features = synth_features(plan.key, dataset, classes);
        dataset->split = sample_split(&plan);
        dataset->labels = classes;
        if (LABEL_FORMATS[sizes->labels].multilabel) {
            dataset->labels = sample_flags(&plan, classes);
            free(classes);
        }
    } else {
        dataset_free(dataset);
    }
    free(index_of);
    return status;
}
