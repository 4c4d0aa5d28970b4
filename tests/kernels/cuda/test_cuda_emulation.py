"""The self-test passes under emulation, and the emulation catches faults put into the sources."""

import pytest

from emulation import CUDA
from training import Case, assert_agree

WRONG_RESULT = "gradient of|training has diverged"

# The file, a passage of it, what replaces that, the job, and what must come of it.
MUTATIONS = {
    "NCCL does not wait for its rows": (
        "collectives.c",
        "CUDA(cudaStreamWaitEvent(nccl.stream, nccl.computed, 0));",
        "",
        "nccl",
        "emulated CUDA: a race",
    ),
    "operations do not wait for NCCL": (
        "collectives.c",
        "CUDA(cudaStreamWaitEvent(gpu.stream, nccl.arrived, 0));",
        "",
        "nccl",
        f"{WRONG_RESULT}|emulated CUDA: a race",
    ),
    "a send has no receive": (
        "collectives.c",
        "if (in.rows > 0)",
        "if (in.rows > 0 && peer > 0)",
        "nccl",
        "emulated CUDA: unmatched",
    ),
    "the host does not wait for a download": (
        "storage.c",
        "    gpu_wait();\n    int64_t size",
        "    int64_t size",
        "alone",
        f"{WRONG_RESULT}|device not ready",
    ),
    # Only a square matrix leaves the sizes valid.
    "a transpose is swapped": (
        "dense.c",
        "sum_products(out, passed_on, count, AS_STORED, epilogue);",
        "sum_products(out, passed_on, count,"
        " terms[0].weight.rows == out.columns ? TRANSPOSED : AS_STORED, epilogue);",
        "alone",
        "gradient of",
    ),
    "some lanes miss a barrier": (
        "device/sums.cu",
        "float found = group_sum(",
        "float found = lane_number() >= sums.partials.columns ? 0 : group_sum(",
        "alone",
        "emulated CUDA: .*do not meet at the barrier",
    ),
    "a kernel gets a host pointer": (
        "spmm.c",
        "job->input = input;",
        "job->input = input; static const float ONE = 1; job->matrix.row_scale = &ONE;",
        "alone",
        "emulated CUDA: .*points to host memory",
    ),
    "the host reads device memory": (
        "spmm.c",
        "job->input = input;",
        "job->input = input; if (!gpu.tracing) (void)*(volatile char *)input.data;",
        "alone",
        "emulated CUDA: the host touches device memory",
    ),
}


@pytest.mark.parametrize("fault", MUTATIONS)
def test_a_fault_is_caught(halograph, gpus, tmp_path, fault):
    """test_cuda_training.py passes the same case with the sources as they are."""
    name, right, wrong, layout, symptom = MUTATIONS[fault]
    case = Case("every-gcn-layer-plain")
    case.write_start(halograph, tmp_path / "start")
    gpus.mutate(name, right, wrong)
    with pytest.raises(AssertionError, match=symptom):
        outcome = case.replay(halograph, tmp_path, *CUDA, logits=False, **gpus(layout))
        assert_agree(outcome, case.expected)


def test_the_self_test_passes_in_every_precision(halograph, gpus):
    stdout = halograph("check", *CUDA, "--quick", **gpus()).stdout
    assert "all 50 groups passed" in stdout and gpus.counts()[0]["side_kernels"] > 0


@pytest.mark.parametrize("parts", ["map,norm,linear,score,update", "spmm,attention,gatv2"])
@pytest.mark.optimised
def test_every_case_of_each_operation_matches_the_reference(halograph, gpus, parts):
    if halograph.sanitized:
        pytest.skip("too slow under sanitizers, which run a tenth of the cases")
    halograph("check", *CUDA, "--only", parts, "--precision", "fp32,bf16,fp16", **gpus())
    assert gpus.counts()[0]["kernels"] > 0


def test_the_self_test_passes_with_cusparse(halograph, gpus):
    options = ("--quick", "--only", "spmm,training", "--precision", "fp32", "--spmm", "coo")
    halograph("check", *CUDA, *options, **gpus())
    assert gpus.counts()[0]["coo_products"] > 0


@pytest.mark.parametrize("layout", ["nccl", "staged"])
def test_the_transports_pass_the_self_test(halograph, gpus, layout):
    stdout = halograph("check", *CUDA, "--quick", "--only", "transport", **gpus(layout)).stdout
    assert stdout.count({"nccl": "NCCL", "staged": "staged through the host"}[layout]) == 3
