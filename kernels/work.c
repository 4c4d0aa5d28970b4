#include "kernels/work.h"

const char *work_name(WorkKind kind) {
    static const char *const NAMES[WORK_KIND_COUNT] = {
        [WORK_MAP] = "map",
        [WORK_COPY_ROWS] = "copy_rows",
        [WORK_LINEAR] = "linear",
        [WORK_SPARSE_LINEAR] = "sparse_linear",
        [WORK_MAXIMA] = "maxima",
        [WORK_ATTENTION_SCORES] = "attention_scores",
        [WORK_ATTEND] = "attend",
        [WORK_MOMENTS] = "moments",
        [WORK_BLEND] = "blend",
        [WORK_NORMALIZE] = "normalize",
        [WORK_NORMALIZE_BACKWARD] = "normalize_backward",
        [WORK_ATTEND_BACKWARD_TARGETS] = "attend_backward_targets",
        [WORK_ATTEND_BACKWARD_SOURCES] = "attend_backward_sources",
        [WORK_ATTENTION_SCORES_BACKWARD] = "attention_scores_backward",
        [WORK_DIVIDE] = "divide",
        [WORK_MAXIMA_BACKWARD] = "maxima_backward",
        [WORK_SPMM] = "spmm",
        [WORK_LINEAR_BACKWARD] = "linear_backward",
        [WORK_SPARSE_LINEAR_BACKWARD] = "sparse_linear_backward",
        [WORK_DRIFT] = "drift",
        [WORK_PACK] = "pack",
        [WORK_UNPACK] = "unpack",
        [WORK_LOSS] = "loss",
        [WORK_CLASSIFY] = "classify",
        [WORK_CONFUSION] = "confusion",
        [WORK_ADAM] = "adam",
        [WORK_SPARSE_ADAM] = "sparse_adam",
        [WORK_EXCHANGE_START] = "exchange_start",
        [WORK_EXCHANGE_WAIT] = "exchange_wait",
        [WORK_ALL_REDUCE] = "all_reduce",
        [WORK_ALL_GATHER] = "all_gather",
    };
    return NAMES[kind];
}
