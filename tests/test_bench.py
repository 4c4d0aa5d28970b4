"""The benchmark's driver, with a script in the place of a peer's interpreter."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parent.parent / "tools" / "bench" / "bench.py"

# Like a real peer, it is faster and larger with the tuned allocator.
PEER = """#!/bin/sh
test -s "$3" || exit 9
echo "$@" >> "$0.calls"
if [ -n "$THP_MEM_ALLOC_ENABLE" ]; then seconds=2 memory=900; else seconds=3 memory=500; fi
echo '{"version": "1", "epoch_seconds": '$seconds', "peak_rss_mb": '$memory'}'
"""


def bench(halograph, folder, peer_script):
    peer = folder / "python"
    peer.write_text(peer_script)
    peer.chmod(0o755)
    options = "--workloads arxiv-gcn --peers dgl --scale 0.005 --rounds 2 --epochs 2 --threads 1"
    paths = ["--halograph", halograph.path, "--dgl-python", peer, "--json", folder / "out.json"]
    return subprocess.run(
        [sys.executable, BENCH, *options.split(), *paths],
        env=halograph.environment | {"THP_MEM_ALLOC_ENABLE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )


def test_speed_is_held_against_the_tuned_peer_and_memory_against_the_untuned(halograph, tmp_path):
    process = bench(halograph, tmp_path, PEER)
    assert process.returncode == 0, process.stderr
    (result,) = json.loads((tmp_path / "out.json").read_text())["workloads"]
    own, peer = result["halograph"], result["peers"]["dgl"]
    assert len(own["round_seconds"]) == 2 and peer["round_seconds"] == [2, 2]
    assert peer["speedup"] == pytest.approx(2 / own["epoch_seconds"])
    assert peer["memory_share"] == pytest.approx(own["peak_rss_mb"] / 500)
    assert f"{peer['speedup']:.2f}" in process.stdout
    for call in (tmp_path / "python.calls").read_text().splitlines():
        assert call.endswith("--layers=3 --hidden=256 --dropout=0.5 --epochs=2 --threads=1")


def test_a_failing_peer_is_reported_and_gives_no_figure(halograph, tmp_path):
    process = bench(halograph, tmp_path, "#!/bin/sh\necho no such module >&2\nexit 3\n")
    assert process.returncode == 1 and process.stdout == ""
    assert "status 3\nno such module" in process.stderr
    assert not (tmp_path / "out.json").exists()
