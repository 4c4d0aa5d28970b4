/* A stand-in for ogbn-mag. The places of every type are spread over one line, and a community is a
 * stretch of that line, so it has nodes of all types. The large communities are the classes. */
#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_relations.h"
#include "data/dataset/typed_graph.h"
#include "data/synth/synth_private.h"

enum { AUTHOR, FIELD, INSTITUTION, PAPER, TYPE_COUNT };
enum { FEATURES = 128, CLASSES = 349, TRAIN_PAPERS = 629571, VAL_PAPERS = 64879 };
enum { MIN_NODES = 8, SMALL_COMMUNITY_PAPERS = 256, MIN_REACH = 16 };
enum { KEY_ORDER, KEY_WEIGHTS, KEY_PAIRS, KEY_THINNING, KEY_CLASSES, KEY_FEATURES };

static const struct {
    const char *name;
    int64_t nodes;
    double shape, most; /* of the weights: a few fields and institutions hold most of the edges */
} TYPES[TYPE_COUNT] = {[AUTHOR] = {"author", 1134649, 1.6, 200},
                       [FIELD] = {"field_of_study", 59965, 1.0, 5000},
                       [INSTITUTION] = {"institution", 8740, 1.1, 500},
                       [PAPER] = {"paper", 736389, 1.8, 300}};

static const struct {
    int32_t source;
    const char *name;
    int32_t target;
    int64_t edges;
    double local; /* the share that heeds communities; broad topics and large institutions do not */
} RELATIONS[] = {{AUTHOR, "affiliated_with", INSTITUTION, 1043998, 0.6},
                 {AUTHOR, "writes", PAPER, 7145660, 1},
                 {PAPER, "cites", PAPER, 5416271, 1},
                 {PAPER, "has_topic", FIELD, 7505078, 0.4}};

typedef struct {
    uint64_t key;
    double scale;
    Sampler samplers[TYPE_COUNT];
    Node *index_of[TYPE_COUNT]; /* by place */
} Plan;

static uint64_t key_of(const Plan *plan, int purpose, int which) {
    return random_at(random_at(plan->key, purpose), which);
}

typedef struct {
    const Sampler *sources, *targets;
    int64_t small_communities;
    double local;
} Sampling;

static void sample_pairs(const void *state, uint64_t key, int64_t count, Node *sources,
                         Node *targets) {
    const Sampling *sampling = state;
    int64_t from = sampling->sources->nodes, to = sampling->targets->nodes;
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < count; i++) {
        Node source = sampler_sample(sampling->sources, 0, from, unit_at(key, 3 * i));
        double choice = unit_at(key, 3 * i + 1) / sampling->local;
        int64_t stretches = choice < IN_SMALL_COMMUNITY ? sampling->small_communities
                            : choice < IN_SMALL_COMMUNITY + IN_LARGE_COMMUNITY ? CLASSES
                                                                               : 1;
        stretches = max_i64(1, min_i64(stretches, to / MIN_REACH));
        int64_t stretch = source * stretches / from;
        Node target =
            sampler_sample(sampling->targets, divide_up(stretch * to, stretches),
                           divide_up((stretch + 1) * to, stretches), unit_at(key, 3 * i + 2));
        /* No two papers cite each other. */
        bool turned = sampling->sources == sampling->targets && target < source;
        sources[i] = turned ? target : source;
        targets[i] = turned ? source : target;
    }
}

static Status add_relation(const Plan *plan, int r, TypedGraph *graph) {
    int32_t source = RELATIONS[r].source, target = RELATIONS[r].target;
    int64_t per_class = graph->types[PAPER].nodes / CLASSES / SMALL_COMMUNITY_PAPERS;
    Sampling sampling = {&plan->samplers[source], &plan->samplers[target],
                         CLASSES * max_i64(1, per_class), RELATIONS[r].local};
    int64_t from = sampling.sources->nodes, to = sampling.targets->nodes;
    int64_t wanted = max_i64(MIN_NODES, (int64_t)((double)RELATIONS[r].edges * plan->scale));
    /* The last of all possible pairs would take for ever to sample. */
    int64_t pairs = min_i64(wanted, from * to / 4);
    if (pairs < wanted)
        log_notice("so few nodes cannot hold the %s edges of %s, so it has %s",
                   text_count(wanted).text, RELATIONS[r].name, text_count(pairs).text);
    PairRequest request = {.nodes = max_i64(from, to),
                           .pairs = pairs,
                           .two_types = source != target,
                           .sample_key = key_of(plan, KEY_PAIRS, r),
                           .thinning_key = key_of(plan, KEY_THINNING, r),
                           .sample = sample_pairs,
                           .state = &sampling,
                           .source_index = plan->index_of[source],
                           .target_index = plan->index_of[target]};
    Relation *relation = typed_graph_add_relation(graph, source, RELATIONS[r].name, target);
    return synth_pairs(&request, &relation->edges);
}

/* The order of the papers is random already, so the split cuts it in three. */
static void describe_papers(const Plan *plan, Dataset *papers) {
    int64_t nodes = papers->nodes, all = TYPES[PAPER].nodes;
    int32_t *classes = papers->labels = NEW_ARRAY(int32_t, nodes);
    papers->split = NEW_ARRAY(uint8_t, nodes);
    papers->schema = (Schema){.features = FEATURES, .classes = CLASSES, .labels = LABELS_SINGLE};
    uint64_t key = key_of(plan, KEY_CLASSES, PAPER);
    for (int64_t place = 0; place < nodes; place++) {
        int64_t any = (int64_t)random_below(random_at(key, 2 * place), CLASSES);
        bool follows = unit_at(key, 2 * place + 1) < CLASS_FOLLOWS_COMMUNITY;
        Node index = plan->index_of[PAPER][place];
        classes[index] = (int32_t)(follows ? place * CLASSES / nodes : any);
        papers->split[index] = index < nodes * TRAIN_PAPERS / all                  ? SPLIT_TRAIN
                               : index < nodes * (TRAIN_PAPERS + VAL_PAPERS) / all ? SPLIT_VAL
                                                                                   : SPLIT_TEST;
    }
    papers->features = synth_features(key_of(plan, KEY_FEATURES, PAPER), papers, classes);
}

static Status generate(Plan *plan, TypedGraph *graph, bool **crosses, Dataset *dataset) {
    static const char NAME[] = "the generated graph";
    for (int type = 0; type < TYPE_COUNT; type++) {
        int64_t nodes = max_i64(MIN_NODES, (int64_t)((double)TYPES[type].nodes * plan->scale));
        typed_graph_type(graph, TYPES[type].name);
        graph->types[type].nodes = nodes;
        plan->index_of[type] = synth_shuffle(key_of(plan, KEY_ORDER, type), nodes);
        /* In a small graph, one node must not take all the weight. */
        double most = fmin(TYPES[type].most, (double)nodes / 4);
        plan->samplers[type] =
            sampler_new(key_of(plan, KEY_WEIGHTS, type), nodes, TYPES[type].shape, most);
    }
    describe_papers(plan, &graph->types[PAPER]);
    for (int r = 0; r < COUNT_OF(RELATIONS); r++)
        TRY(add_relation(plan, r, graph));
    int64_t merged = 0;
    TRY(typed_graph_join(graph, NAME, dataset, crosses, &merged));
    return relations_add_reverses(dataset, (ReverseRule){true, true, *crosses}, NAME);
}

Status synth_mag(double scale, uint64_t seed, Dataset *dataset) {
    int64_t nodes = 0;
    for (int type = 0; type < TYPE_COUNT; type++)
        nodes += TYPES[type].nodes;
    TRY(synth_check_scale(scale, nodes));
    Plan plan = {.key = random_mix(seed), .scale = scale};
    TypedGraph graph = {0};
    bool *crosses = NULL;
    Status status = generate(&plan, &graph, &crosses, dataset);
    for (int type = 0; type < TYPE_COUNT; type++) {
        sampler_free(&plan.samplers[type]);
        free(plan.index_of[type]);
    }
    free(crosses);
    typed_graph_free(&graph);
    if (status != STATUS_OK)
        dataset_free(dataset);
    return status;
}
