/* What the plug-in shows the program. */
#include "kernels/cuda/base_calls.h"
#include "kernels/cuda/operations.h"
#include "kernels/cuda/queue.h"
#include "kernels/cuda/resident.h"

static void trace(bool on) {
    gpu.tracing = on || gpu_failure() != NULL;
}

static const Accelerator ACCELERATOR = {
    .trace = trace,
    .wait = gpu_wait,
    .place = resident_place,
    .unplace = resident_unplace,
    .force_spmm = spmm_force,
    .recycle = storage_recycle,
    .allocate_pinned = storage_try_allocate_pinned,
    .release_pinned = storage_release_pinned,
    .copy_in = storage_copy_in,
    .copy_out = storage_copy_out,
    .open_sampler = device_sampler_open,
    .close_sampler = device_sampler_close,
    .sample = device_sampler_sample,
    .begin_recording = queue_begin_recording,
    .flush = queue_flush,
    .end_recording = queue_end_recording,
    .mark = gpu_mark,
    .seconds_to_next_mark = gpu_seconds_to_next_mark,
    .peak_bytes = storage_peak_bytes,
    .has_bf16 = gpu_has_bf16,
};

static const Backend BACKEND = {
    .device = "cuda",
    .kernels = gpu.name,
    .accelerator = &ACCELERATOR,
    .fuses_norms = true,
    .totals_losses = true,
    .allocate = storage_try_allocate,
    .release = storage_release,
    .upload = storage_upload,
    .download = storage_download,
    .upload_rows = storage_upload_rows,
    .map = cuda_map,
    .copy_rows = cuda_copy_rows,
    .spmm = cuda_spmm,
    .linear = cuda_linear,
    .linear_backward = cuda_linear_backward,
    .sparse_linear = cuda_sparse_linear,
    .sparse_linear_backward = cuda_sparse_linear_backward,
    .moments = cuda_moments,
    .blend = cuda_blend,
    .normalize = cuda_normalize,
    .normalize_backward = cuda_normalize_backward,
    .maxima = cuda_maxima,
    .maxima_backward = cuda_maxima_backward,
    .share_maxima = cuda_share_maxima,
    .attention_scores = cuda_attention_scores,
    .attend = cuda_attend,
    .attend_backward_targets = cuda_attend_backward_targets,
    .attend_backward_sources = cuda_attend_backward_sources,
    .attention_scores_backward = cuda_attention_scores_backward,
    .raise_maximum = cuda_raise_maximum,
    .pick_winners = cuda_pick_winners,
    .thin = cuda_thin,
    .add_degrees = cuda_add_degrees,
    .average_features = cuda_average_features,
    .pack = cuda_pack,
    .unpack = cuda_unpack,
    .measure_drift = cuda_measure_drift,
    .pack_differences = cuda_pack_differences,
    .add_differences = cuda_add_differences,
    .loss = cuda_loss,
    .classify = cuda_classify,
    .confusion = cuda_count_confusion,
    .adam = cuda_adam,
    .sparse_adam = cuda_sparse_adam,
};

static Status open_backend(const GpuSettings *settings, const Backend **backend, GpuId *id) {
    TRY(gpu_open(settings, id));
    *backend = &BACKEND;
    return STATUS_OK;
}

__attribute__((visibility("default"))) const Plugin HALOGRAPH_CUDA_PLUGIN = {
    .version = HALOGRAPH_VERSION,
    .backend_bytes = PLUGIN_BACKEND_BYTES,
    .base = &base_calls,
    .open = open_backend,
    .caveat = cusparse_caveat,
    .failure = gpu_failure,
    .close = gpu_close,
    .sees = gpu_sees,
    .load_nccl = collectives_load,
};
