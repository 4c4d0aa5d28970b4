/* The one table of operations. kernels/ref defines each; callers go through kernels/ops.h, which
 * checks shapes and settles empty cases, so a back end never sees an output without rows.
 *
 * An operation may run later than its call; only `download` waits.
 *
 * A tensor with a row for each node may have any floating-point type, unless it holds logits,
 * losses or attention's scores and records. All others are F32 unless noted. Sums are made in F32,
 * and in a product the weight is first rounded to the type of the rows.
 *
 * On an accelerator a dense product goes straight to its output, which has the type of the rows or
 * F32. So the output may not be the gate, and in 16 bits each term's result is rounded. */
#ifndef KERNELS_BACKEND_H
#define KERNELS_BACKEND_H

#include "kernels/attention.h"
#include "kernels/quantisation.h"
#include "kernels/sample.h"
#include "kernels/thinning.h"

typedef enum { ACTIVATION_RELU, ACTIVATION_ELU, ACTIVATION_NONE } Activation;

typedef struct NormEpilogue NormEpilogue;

/* What happens to an operation's sums on their way to memory. With s = sum + addend + bias,
 *     without a gate   out = dropout(activation(s))
 *     with a gate      out = s * the derivative of that function, where its result was `gate`. */
typedef struct {
    Tensor addend; /* for as many rows as it has; may be the output */
    Tensor bias;   /* [1, columns] */
    Activation activation;
    Dropout dropout;
    Tensor gate;              /* may be the output */
    const NormEpilogue *norm; /* optional, and for dense products alone */
} Epilogue;

#define PLAIN_EPILOGUE ((Epilogue){.activation = ACTIVATION_NONE})

enum { MAX_TERMS = 2 };

/* input * weight' + bias */
typedef struct {
    Tensor input;  /* [rows, in] */
    Tensor weight; /* [out, in] */
    Tensor bias;   /* [1, out], optional */
} Term;

/* One use of a shared input in the forward pass, seen from behind. */
typedef struct {
    Tensor gradient;        /* [at most the input's rows, out]; the missing rows are zero */
    Tensor weight;          /* [out, in] */
    Tensor weight_gradient; /* receives gradient' * input */
    Tensor bias_gradient;   /* [1, out], optional: receives the sums of the gradient's columns */
} GradientTerm;

/* Rows that are mostly zero: dropout(the forward matrix), which has no scales. */
typedef struct {
    const SparsePair *entries; /* only the backward pass needs the transpose */
    Dropout dropout;
} SparseInput;

/* As a Term. Neither factor is rounded to the type of the rows. */
typedef struct {
    SparseInput input; /* [at least the rows, in] */
    Tensor weight, bias;
} SparseTerm;

/* For each target and column, the largest value among its sources. One matrix gives those, or two
 * in turn. Their values and scales do not count, and a source that is NaN is passed over. */
typedef struct {
    Tensor values; /* of the sources' type; 0 without sources, but -infinity until the last turn */
    /* Optional: how many sources have that value. The last turn adds one where it is 0, as
     * PyTorch's amax does. For a count of 1, a back end may store a negative note of which source
     * that is. */
    Tensor ties;
    bool is_first, is_last;
} Maxima;

typedef struct {
    /* After their last turn, but `is_first` is that of the matrix at hand. The ties are optional.
     */
    Maxima maxima;
    Tensor shares; /* as share_maxima leaves them, of the sources' type */
} MaximaGradient;

/* Sums over the rows, times `scale`: of f, and of f * (input - mean). */
typedef struct {
    Tensor input;
    Tensor mean;   /* [1, columns], optional */
    Tensor factor; /* f; without it, f is input - mean */
    double scale;
} Moments;

#define NORM_EPSILON 1e-5F

/* (input - mean) / sqrt(variance + NORM_EPSILON) * weight + bias */
typedef struct {
    Tensor weight, bias;   /* [1, columns] */
    Tensor mean, variance; /* [1, columns]; without them, each row has its own */
} Norm;

typedef struct {
    Tensor rows; /* of the norm's result, and then of its input */
    /* [2, columns], where the norm has statistics: the means over the whole batch of `rows` and of
     * rows * (input - mean). */
    Tensor moments;
    Tensor weight, bias; /* receive these rows' share */
} NormGradients;

/* The passes that follow a dense product, which it makes on its rows while they are in cache. Where
 * a back end does not fuse them, kernels/ops.c calls them after the product.
 *
 * `linear` stores s in the sums, which may be the output, and activates their norm instead.
 * `linear_backward` takes its result back through the norm, if that has a weight, and then it must
 * have no statistics. It then takes the moments, if they are present. */
struct NormEpilogue {
    Norm norm;
    Tensor sums; /* the norm's input */
    Tensor weight_gradient, bias_gradient;
    /* Two rows: those of the sums round the norm's mean, with the result as their factor. One row:
     * the sums of the result's columns. */
    Tensor moments;
    double scale; /* of the moments */
};

static inline Epilogue epilogue_before_norm(const Epilogue *epilogue) {
    return (Epilogue){
        .addend = epilogue->addend, .bias = epilogue->bias, .activation = ACTIVATION_NONE};
}

static inline Epilogue epilogue_after_norm(const Epilogue *epilogue) {
    return (Epilogue){.activation = epilogue->activation, .dropout = epilogue->dropout};
}

static inline Moments norm_epilogue_moments(const NormEpilogue *norm, Tensor sums, Tensor result) {
    return norm->moments.rows == 1 ? (Moments){.input = result, .scale = norm->scale}
                                   : (Moments){sums, norm->norm.mean, result, norm->scale};
}

/* Of a regression's error e: its square, its size, or e^2 / 2 up to a size of 1 and |e| - 1/2
 * beyond. As in PyTorch, the size has the slope 0 at 0. */
typedef enum { LOSS_MSE, LOSS_MAE, LOSS_HUBER } RegressionLoss;

typedef struct {
    Tensor logits; /* [rows, classes] */
    /* I32 [rows, 1] for cross entropy, I8 [rows, classes] for binary cross entropy. A negative
     * label is unknown, and has no loss and no gradient. F32 [rows, classes] for a regression,
     * where NaN is unknown and there are no weights. */
    Tensor labels;
    RegressionLoss kind; /* for those */
    Tensor weights;      /* [1, classes], optional: of a class, or of a label's positive entries */
    float scale;         /* multiplies both results */
    Tensor losses;       /* receives [rows, 1] */
    Tensor gradient;     /* optional; may be the logits */
    Tensor total;        /* [1, 1], optional: receives the sum of the losses */
} Loss;

/* value = value * shrink - step * mean / (sqrt(square) * square_scale + epsilon), after the moments
 * have taken in gradient * clipping + decay * value. */
typedef struct {
    Tensor values, gradients, means, squares; /* [1, count] */
    float beta1_rest, beta2_rest;             /* 1 - beta */
    float epsilon, decay, shrink, step, square_scale;
    /* [1, 1], optional. The clipping is max_norm / (its root + CLIP_EPSILON), at most 1.
     * Where it is not finite, nothing changes. */
    Tensor square_norm;
    float max_norm;
} AdamStep;

#define CLIP_EPSILON 1e-6F

/* Row i of a list of rows is row `from[i]` of one tensor and row `to[i]` of another. Each list is
 * I32 [count, 1], or absent for 0, 1, 2 and so on. */
typedef struct {
    int64_t count;
    Tensor from, to;
} RowPairs;

HOST_DEVICE static inline int64_t listed_row(Tensor list, int64_t i) {
    return tensor_present(list) ? ((const int32_t *)list.data)[i * list.stride] : i;
}

/* For some rows: value -= step * mean / (sqrt(square) + epsilon), after the moments have taken in
 * gradient * gradient_scale. A gradient that is not finite changes nothing. */
typedef struct {
    Tensor values, means, squares; /* [table rows, columns] */
    Tensor gradients;              /* [any rows, columns], of any floating-point type */
    RowPairs rows;                 /* from the table, each row once, to the gradients */
    float beta1_rest, beta2_rest, epsilon, step, gradient_scale;
    Tensor square_norm; /* [1, 1], optional. Where it is not finite, nothing changes */
} SparseAdamStep;

/* means += share * (rows - means). Row i of the sizes then receives the largest absolute value in
 * row i of the means, and in that less the row that is held. Both are infinite in place of NaN. */
typedef struct {
    Tensor rows, means, held; /* of one shape */
    float share;              /* a power of two. With 1, the means may hold anything before */
    Tensor sizes;             /* F32 [rows, DRIFT_FIELDS] */
} Drift;

enum { DRIFT_SIZE, DRIFT_DISTANCE, DRIFT_FIELDS };

/* The elementwise maximum of several tensors, which are numbered from 0. As in torch.max, the first
 * of equals wins, and so does the first NaN. */
typedef struct {
    Tensor values;
    Tensor winners; /* F32, of that shape: the numbers. Going forward it is optional */
    int32_t number; /* of the tensor at hand */
} RunningMax;

/* Predictions beside the true labels, a row for each node. */
typedef struct {
    Tensor predictions, true_labels; /* as `classify` writes them */
    Tensor known;                    /* with bits: those of the true labels that count */
    Tensor groups;                   /* I8 [nodes, 1]: the row of the counts that each adds to */
} ConfusionCounts;

/* A row of counts starts with these, and then has the class counts of each class in turn. */
enum { CONFUSION_NODES, CONFUSION_EXACT_MATCHES, CONFUSION_FIRST_CLASS };
enum {
    CONFUSION_TRUE_POSITIVES,
    CONFUSION_FALSE_POSITIVES,
    CONFUSION_FALSE_NEGATIVES,
    CONFUSION_CLASS_COUNTS
};

/* Called now and then by the main thread during a long operation, to keep messages moving. */
typedef struct {
    void (*call)(void *context);
    void *context;
} Poll;

/* An accelerator has several variants of its sparse product, which all give the same bits. */
enum { SPMM_BY_CUSPARSE = -2, SPMM_AS_SET = -1, SPMM_VARIANTS = 5 };

typedef struct DeviceSampler DeviceSampler;

/* What a back end adds whose memory is not the host's. */
/* What came of recording a pass. */
typedef struct {
    int64_t graphs;      /* launched */
    const char *refusal; /* why the device takes none, or NULL */
} Recording;

typedef struct {
    /* While this is on, operations come with tensors that have no memory, and compute nothing. They
     * make what they will need, so that the same calls later allocate nothing. */
    void (*trace)(bool on);
    void (*wait)(void);
    void (*place)(SparsePair *pair);
    void (*unplace)(SparsePair *pair);
    /* For tests: a variant's number, or one of the other two values. Where --spmm has chosen
     * cuSPARSE, that stays. */
    void (*force_spmm)(int variant);

    /* While this is on, released memory is kept for later calls, and releasing does not wait. */
    void (*recycle)(bool on);
    void *(*allocate_pinned)(int64_t bytes); /* as Backend.allocate */
    void (*release_pinned)(void *data);
    /* Between pinned memory and the device, in the order of the operations, without waiting. */
    void (*copy_in)(void *to, const void *from, int64_t bytes);
    void (*copy_out)(void *to, const void *from, int64_t bytes);

    /* Pins the graph's arrays where they lie, and they must stay as they are until it closes. Where
     * that fails it records an error, and gives NULL. */
    DeviceSampler *(*open_sampler)(const SampleGraph *graph);
    void (*close_sampler)(DeviceSampler *sampler);
    /* Fills the host's arrays, in which a row has all candidates or at most MOST_DEVICE_FANOUT. It
     * waits for no operation, and is the one call that another thread may make. */
    void (*sample)(DeviceSampler *sampler, const NeighbourSample *sample);

    /* While a pass is recorded, operations and marks may be held back, to be launched as a graph
     * where an earlier pass had the same. The results do not change. A flush sends them off, as
     * does any wait, copy or release. */
    void (*begin_recording)(void);
    void (*flush)(void);
    Recording (*end_recording)(void);

    /* Notes the time at which the work so far ends. The seconds are known after a wait. */
    void (*mark)(int64_t index);
    double (*seconds_to_next_mark)(int64_t index);
    int64_t (*peak_bytes)(void);
    bool (*has_bf16)(void);
} Accelerator;

typedef struct {
    const char *device;             /* "cpu" */
    const char *kernels;            /* "avx512", or the GPU's name */
    const Accelerator *accelerator; /* or NULL */
    bool totals_losses; /* takes Loss.total; for the others, kernels/ops.c adds them up */
    bool fuses_norms;   /* takes a NormEpilogue */

    void *(*allocate)(int64_t bytes); /* NULL, with a message, where it does not fit */
    void (*release)(void *data);
    /* The host's rows are packed, and of floats where the tensor's are of 16-bit numbers. */
    void (*upload)(Tensor to, const void *from);
    void (*download)(void *to, Tensor from);
    /* Row rows[i] of `to`, a tensor of floating point, receives row i of the host's `count`. */
    void (*upload_rows)(Tensor to, const int32_t *rows, int64_t count, const float *from);

    /* out = epilogue(input), or epilogue(0) without an input. They may be the same. */
    void (*map)(Tensor out, Tensor input, const Epilogue *epilogue);
    /* From the input's rows to those of `out`, each of them once. The others stay as they are. */
    void (*copy_rows)(Tensor out, Tensor input, const RowPairs *rows);
    /* out = epilogue(matrix * input). On the host they may be the same. */
    void (*spmm)(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue,
                 Poll poll);
    /* out = epilogue(the sum of the terms) */
    void (*linear)(Tensor out, const Term *terms, int count, const Epilogue *epilogue);
    /* Each term's weight gradient and, where `out` is present, out = epilogue(the sum of gradient *
     * weight). `out` may be the input. The input and the gradients have one type. */
    void (*linear_backward)(Tensor out, Tensor input, const GradientTerm *terms, int count,
                            const Epilogue *epilogue);
    /* The same two for a sparse input, which has no gradient. */
    void (*sparse_linear)(Tensor out, const SparseTerm *term, const Epilogue *epilogue);
    void (*sparse_linear_backward)(const SparseInput *input, const GradientTerm *term);
    /* `out` is [2, columns], or has a row for the first sum alone. */
    void (*moments)(Tensor out, const Moments *moments);
    /* out = out * out_share + input * input_share, for one row */
    void (*blend)(Tensor out, float out_share, Tensor input, float input_share);
    /* out = epilogue(norm(input)). They may be the same. */
    void (*normalize)(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue);
    void (*normalize_backward)(Tensor input, const Norm *norm, const NormGradients *gradients);

    void (*maxima)(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll);
    /* Divides the gradient of some maxima by their ties. */
    void (*share_maxima)(Tensor gradient, Tensor ties);
    /* out = epilogue(the sum of the shares of a source's targets whose maximum is its input) */
    void (*maxima_backward)(Tensor out, const SparsePair *edges, Tensor input,
                            const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);

    /* Sets the side's scores and, if it is the own one, the targets' RECORD_SCORE. */
    void (*attention_scores)(const Attention *attention, const AttentionSide *side);
    /* out = epilogue(attention over the side's edges), and the records' peaks and totals. The own
     * side comes first; another goes on from the unfinished `out` and the records. */
    void (*attend)(Tensor out, const Attention *attention, const AttentionSide *side,
                   const Epilogue *epilogue, Poll poll);
    /* Over all sides, the own one first: RECORD_DOT, and the gradients of the targets' scores, or
     * for GATv2 of their rows. This may already add a share to GATv2's vector's. */
    void (*attend_backward_targets)(const Attention *attention, const AttentionSide *sides,
                                    int count, const AttentionGradients *gradients);
    /* Then out = the gradient of a side's rows, which on the host it may overwrite. Adds to the
     * vectors'. A slice leaves out the way back through the sources' and the targets' scores, and
     * adds to its source_scores instead. */
    void (*attend_backward_sources)(Tensor out, const Attention *attention,
                                    const AttentionSide *side, const AttentionGradients *gradients,
                                    Poll poll);
    /* That way back, for whole heads: out = sums + what the scores' gradients give the side's rows,
     * which it may overwrite. Adds to the gradients of the source vector and the target vector. */
    void (*attention_scores_backward)(Tensor out, Tensor sums, const Attention *attention,
                                      const AttentionSide *side,
                                      const AttentionGradients *gradients);

    /* Takes one more tensor into the maximum. Number 0 begins it. */
    void (*raise_maximum)(const RunningMax *maximum, Tensor input);
    /* out = epilogue(the values where the tensor at hand won, else 0) */
    void (*pick_winners)(Tensor out, const RunningMax *maximum, const Epilogue *epilogue);

    /* Sets the entries of a thinned matrix to those of the full one that are kept. */
    void (*thin)(const Sparse *kept, const Thinning *thinning);
    /* For each row i: degrees[0, i] = the power of itself plus the row's values, without scales. */
    void (*add_degrees)(Tensor degrees, const Sparse *matrix, DegreePower power);
    /* Gives each target's self loop the mean features of its other edges, in two calls. The first,
     * for the remote edges, sets the F32 sums, whose last column counts. The second is for the
     * own matrix, whose rows each begin with the loop. */
    void (*average_features)(Tensor sums, const Sparse *matrix, bool is_own);

    /* `packed` is I8 [rows, quantisation_row_bytes]. Row i samples from random_at(the key, i). */
    void (*pack)(Tensor packed, Tensor rows, Quantisation quantisation);
    void (*unpack)(Tensor rows, Tensor packed, int bits);

    void (*measure_drift)(const Drift *drift);
    /* `packed` is I8 [count, difference_row_bytes], as in kernels/differences.h. Its row i is for
     * row list[i] of rows - held. The list is I32 [count, 1], and names no row twice. */
    void (*pack_differences)(Tensor packed, Tensor rows, Tensor held, Tensor list);
    void (*add_differences)(Tensor held, Tensor packed, Tensor list);

    void (*loss)(const Loss *loss);
    /* Row i of `out` predicts from row picks[i] (I32) of the logits. I32 [n, 1]: the first largest
     * logit. I8 [n, bytes]: bit c % 8 of byte c / 8 says whether logit c is above its
     * threshold, [1, classes], or above 0 without thresholds. */
    void (*classify)(Tensor out, Tensor logits, Tensor picks, Tensor thresholds);
    /* `counts` is I32 [groups, CONFUSION_FIRST_CLASS + CONFUSION_CLASS_COUNTS * classes]. */
    void (*confusion)(Tensor counts, const ConfusionCounts *confusion);
    void (*adam)(const AdamStep *step);
    void (*sparse_adam)(const SparseAdamStep *step);
} Backend;

#endif
