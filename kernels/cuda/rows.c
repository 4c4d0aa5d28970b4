/* The operations that need no library, no graph and no sum over rows. */
#include "kernels/cuda/operations.h"

void cuda_map(Tensor out, Tensor input, const Epilogue *epilogue) {
    RUN_KERNEL(
        launch_epilogue,
        (EpilogueJob){.out = out, .rows = out.rows, .sums = input, .ending = ending_of(epilogue)});
}

void cuda_copy_rows(Tensor out, Tensor input, const RowPairs *rows) {
    RUN_KERNEL(launch_copy_rows, (CopyJob){out, input, *rows});
}

void cuda_raise_maximum(const RunningMax *maximum, Tensor input) {
    RUN_KERNEL(launch_raise_maximum, (RunningMaxJob){.maximum = *maximum, .rows = input});
}

void cuda_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue) {
    RUN_KERNEL(launch_pick_winners, (RunningMaxJob){*maximum, out, ending_of(epilogue)});
}

void cuda_blend(Tensor out, float out_share, Tensor input, float input_share) {
    RUN_KERNEL(launch_blend, (BlendJob){out, input, out_share, input_share});
}

void cuda_pack(Tensor packed, Tensor rows, Quantisation quantisation) {
    RUN_KERNEL(launch_pack, (PackJob){packed, rows, quantisation});
}

void cuda_unpack(Tensor rows, Tensor packed, int bits) {
    RUN_KERNEL(launch_unpack, (PackJob){packed, rows, {.bits = bits}});
}

void cuda_measure_drift(const Drift *drift) {
    RUN_KERNEL(launch_measure_drift, *drift);
}

void cuda_pack_differences(Tensor packed, Tensor rows, Tensor held, Tensor list) {
    RUN_KERNEL(launch_pack_differences, (DifferenceJob){packed, held, list, rows});
}

void cuda_add_differences(Tensor held, Tensor packed, Tensor list) {
    RUN_KERNEL(launch_add_differences, (DifferenceJob){packed, held, list, NO_TENSOR});
}

void cuda_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds) {
    RUN_KERNEL(launch_classify, (ClassifyJob){out, logits, picks, thresholds});
}

void cuda_count_confusion(Tensor counts, const ConfusionCounts *confusion) {
    storage_clear(counts);
    if (confusion->groups.rows > 0)
        RUN_KERNEL(launch_count_confusion, (ConfusionJob){counts, *confusion});
}

void cuda_adam(const AdamStep *step) {
    RUN_KERNEL(launch_adam, *step);
}

void cuda_sparse_adam(const SparseAdamStep *step) {
    RUN_KERNEL(launch_sparse_adam, *step);
}
