"""Steps that are replayed from CUDA graphs give the bits of plain launches."""

import itertools
import shutil

import pytest

from emulation import CUDA
from training import graph_path, read_summary, result_bits

SIZE = ("--layers", 3, "--hidden", 16)
GCN = "--model gcn --dropout 0.5"
# At the end of each step, memory is freed and comes back at the same address.
DOWNLOAD = "void storage_download(void *to, Tensor from) {"
RENEW_SCRATCH = """void *old = storage.scratch.data;
    if (old != NULL) { %s; storage.scratch.data = storage_allocate(storage.scratch.bytes); }"""


class Run:
    def __init__(self, folder, counts):
        self.counts = counts
        self.bits = [result_bits(path.parent) for path in sorted(folder.rglob("metrics.jsonl"))]
        self.summary = read_summary(folder)
        self.log = (folder / "rank-0.log").read_text()
        assert self.bits
        for process in counts:
            assert process["allocations"] == process["releases"], "something was not destroyed"


@pytest.fixture
def train(halograph, gpus, tmp_path):
    numbers = itertools.count()

    def run(options, layout="alone", graph="directed", epochs=6, graphs=True, **settings):
        how, folder = gpus(layout, **settings), tmp_path / f"run-{next(numbers)}"
        how["env"]["HALOGRAPH_CUDA_GRAPHS"] = "" if graphs else "0"
        words = (graph_path(graph), *SIZE, *CUDA, "--epochs", epochs, *options.split())
        halograph("train", *words, "-o", folder, **how)
        made = Run(folder, gpus.counts())
        shutil.rmtree(folder)
        return made

    return run


def assert_same(run, plain):
    assert run.bits == plain.bits, "the bits differ"
    for ours, theirs in zip(run.counts, plain.counts, strict=True):
        assert theirs["graphs"] == 0
        assert ours["kernels"] == theirs["kernels"] == theirs["plain_kernels"]


@pytest.mark.parametrize(
    ("graph", "options", "layout"),
    [
        ("directed", f"{GCN} --schedule cosine --warmup 2 --clip 1 --eval-every 1", "alone"),
        ("weighted", f"{GCN} --spmm csr --norm layer --residual --eval-every 2", "alone"),
        ("directed", "--model gat --norm batch --attn-dropout 0.2 --precision bf16", "alone"),
        ("bare", "--model sage --label-input 0.5 --eval-every 1", "alone"),
        ("relations", "--model rgcn --dropout 0.5", "alone"),
        ("weighted", f"{GCN} --edge-dropout 0.3 --jk max --spmm csr", "alone"),
        ("sparse", f"{GCN} --input-dropout 0.5", "alone"),
        ("directed", f"{GCN} --stale 2 --stale-warmup 1 --halo-bits 8 --norm batch", "nccl"),
        ("directed", "--model gat --dropout 0.5 --halo-bits 4", "staged"),
    ],
)
def test_graphs_give_the_same_bits(train, graph, options, layout):
    run, plain = (train(options, layout, graph, graphs=graphs) for graphs in (True, False))
    assert_same(run, plain)
    assert run.summary["replayed_steps"] > plain.summary["replayed_steps"] == 0
    for process in run.counts:
        assert process["graph_launches"] > 0 and process["updated_nodes"] > 0
    for name, phase in plain.summary["phases"].items():
        assert run.summary["phases"][name]["count"] == phase["count"]


def test_a_step_that_overflows_is_repeated_at_a_lower_scale(train):
    options = f"{GCN} --precision fp16 --activation elu --pos-weight 3000 --norm batch"
    run, plain = (train(options, graph="multilabel", graphs=graphs) for graphs in (True, False))
    assert_same(run, plain)
    assert run.log.count("overflowed") > 1
    assert run.summary["replayed_steps"] > 0


def test_graphs_end_with_their_trainer(train):
    options = f"{GCN} --search lr=0.01,0.02 --runs 2"
    run, plain = (train(options, graphs=graphs) for graphs in (True, False))
    assert_same(run, plain)
    assert run.counts[0]["graphs"] > 2


@pytest.mark.parametrize(("evaluations", "graphs"), [(100, 1), (1, 2)])
def test_a_steady_step_is_one_graph_and_its_first_launches(train, evaluations, graphs):
    """An evaluation has a graph of its own. Padding may add to the nodes that are updated."""
    options = f"--model gcn --dropout 0 --lr 0 --eval-every {evaluations}"
    [brief], [long] = (train(options, epochs=epochs).counts for epochs in (4, 5))
    step = {name: long[name] - brief[name] for name in long}
    assert step["graph_launches"] == graphs
    assert step["allocations"] == step["graphs"] == 0
    assert 0 < step["updated_nodes"] < step["kernels"] - step["plain_kernels"]
    assert 0 < step["plain_kernels"] + step["plain_calls"] <= 4 * graphs < step["kernels"]


def test_stale_steps_on_several_ranks_come_to_need_no_new_graphs(train):
    options = f"{GCN} --stale 2 --stale-warmup 1 --norm batch"
    brief, long = (train(options, "nccl", epochs=epochs) for epochs in (5, 7))
    assert long.summary["replayed_steps"] == brief.summary["replayed_steps"] + 2
    for few, many in zip(brief.counts, long.counts, strict=True):
        assert many["allocations"] == few["allocations"]


@pytest.mark.parametrize("options", ["--profile", "--fanouts 3,3,3 --batch-size 32 --eval-every 1"])
def test_profiles_and_batches_are_launched_plainly(train, options):
    run = train(f"{GCN} {options}", epochs=4)
    assert run.counts[0]["graphs"] == run.summary["replayed_steps"] == 0


def test_what_cuda_refuses_is_launched_plainly(train):
    plain = train(GCN, epochs=4, graphs=False)
    for call, replayed in {
        "cudaStreamBeginCapture": 0,
        "cudaStreamGetCaptureInfo": 0,
        "cudaEventRecordWithFlags": 0,  # as a library's call would fail, within the capture
        "cudaStreamEndCapture": 0,
        "cudaGraphInstantiateWithFlags": 0,
        "cudaGraphUpload": 0,
        "cudaGraphExecKernelNodeSetParams": 1,
    }.items():
        run = train(GCN, epochs=4, refused=call)
        assert_same(run, plain)
        assert run.summary["replayed_steps"] == replayed
        assert run.log.count(f"without CUDA graphs, since {call} failed") == 1


@pytest.mark.parametrize(
    ("limit", "launches"), [("MOST_STRETCHES = 256", 4), ("MOST_IDLE_PASSES = 256", 1)]
)
def test_few_graphs_are_kept(train, gpus, limit, launches):
    """Steps and evaluations take turns. With room for one, the step's stays; with patience for one
    pass, only the evaluation of the best model, which follows the last epoch's, finds one."""
    options = f"{GCN} --lr 0 --eval-every 1"
    plain = train(options, graphs=False)
    gpus.mutate("queue.c", limit, limit.replace("256", "1"))
    run = train(options)
    assert_same(run, plain)
    assert run.counts[0]["graph_launches"] == launches


def test_graphs_are_dropped_with_any_memory(train, gpus):
    plain = train(GCN, graphs=False)
    gpus.mutate("storage.c", DOWNLOAD, DOWNLOAD + RENEW_SCRATCH % "storage_release(old)")
    run = train(GCN)
    assert_same(run, plain)
    assert run.counts[0]["graphs"] == 0


def test_the_switch_is_0_or_1(halograph, gpus, tmp_path):
    words = ("train", graph_path("directed"), *GCN.split(), "-o", tmp_path / "run")
    message = halograph.error(*words, env=gpus.env() | {"HALOGRAPH_CUDA_GRAPHS": "off"})
    assert "HALOGRAPH_CUDA_GRAPHS is 'off'; set it to 0 or 1" in message


WRONG_RESULT = "the bits differ|training has diverged"

# The file, a passage of it, what replaces that, the job, and what must come of it.
MUTATIONS = {
    "a key is stale": (
        "queue.c",
        "if (stretch->executable != NULL &&",
        "if (stretch->executable != NULL && i + 3 > stretch->count &&",
        (GCN, "alone"),
        "the bits differ",
    ),
    "a download overtakes the step": (
        "storage.c",
        "    queue_flush();\n",
        "",
        (GCN, "alone"),
        f"{WRONG_RESULT}|emulated CUDA: a race",
    ),
    "NCCL overtakes its rows": (
        "collectives.c",
        "    queue_flush();\n    CUDA(cudaEventRecord(",
        "    CUDA(cudaEventRecord(",
        (GCN, "nccl"),
        f"{WRONG_RESULT}|emulated CUDA: a race",
    ),
    "a graph outlives its memory": (
        "storage.c",
        DOWNLOAD,
        DOWNLOAD + RENEW_SCRATCH % "pool_return(&storage.device, old)",
        (GCN, "alone"),
        "emulated CUDA: .* that was freed",
    ),
    "a mark in a graph gets no time": (
        "gpu.c",
        "? cudaEventRecordExternal",
        "? cudaEventRecordDefault",
        (GCN, "alone"),
        "emulated CUDA: .* not external",
    ),
}


@pytest.mark.parametrize("fault", MUTATIONS)
def test_a_fault_is_caught(train, gpus, fault):
    name, right, wrong, job, symptom = MUTATIONS[fault]
    gpus.mutate(name, right, wrong)
    plain = train(*job, epochs=4, graphs=False)
    with pytest.raises(AssertionError, match=symptom):
        assert_same(train(*job, epochs=4), plain)
