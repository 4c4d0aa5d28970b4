/* What an operation does, for profiles. */
#ifndef KERNELS_WORK_H
#define KERNELS_WORK_H

typedef enum {
    WORK_MAP,
    WORK_COPY_ROWS,
    WORK_THIN,
    WORK_DEGREES,
    WORK_LOOP_FEATURES,
    WORK_LINEAR,
    WORK_SPARSE_LINEAR,
    WORK_MAXIMA,
    WORK_ATTENTION_SCORES,
    WORK_ATTEND,
    WORK_RUNNING_MAX,
    WORK_MOMENTS,
    WORK_BLEND,
    WORK_NORMALIZE,
    WORK_NORMALIZE_BACKWARD,
    WORK_ATTEND_BACKWARD_TARGETS,
    WORK_ATTEND_BACKWARD_SOURCES,
    WORK_ATTENTION_SCORES_BACKWARD,
    WORK_SHARE_MAXIMA,
    WORK_MAXIMA_BACKWARD,
    WORK_SPMM,
    WORK_LINEAR_BACKWARD,
    WORK_SPARSE_LINEAR_BACKWARD,
    WORK_DRIFT,
    WORK_PACK,
    WORK_UNPACK,
    WORK_LOSS,
    WORK_CLASSIFY,
    WORK_CONFUSION,
    WORK_ADAM,
    WORK_SPARSE_ADAM,
    /* The transport's. */
    WORK_EXCHANGE_START,
    WORK_EXCHANGE_WAIT,
    WORK_ALL_REDUCE,
    WORK_ALL_GATHER,
    WORK_KIND_COUNT
} WorkKind;

/* Nominal figures: the multiplications and additions of products, zeros included, and the bytes
 * that are read or written, be they in cache or not. */
typedef struct {
    WorkKind kind;
    double flops, bytes;
} Work;

const char *work_name(WorkKind kind);

#endif
