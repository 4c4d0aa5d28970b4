/* The one table of operations. kernels/ref defines each; callers go through kernels/ops.h, which
 * checks shapes and settles empty cases, so a back end never sees an output without rows.
 *
 * An operation may run later than its call; only `download` waits. Tensors are F32 unless noted. */
#ifndef KERNELS_BACKEND_H
#define KERNELS_BACKEND_H

#include "kernels/dropout.h"
#include "kernels/sparse.h"
#include "kernels/tensor.h"

typedef enum { ACTIVATION_RELU, ACTIVATION_ELU, ACTIVATION_NONE } Activation;

/* What happens to an operation's sums on their way to memory. With s = sum + addend + bias,
 *     without a gate   out = dropout(activation(s))
 *     with a gate      out = s * the derivative of that function, where its result was `gate`. */
typedef struct {
    Tensor addend; /* for as many rows as it has; may be the output */
    Tensor bias;   /* [1, columns] */
    Activation activation;
    Dropout dropout;
    Tensor gate; /* may be the output */
} Finish;

#define PLAIN_FINISH ((Finish){.activation = ACTIVATION_NONE})

enum { MAX_TERMS = 3 };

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
} GradientTerm;

typedef struct {
    Tensor logits; /* [rows, classes] */
    /* I32 [rows, 1] for cross entropy, I8 [rows, classes] for binary cross entropy. A negative
     * label is unknown, and has no loss and no gradient. */
    Tensor labels;
    Tensor weights;  /* [1, classes], optional: of a class, or of a label's positive entries */
    float scale;     /* multiplies both results */
    Tensor losses;   /* receives [rows, 1] */
    Tensor gradient; /* optional; may be the logits */
} Loss;

/* value = value * shrink - step * mean / (sqrt(square) * square_scale + epsilon), after the moments
 * have taken in gradient + decay * value. */
typedef struct {
    Tensor values, gradients, means, squares; /* [1, count] */
    float beta1_rest, beta2_rest;             /* 1 - beta */
    float epsilon, decay, shrink, step, square_scale;
} AdamStep;

/* Called now and then by the main thread during a long operation, to keep messages moving. */
typedef struct {
    void (*call)(void *context);
    void *context;
} Poll;

typedef struct {
    const char *device;  /* "cpu" */
    const char *kernels; /* "avx512" */

    void *(*allocate)(int64_t bytes); /* never NULL */
    void (*release)(void *data);
    /* The host's rows are packed. */
    void (*upload)(Tensor to, const void *from);
    void (*download)(void *to, Tensor from);

    /* out = finish(input), or finish(0) without an input. They may be the same. */
    void (*map)(Tensor out, Tensor input, const Finish *finish);
    /* out = finish(matrix * input) */
    void (*spmm)(Tensor out, const Sparse *matrix, Tensor input, const Finish *finish, Poll poll);
    /* out = finish(the sum of the terms) */
    void (*linear)(Tensor out, const Term *terms, int count, const Finish *finish);
    /* Each term's weight gradient and, where `out` is present, out = finish(the sum of gradient *
     * weight). `out` may be the input. */
    void (*linear_backward)(Tensor out, Tensor input, const GradientTerm *terms, int count,
                            const Finish *finish);
    /* out[1, columns] = the sum of the input's rows */
    void (*column_sum)(Tensor out, Tensor input);
    void (*loss)(const Loss *loss);
    /* Row i of `out` predicts from row picks[i] (I32) of the logits. I32 [n, 1]: the first largest
     * logit. I8 [n, bytes]: bit c % 8 of byte c / 8 says whether logit c is above 0. */
    void (*classify)(Tensor out, Tensor logits, Tensor picks);
    void (*adam)(const AdamStep *step);
} Backend;

#endif
