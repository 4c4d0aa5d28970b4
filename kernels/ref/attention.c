#include "kernels/ref/attention.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/ref/element.h"

/* One head of one side. */
typedef struct {
    const Attention *attention;
    const AttentionSide *side;
    int64_t index, first, end; /* its columns are [first, end) */
} Head;

static Head head_of(const Attention *attention, const AttentionSide *side, int64_t index) {
    int64_t width = side->rows.columns / attention->heads;
    return (Head){attention, side, index, index * width, (index + 1) * width};
}

static float *record(Head head, int64_t target, RecordField field) {
    return host_floats(head.attention->records, target) + field * head.attention->heads +
           head.index;
}

static double dot(Head head, Tensor a, int64_t a_row, Tensor b, int64_t b_row) {
    double sum = 0;
    for (int64_t column = head.first; column < head.end; column++)
        sum += element(a, a_row, column) * element(b, b_row, column);
    return sum;
}

typedef struct {
    double score, slope; /* after the leaky ReLU, and its derivative unless that is GATv2's */
    double keep;         /* dropout's factor */
    int64_t target, source;
    const float *features; /* or NULL */
} Edge;

static double slope_at(double sum) {
    return sum > 0 ? 1 : ATTENTION_SLOPE;
}

/* What GATv2's leaky ReLU takes. The target's share is rounded, which settles a sign next to 0. */
static double edge_sum(Head head, Edge edge, int64_t column) {
    Tensor weight = head.attention->edge_weight;
    double sum = element(head.attention->target_rows, edge.target, column);
    for (int64_t feature = 0; edge.features != NULL && feature < weight.rows; feature++)
        sum += edge.features[feature] * element(weight, feature, column);
    return (float)sum + element(head.side->rows, edge.source, column);
}

static void score_edge(Head head, Edge *edge) {
    if (attention_is_v2(head.attention)) {
        for (int64_t column = head.first; column < head.end; column++) {
            double sum = edge_sum(head, *edge, column);
            edge->score += element(head.attention->source_vector, 0, column) * sum * slope_at(sum);
        }
        edge->score = (float)edge->score;
        return;
    }
    Tensor vectors = head.attention->edge_vectors;
    double sum = element(head.side->scores, edge->source, head.index) +
                 *record(head, edge->target, RECORD_SCORE);
    for (int64_t column = 0; edge->features != NULL && column < vectors.columns; column++)
        sum += element(vectors, head.index, column) * edge->features[column];
    edge->slope = slope_at(sum);
    edge->score = (float)((float)sum * edge->slope);
}

/* An entry in a row of the side's matrix, or of its transpose. */
static Edge edge_of(Head head, const Sparse *edges, int64_t row, int64_t at) {
    bool transposed = edges == &head.side->edges->backward;
    int64_t target = transposed ? edges->indices[at] : row,
            source = transposed ? row : edges->indices[at];
    Edge edge = {.slope = 1,
                 .keep = 1,
                 .target = target,
                 .source = source,
                 .features = edges->features != NULL ? sparse_features(edges, at) : NULL};
    score_edge(head, &edge);
    const Dropout *dropout = &head.attention->dropout;
    if (dropout->rate > 0) {
        uint64_t key = random_at(dropout->key, *host_integers(dropout->nodes, target));
        uint32_t column = attention_dropout_column(*host_integers(head.side->nodes, source),
                                                   head.attention->all_heads, head.index);
        edge.keep = dropout_keeps(dropout, key, column) ? dropout_scale(dropout) : 0;
    }
    return edge;
}

static double softmax_weight(Head head, Edge edge) {
    return exp(edge.score - *record(head, edge.target, RECORD_PEAK)) /
           *record(head, edge.target, RECORD_TOTAL);
}

/* The gradient of an edge's score, before GAT's leaky ReLU. */
static double score_gradient(Head head, Edge edge, Tensor gradient) {
    double of_weight = edge.keep * dot(head, gradient, edge.target, head.side->rows, edge.source);
    double weight = softmax_weight(head, edge);
    /* No score moves a softmax of one edge. Adam would follow what rounding leaves. */
    if ((float)weight == 1)
        return 0;
    return weight * (of_weight - *record(head, edge.target, RECORD_DOT)) * edge.slope;
}

/* Sums are indexed by the columns of all heads. The caller frees them. */
static double *new_sums(Head head) {
    return NEW_ZEROED(double, head.end);
}

static void add_row(double *sums, Head head, Tensor rows, int64_t row, double factor) {
    for (int64_t column = head.first; column < head.end; column++)
        sums[column] += factor * element(rows, row, column);
}

void ref_attention_scores(const Attention *attention, const AttentionSide *side) {
    for (int64_t row = 0; row < side->rows.rows; row++) {
        for (int64_t index = 0; index < attention->heads; index++) {
            Head head = head_of(attention, side, index);
            element_set(side->scores, row, index,
                        dot(head, side->rows, row, attention->source_vector, 0));
            if (side->own && row < attention->records.rows)
                *record(head, row, RECORD_SCORE) =
                    (float)dot(head, side->rows, row, attention->target_vector, 0);
        }
    }
}

static void attend_head(Tensor out, Head head, int64_t target, const Epilogue *epilogue) {
    const Sparse *edges = &head.side->edges->forward;
    int64_t begin = edges->offsets[target], end = edges->offsets[target + 1];
    bool resumes = !head.side->own;
    double old_peak = resumes ? *record(head, target, RECORD_PEAK) : -INFINITY, peak = old_peak;
    for (int64_t at = begin; at < end; at++)
        peak = fmax(peak, edge_of(head, edges, target, at).score);
    double total = resumes ? *record(head, target, RECORD_TOTAL) * exp(old_peak - peak) : 0;
    double *sums = new_sums(head);
    if (resumes)
        add_row(sums, head, out, target, total);
    for (int64_t at = begin; at < end; at++) {
        Edge edge = edge_of(head, edges, target, at);
        total += exp(edge.score - peak);
        add_row(sums, head, head.side->rows, edge.source, exp(edge.score - peak) * edge.keep);
    }
    *record(head, target, RECORD_PEAK) = (float)peak;
    *record(head, target, RECORD_TOTAL) = (float)total;
    for (int64_t column = head.first; column < head.end; column++)
        element_epilogue(out, target, column, sums[column] / total, epilogue);
    free(sums);
}

void ref_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                const Epilogue *epilogue, Poll poll) {
    (void)poll;
    for (int64_t target = 0; target < out.rows; target++)
        for (int64_t index = 0; index < attention->heads; index++)
            attend_head(out, head_of(attention, side, index), target, epilogue);
}

static double weighted_dots(Head head, int64_t target, Tensor gradient) {
    const Sparse *edges = &head.side->edges->forward;
    double sum = 0;
    for (int64_t at = edges->offsets[target]; at < edges->offsets[target + 1]; at++) {
        Edge edge = edge_of(head, edges, target, at);
        sum += softmax_weight(head, edge) * edge.keep *
               dot(head, gradient, target, head.side->rows, edges->indices[at]);
    }
    return sum;
}

/* The gradient of edge_sum, from that of the score. */
static double sum_gradient(Head head, Edge edge, int64_t column, double of_score) {
    return of_score * element(head.attention->source_vector, 0, column) *
           slope_at(edge_sum(head, edge, column));
}

/* `head` is of the first side, which the others follow. */
static void target_head(Head head, int count, int64_t target, const AttentionGradients *gradients) {
    const AttentionSide *sides = head.side;
    bool is_v2 = attention_is_v2(head.attention);
    double dots = 0, as_target = 0, *sums = new_sums(head), *signs = new_sums(head), edge_count = 0;
    for (head.side = sides; head.side < sides + count; head.side++)
        dots += weighted_dots(head, target, gradients->out);
    *record(head, target, RECORD_DOT) = (float)dots;
    for (head.side = sides; head.side < sides + count; head.side++) {
        const Sparse *edges = &head.side->edges->forward;
        for (int64_t at = edges->offsets[target]; at < edges->offsets[target + 1]; at++) {
            Edge edge = edge_of(head, edges, target, at);
            double of_score = score_gradient(head, edge, gradients->out);
            as_target += of_score;
            edge_count++;
            for (int64_t column = head.first; is_v2 && column < head.end; column++) {
                sums[column] += sum_gradient(head, edge, column, of_score);
                signs[column] += edge_sum(head, edge, column) > 0 ? 1 : -1;
            }
        }
    }
    /* With one slope on all edges, the row moves no weight. Adam would follow the rounding. */
    for (int64_t column = head.first; is_v2 && column < head.end; column++)
        element_set(gradients->target_rows, target, column,
                    fabs(signs[column]) < edge_count ? sums[column] : 0);
    if (!is_v2)
        element_set(gradients->target_scores, target, head.index, as_target);
    free(sums);
    free(signs);
}

void ref_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients) {
    for (int64_t target = 0; target < gradients->out.rows; target++)
        for (int64_t index = 0; index < attention->heads; index++)
            target_head(head_of(attention, sides, index), count, target, gradients);
}

static void add_to(Tensor tensor, int64_t row, int64_t column, double value) {
    element_set(tensor, row, column, element(tensor, row, column) + value);
}

/* Returns what one element of a row gets from the gradients of that row's scores. */
static double undo_scores(Head head, int64_t row, int64_t column, double as_source,
                          const AttentionGradients *gradients) {
    double z = element(head.side->rows, row, column), as_target = 0;
    if (head.side->own && row < gradients->target_scores.rows)
        as_target = element(gradients->target_scores, row, head.index);
    add_to(gradients->source_vector, 0, column, as_source * z);
    add_to(gradients->target_vector, 0, column, as_target * z);
    return as_source * element(head.attention->source_vector, 0, column) +
           as_target * element(head.attention->target_vector, 0, column);
}

/* Adds to the gradient of the source's row, and to those of the parameters. */
static void undo_v2_score(double *sums, Head head, Edge edge, double of_score,
                          const AttentionGradients *gradients) {
    int64_t features = edge.features != NULL ? head.attention->edge_weight.rows : 0;
    for (int64_t column = head.first; column < head.end; column++) {
        double sum = edge_sum(head, edge, column),
               of_sum = sum_gradient(head, edge, column, of_score);
        sums[column] += of_sum;
        add_to(gradients->source_vector, 0, column, of_score * sum * slope_at(sum));
        for (int64_t feature = 0; feature < features; feature++)
            add_to(gradients->edge_weight, feature, column, of_sum * edge.features[feature]);
    }
}

static void source_head(Tensor out, Head head, int64_t source,
                        const AttentionGradients *gradients) {
    const Sparse *edges = &head.side->edges->backward;
    int64_t begin = edges->offsets[source], end = edges->offsets[source + 1];
    bool is_v2 = attention_is_v2(head.attention);
    double as_source = 0, *sums = new_sums(head);
    for (int64_t at = begin; at < end; at++) {
        Edge edge = edge_of(head, edges, source, at);
        double of_score = score_gradient(head, edge, gradients->out);
        as_source += of_score;
        add_row(sums, head, gradients->out, edge.target, softmax_weight(head, edge) * edge.keep);
        if (is_v2)
            undo_v2_score(sums, head, edge, of_score, gradients);
        for (int64_t column = 0;
             edge.features != NULL && column < head.attention->edge_vectors.columns; column++)
            add_to(gradients->edge_vectors, head.index, column, of_score * edge.features[column]);
    }
    bool is_slice = tensor_present(gradients->source_scores);
    if (is_slice)
        add_to(gradients->source_scores, source, head.index, as_source);

    for (int64_t column = head.first; column < head.end; column++) {
        if (!is_slice && !is_v2)
            sums[column] += undo_scores(head, source, column, as_source, gradients);
        element_set(out, source, column, sums[column]);
    }
    free(sums);
}

void ref_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll) {
    (void)poll;
    for (int64_t source = 0; source < out.rows; source++)
        for (int64_t index = 0; index < attention->heads; index++)
            source_head(out, head_of(attention, side, index), source, gradients);
}

void ref_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                   const AttentionSide *side, const AttentionGradients *gradients) {
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t index = 0; index < attention->heads; index++) {
            Head head = head_of(attention, side, index);
            double as_source = element(gradients->source_scores, row, index);
            for (int64_t column = head.first; column < head.end; column++)
                element_set(out, row, column,
                            element(sums, row, column) +
                                undo_scores(head, row, column, as_source, gradients));
        }
    }
}
