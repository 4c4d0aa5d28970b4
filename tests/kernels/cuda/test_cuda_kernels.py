"""The check notices faults that are put into the kernels and into the calls of cuBLASLt and
cuSPARSE, and nvcc makes of the aggregation what its design asks for."""

import re
import shlex
import subprocess

import pytest

from emulation import CUDA, ROOT

DIFFERS = "cases differ"
BARRIER = "emulated CUDA: .*do not meet at the barrier"
AGGREGATION, FORWARD, BACKWARD, NORMS = (
    f"device/{name}.cu"
    for name in ("aggregation", "attention_forward", "attention_backward", "norms")
)

# The file and, for a header, the source that gets it; a passage and what replaces that; the options
# of the check; and what must come of it.
FAULTS = {
    "a hub loses its last segment": (
        [AGGREGATION],
        "index < hub.begin + hub.count;",
        "index < hub.begin + hub.count - 1;",
        "--only spmm",
        DIFFERS,
    ),
    "a warp's groups leave the loop apart": (
        ["device/gather.cuh", AGGREGATION],
        "longest = warp_longest(segment.count, lanes)",
        "longest = segment.count",
        "--only spmm",
        BARRIER,
    ),
    "the last rows in flight are dropped": (
        ["device/gather.cuh", AGGREGATION],
        "done + turn < longest;",
        "done + turn + 1 < longest;",
        "--only spmm",
        DIFFERS,
    ),
    "the variants differ in their last bits": (
        ["device/gather.cuh", AGGREGATION],
        "__ldcs(indices + segment.begin + entry) : -1;\n    };",
        "__ldcs(indices + segment.begin + entry) : -1;\n    };"
        " if (lanes < WARP) FOR_EACH_VALUE(i) gathered.sums[0].of[i] = 1e-7F;",
        "--only spmm",
        "two variants of the product give other bits",
    ),
    "the trial of a variant stores its result": (
        ["spmm.c"],
        "job.out.rows = 0;",
        "",
        "--only spmm",
        DIFFERS,
    ),
    "a vector is stored past a row's end": (
        ["device/slice.cuh", AGGREGATION],
        "if (has(slice, SLICE - 1) && is_vector(tensor, slice)) {",
        "if (has(slice, RUN) && is_vector(tensor, slice)) {",
        "--only spmm --precision bf16",
        DIFFERS,
    ),
    "dropout forgets the second run of a slice": (
        ["device/epilogue.cuh", AGGREGATION],
        "(uint32_t)slice.column + offset_of(slice, i)",
        "(uint32_t)slice.column + i",
        "--only spmm",
        DIFFERS,
    ),
    "partial sums are read before they are written": (
        ["device/column_sums.cuh", "device/sums.cu"],
        "found.of[i];\n    __syncthreads();",
        "found.of[i];",
        "--only norm",
        DIFFERS,
    ),
    "partial sums are overwritten before they are read": (
        ["device/column_sums.cuh", "device/sums.cu"],
        "    }\n    __syncthreads();",
        "    }",
        "--only norm",
        DIFFERS,
    ),
    "a wide layer norm measures one panel": (
        [NORMS],
        "if (job.statistics != nullptr)",
        "if (false)",
        "--only norm",
        DIFFERS,
    ),
    "a record is set before all lanes have read it": (
        ["device/softmax.cuh", FORWARD],
        "__syncwarp();",
        "",
        "--only attention",
        DIFFERS,
    ),
    "two softmaxes are joined at different peaks": (
        ["device/softmax.cuh", FORWARD],
        "other_share = expf(other.peak - all.peak)",
        "other_share = 1",
        "--only attention",
        DIFFERS,
    ),
    "a wide head is finished before its last panel": (
        [BACKWARD],
        "if (turn == panels - 1)",
        "if (turn == 0)",
        "--only attention",
        DIFFERS,
    ),
    "only one lane knows the label's logit": (
        ["device/scores.cu"],
        "shortfall = group_sum(shortfall, of.layout.lanes);",
        "",
        "--only score",
        DIFFERS,
    ),
    "a graph keeps its first arguments": (
        ["queue.c"],
        "argument_of(wanted, i), command->bytes) == 0)",
        "argument_of(wanted, i), 0) == 0)",
        "--only linear",
        "the first is replayed passes",
    ),
    "ReLU hides a NaN": (
        ["device/epilogue.cuh", "device/elements.cu"],
        "sum.of[i] < 0 ? 0 : sum.of[i];",
        "fmaxf(sum.of[i], 0);",
        "--only linear",
        "the first is linear of NaN",
    ),
    "cuBLASLt is not told an alignment": (
        ["gemm.c"],
        "PREFER(&preference, MIN_ALIGNMENT_B_BYTES, problem->a.alignment);",
        "",
        "--only linear",
        "emulated CUDA: GEMM's B .*align",
    ),
    "cuBLASLt may add in 16 bits": (
        ["gemm.c"],
        "PREFER(&preference, REDUCTION_SCHEME_MASK, schemes);",
        "",
        "--only linear --precision bf16",
        "emulated CUDA: GEMM is free to add",
    ),
    "cuBLASLt gets all rows at once": (
        ["gemm.c"],
        "gemm.a_form == AS_STORED ? MOST_GEMM_ROWS : gemm.out.rows",
        "gemm.out.rows",
        "--only linear",
        "emulated CUDA: GEMM of .* columns",
    ),
    "cuSPARSE gets rows that are not aligned": (
        ["cusparse_spmm.c"],
        "suits_library(input) ? NO_TENSOR",
        "true ? NO_TENSOR",
        "--only spmm --spmm coo",
        "emulated CUDA: SpMM's B .*align",
    ),
    "cuSPARSE's sums start from fresh memory": (
        ["cusparse_spmm.c"],
        "storage_clear(sums);",
        "",
        "--only spmm --spmm coo",
        DIFFERS,
    ),
}

pytestmark = pytest.mark.optimised


@pytest.fixture(autouse=True)
def without_sanitizers(halograph):
    if halograph.sanitized:
        pytest.skip("the code under test is compiled without sanitizers in any case")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_kernel_fails_the_check(halograph, gpus, fault):
    """test_cuda_emulation.py passes these checks with the sources as they are."""
    (name, *through), right, wrong, options, symptom = FAULTS[fault]
    gpus.mutate(name, right, wrong, *through)
    precision = () if "--precision" in options else ("--precision", "fp32")
    with pytest.raises(AssertionError, match=symptom):
        halograph("check", *CUDA, "--quick", *precision, *options.split(), **gpus())


def test_the_aggregation_loads_several_rows_in_vectors(halograph, gpus, tmp_path):
    """The build itself refuses spills, for each architecture."""
    stamp = shlex.split((gpus.build.parent / "plugin.stamp").read_text())
    nvcc = next(word for word in stamp if word.endswith("nvcc"))
    source, ptx = f"kernels/cuda/{AGGREGATION}", tmp_path / "aggregation.ptx"
    words = ["-I.", "-std=c++17", "-O3", "-arch=compute_80", "--ptx", source, "-o", ptx]
    subprocess.run([nvcc, *words], cwd=ROOT, check=True)
    kernels = dict(re.findall(r"\.entry (\w+)\((.*?)\n}", ptx.read_text(), re.DOTALL))
    assert not any(re.search(r"\b(atom|red)\.|\.local", body) for body in kernels.values())
    # F32, BF16 and F16. Each has four rows in flight, and fetches them in two places.
    for element_type, vectors in enumerate((2, 1, 1)):
        [body] = [text for name, text in kernels.items() if f"aggregateILi{element_type}E" in name]
        assert body.count("ld.global.nc.v4.u32") >= 2 * 4 * vectors
