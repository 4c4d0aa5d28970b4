#include "train/input/structure.h"

#include <math.h>

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/graph/degrees.h"

const char *const STRUCTURE_NAMES[] = {"none", "degree", "spectral", NULL};

/* Where nearly all degrees are equal, standardising would blow up the others. */
static const double LEAST_DEVIATION = 0.1;
/* Shares of the agreement on the graph that was trained on. */
static const double LEAST_AGREEMENT = 0.4, GOOD_AGREEMENT = 0.8;

Status structure_open(Structure *structure, StructureSpec spec, const Shard *shard) {
    int64_t width = structure_spectral_width(spec);
    *structure = (Structure){.spectrum = {.width = width, .values = NEW_ZEROED(double, width)}};
    return comm_agree(memory_try_zeroed((void *)&structure->spectrum.vectors, shard->nodes * width,
                                        sizeof(float)));
}

void structure_free(Structure *structure) {
    free(structure->spectrum.vectors);
    free(structure->spectrum.values);
    *structure = (Structure){0};
}

Kinship structure_kinship(const Structure *structure, SpectralFit fit) {
    /* Nothing is known of an embedding that is all zeros, or has only its first column. */
    if (structure->agreement <= 0)
        return KINSHIP_CLOSE;
    double share = fit.agreement / structure->agreement;
    return share < LEAST_AGREEMENT  ? KINSHIP_NONE
           : share < GOOD_AGREEMENT ? KINSHIP_DISTANT
                                    : KINSHIP_CLOSE;
}

/* A view, for rank_graph_free_edges. */
static RankGraph without_relations(const RankGraph *graph) {
    RankGraph view = *graph;
    view.borrows_edges = true;
    view.shard.edge_attr = NULL;
    if (view.shard.edge_types != NULL)
        rank_graph_merge_relations(&view);
    return view;
}

/* The caller frees the result. */
static double *log_degrees(const RankGraph *graph, int column) {
    double *degrees = column == 0 ? degrees_in(&graph->shard, NULL) : degrees_out(graph, NULL);
    for (int32_t node = 0; node < graph->shard.nodes; node++)
        degrees[node] = log1p(degrees[node]);
    return degrees;
}

static void fit_degrees(Structure *structure, const RankGraph *graph, const bool *seen,
                        int column) {
    double *values = log_degrees(graph, column), sums[3] = {0};
    for (int32_t node = 0; node < graph->shard.nodes; node++) {
        if (seen != NULL && !seen[node])
            continue;
        sums[0]++;
        sums[1] += values[node];
        sums[2] += values[node] * values[node];
    }
    free(values);
    comm_sum_numbers(sums, 3);
    double count = fmax(sums[0], 1), mean = sums[1] / count;
    structure->degree_mean[column] = mean;
    structure->degree_deviation[column] =
        sqrt(fmax(sums[2] / count - mean * mean, LEAST_DEVIATION * LEAST_DEVIATION));
}

Status structure_fit(Structure *structure, Engine *engine, const RankGraph *graph,
                     const bool *seen) {
    RankGraph view = without_relations(graph);
    for (int column = 0; column < DEGREE_COLUMNS; column++)
        fit_degrees(structure, &view, seen, column);
    Status status = structure->spectrum.width > 0
                        ? spectral_find(&structure->spectrum, engine, &view)
                        : STATUS_OK;
    rank_graph_free_edges(&view);
    return status;
}

/* The caller frees *vectors whatever the result. */
static Status extend(const Spectrum *spectrum, Engine *engine, const RankGraph *graph,
                     float **vectors, SpectralFit *fit) {
    *fit = (SpectralFit){0};
    TRY(comm_agree(
        memory_try_alloc((void *)vectors, graph->shard.nodes * spectrum->width, sizeof(float))));
    return spectrum->width > 0 ? spectral_extend(spectrum, engine, graph, *vectors, fit)
                               : STATUS_OK;
}

Status structure_extend(Structure *structure, Engine *engine, const RankGraph *graph,
                        SpectralFit *fit) {
    RankGraph view = without_relations(graph);
    float *vectors = NULL;
    Status status = extend(&structure->spectrum, engine, &view, &vectors, fit);
    free(structure->spectrum.vectors);
    structure->spectrum.vectors = vectors;
    rank_graph_free_edges(&view);
    return status;
}

static void fill_rows(const Structure *structure, const RankGraph *graph, const float *vectors,
                      float *rows) {
    int64_t dim = structure->spectrum.width, width = DEGREE_COLUMNS + dim;
    for (int column = 0; column < DEGREE_COLUMNS; column++) {
        double *values = log_degrees(graph, column);
        for (int32_t node = 0; node < graph->shard.nodes; node++)
            rows[node * width + column] = (float)((values[node] - structure->degree_mean[column]) /
                                                  structure->degree_deviation[column]);
        free(values);
    }
    for (int32_t node = 0; node < graph->shard.nodes; node++) {
        const float *vector = vectors + node * dim;
        /* Entries of a size near 1 train much faster than rows of length 1. */
        float scale = (float)(sqrt((double)dim) * spectral_row_scale(vector, dim));
        for (int64_t column = 0; column < dim; column++)
            rows[node * width + DEGREE_COLUMNS + column] = vector[column] * scale;
    }
}

Status structure_make_rows(const Structure *structure, Engine *engine, const RankGraph *graph,
                           float **rows, SpectralFit *fit) {
    RankGraph view = without_relations(graph);
    int64_t width = DEGREE_COLUMNS + structure->spectrum.width;
    float *vectors = NULL;
    Status status = extend(&structure->spectrum, engine, &view, &vectors, fit);
    if (status == STATUS_OK)
        status =
            comm_agree(memory_try_alloc((void *)rows, graph->shard.nodes * width, sizeof(float)));
    if (status == STATUS_OK)
        fill_rows(structure, &view, vectors, *rows);
    free(vectors);
    rank_graph_free_edges(&view);
    return status;
}

void structure_count(StructureSpec spec, Engine *engine, const RankGraph *graph) {
    const RankCounts *counts = &graph->counts;
    Spectrum spectrum = {.width = structure_spectral_width(spec)};
    int64_t nodes = counts_type_nodes(counts, -1), vectors = nodes * spectrum.width * FLOAT_BYTES;
    counter_hold(counts->memory, PLACE_HOST, vectors);
    /* Extended and offered rows, two degrees of own nodes and two of remote ones, merged edges. */
    Share all = counts_share(counts, LEVEL_ALL);
    int64_t degrees = 2 * nodes + all.of[REACH_HALO_NODES] + all.of[REACH_SENT_NODES];
    int64_t passing = 2 * vectors + degrees * (int64_t)sizeof(double) +
                      (graph->set.schema.edge_types > 0 ? counts_edge_bytes(counts) : 0);
    counter_hold(counts->memory, PLACE_HOST, passing);
    if (spectrum.width > 0)
        REQUIRE(spectral_find(&spectrum, engine, graph) == STATUS_OK);
    counter_hold(counts->memory, PLACE_HOST, -passing);
}
