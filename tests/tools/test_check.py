"""The self-test. tests/kernels/test_ops_check.c gives its stages faults to find."""

import re
import signal
import time

import pytest

CPU = ["check", "--device", "cpu"]
MODELS = "gcn cachedgcn sage gat gatv2 gin maxima thinned edges sparse rgcn sampled".split()
ROUNDED_MODELS = [model for model in MODELS if model not in ("gin", "maxima")]
QUICK_MODELS = ("gcn", "gat", "sparse")


def trainings(precision, models=MODELS):
    return [f"training {model} {precision}" for model in models]


def groups(stdout, verdict="ok"):
    """Their names fill 24 columns."""
    return [name.strip() for name in re.findall(rf"^{verdict:7} (.{{24}}) ", stdout, re.MULTILINE)]


def test_every_group_passes_and_nothing_is_left(halograph, tmp_path):
    done = halograph(*CPU, "--quick", env={"TMPDIR": tmp_path}, cwd=tmp_path)
    typed = ["map", "norm", "linear", "spmm", "attention", "gatv2", "score", "update"]
    expected = [f"{name} {precision}" for precision in ("fp32", "bf16", "fp16") for name in typed]
    expected += ["partition", "all-reduce", "all-gather", *trainings("fp32")]
    expected += trainings("bf16", QUICK_MODELS) + trainings("fp16", QUICK_MODELS)
    assert groups(done.stdout) == expected
    assert done.stdout.splitlines()[len(expected)].startswith(f"all {len(expected)} groups passed")
    assert len(done.stderr.splitlines()) == 1 and not list(tmp_path.iterdir())


def test_three_ranks_exchange_and_train_and_speak_once(halograph):
    done = halograph(*CPU, "--only", "transport,training", "--precision", "fp32,bf16", ranks=3)
    transport = ["exchange", "all-reduce", "all-gather"]
    assert groups(done.stdout) == transport + trainings("fp32") + trainings("bf16", ROUNDED_MODELS)
    falls = re.findall(r"10 epochs, loss (\S+) to (\S+),", done.stdout)
    assert len(falls) == len(MODELS)
    for first, last in falls:
        assert float(last) < 0.9 * float(first)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_failed_group_fails_the_command_and_spares_the_others(halograph, tmp_path, ranks):
    launcher = ["env", f"TMPDIR={tmp_path}/absent"]  # for the ranks alone
    how = {"ranks": 2, "launcher": launcher} if ranks else {"env": {"TMPDIR": tmp_path / "absent"}}
    done = halograph(*CPU, "--quick", "--only", "update,training", status=1, **how)
    assert groups(done.stdout) == ["update fp32", "update bf16", "update fp16"]
    assert groups(done.stdout, "FAILED") == ["training fp32", "training bf16", "training fp16"]
    assert "set TMPDIR" in done.stdout and "3 of 6 groups FAILED" in done.stdout


def test_sigterm_leaves_nothing(halograph, tmp_path):
    with halograph.start(*CPU, "--only", "training", env={"TMPDIR": tmp_path}) as process:
        while process.poll() is None and not list(tmp_path.iterdir()):
            time.sleep(0.001)
        process.terminate()
    assert process.returncode in (-signal.SIGTERM, 0) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--precision", "tf32"], "tf32 is for a GPU"),
        (["--spmm", "coo"], "--spmm is for a GPU"),
        (["--only", "trainig"], "training"),
    ],
)
def test_what_would_check_nothing_is_refused(halograph, words, expected):
    assert expected in halograph.error(*CPU, *words)


def test_a_precision_without_effect_gets_a_notice(halograph):
    done = halograph(*CPU, "--only", "partition", "--precision", "bf16")
    assert groups(done.stdout) == ["partition"] and "--precision has no effect" in done.stderr


def test_a_precision_that_no_chosen_part_has_is_refused(halograph, gpus):
    words = ["check", "--device", "cuda", "--only", "update", "--precision", "tf32"]
    assert "no part that --only names" in halograph.error(*words, **gpus())


def test_an_old_gpu_trains_in_what_it_has(halograph, gpus):
    words = ["check", "--quick", "--only", "training"]
    stdout = halograph(*words, **gpus(capability=75)).stdout
    assert groups(stdout) == trainings("fp32") + trainings("fp16", QUICK_MODELS)
    assert groups(stdout, "skipped") == ["bf16", "tf32"] and "tf32 needs 8.0" in stdout
    assert len(re.findall(r"training gcn .* 4 epochs, 2 from CUDA graphs", stdout)) == 2


def test_a_wrong_update_exceeds_the_bound_of_tf32(halograph, gpus):
    table = "static const Backend BACKEND = {"
    planted = """static void longer(const AdamStep *step) {
        AdamStep wrong = *step;
        wrong.step *= 1.1F;
        cuda_adam(&wrong);
    }
    #define cuda_adam longer
    """
    gpus.mutate("table.c", table, planted + table)
    words = ["check", "--quick", "--only", "training", "--precision", "tf32"]
    stdout = halograph(*words, status=1, **gpus()).stdout
    assert groups(stdout, "FAILED") == trainings("tf32", QUICK_MODELS)


def test_a_gpu_that_fails_the_probe_is_checked_all_the_same(halograph, gpus):
    words = ["check", "--quick", "--only", "probe,update"]
    stdout = halograph(*words, status=1, **gpus(probe=True, kernel_skip=1, capability=75)).stdout
    assert groups(stdout, "FAILED") == ["probe fp32", "update fp32", "probe fp16", "update fp16"]
    assert groups(stdout, "skipped") == ["bf16", "tf32"]


def test_the_probe_runs_on_a_cpu_where_it_is_named(halograph):
    stdout = halograph(*CPU, "--only", "probe", "--precision", "bf16").stdout
    assert groups(stdout) == ["probe bf16"] and int(re.search(r"(\d+) cases", stdout)[1]) > 300


def test_an_old_gpu_is_checked_in_what_it_has_and_through_nccl_to_itself(halograph, gpus):
    words = ["check", "--device", "cuda", "--quick", "--only", "score,transport"]
    stdout = halograph(*words, **gpus(capability=75)).stdout
    assert groups(stdout, "skipped") == ["bf16", "tf32"]
    assert groups(stdout) == ["score fp32", "score fp16", "exchange", "all-reduce", "all-gather"]
    assert stdout.count("NCCL, one rank") == 3
    assert "bf16 needs 8.0" in halograph.error(*words, "--precision=bf16", **gpus(capability=75))


@pytest.mark.parametrize("wait", ["nccl.stream, nccl.computed", "gpu.stream, nccl.arrived"])
def test_a_missing_wait_in_the_transport_fails_the_check(halograph, gpus, wait):
    gpus.mutate("collectives.c", f"CUDA(cudaStreamWaitEvent({wait}, 0));", "")
    done = halograph("check", "--quick", "--only", "transport", status=98, **gpus())
    assert "emulated CUDA: a race" in done.stderr and not done.stdout
