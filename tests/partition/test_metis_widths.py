"""A METIS whose indices are not as wide as its header says. See metis_widths.c."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from partition_sets import contents, random_graph, save

CHECK = ["check", "--device", "cpu", "--only", "partition"]


@pytest.fixture
def metis(halograph, tmp_path):
    """The environment in which a stand-in with these definitions is loaded."""

    def build(*definitions):
        library = tmp_path / "metis.so"
        compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CPPFLAGS', '')}")
        flags = ["-std=c11", "-D_GNU_SOURCE", "-shared", "-fPIC", *definitions]
        source = Path(__file__).with_name("metis_widths.c")
        subprocess.run([*compiler, *flags, source, "-o", library, "-ldl"], check=True)
        order = halograph.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        return {"LD_PRELOAD": library, "ASAN_OPTIONS": order}

    return build


@pytest.fixture
def partition(tmp_path):
    return ["partition", save(tmp_path / "graph.npz", random_graph(0, 400, 3000)), "--parts", 3]


@pytest.mark.parametrize("bits", [32, 64])
def test_either_width_gives_the_same_parts(halograph, tmp_path, metis, partition, bits):
    env = metis(f"-DWIDE=int{bits}_t")
    for method in ("metis", "shrink"):
        usual, other = tmp_path / f"usual-{method}", tmp_path / f"other-{method}"
        halograph(*partition, "--method", method, "-o", usual)
        halograph(*partition, "--method", method, "-o", other, env=env)
        assert contents(other) == contents(usual)
    assert f"METIS with {bits}-bit indices" in halograph(*CHECK, env=env).stdout


@pytest.mark.parametrize(
    ("definition", "expected"),
    [("-DWIDE=int16_t", "16-bit indices, not 32 or 64"), ("-DWRONG_PART=7", "the part 7")],
)
def test_a_library_that_cannot_serve_is_named(
    halograph, tmp_path, metis, partition, definition, expected
):
    env = metis(definition)
    assert expected in halograph.error(*partition, "-o", tmp_path / "parts", env=env, status=1)
    assert not (tmp_path / "parts").exists()
    stdout = halograph(*CHECK, env=env, status=1).stdout
    assert "FAILED  partition" in stdout and expected in stdout
    halograph(*partition[:-1], 1, "-o", tmp_path / "parts", env=env)  # one part needs no METIS


def test_check_notices_a_library_that_splits_nothing(halograph, metis):
    stdout = halograph(*CHECK, env=metis("-DWRONG_PART=0"), status=1).stdout
    assert "does not separate two cliques" in stdout
