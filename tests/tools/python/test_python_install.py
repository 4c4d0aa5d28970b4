"""The Python package installs outside the checkout, and works beside NumPy and h5py alone."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from conftest import ROOT, is_sanitized

pytestmark = [
    pytest.mark.optimised,
    pytest.mark.skipif(
        is_sanitized(), reason="the Python package is tested on the optimised build"
    ),
]
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
USE = """
import re
from importlib import metadata, resources
import halograph

halograph.from_arrays([[0, 1, 2], [1, 2, 0]], [[1], [2], [3]], [0, 1, 0]).save("graph.h5")
assert resources.files("halograph").joinpath("py.typed").is_file()
print(halograph.__file__, halograph.__version__, metadata.version("halograph"))
needs = [need for need in metadata.requires("halograph") if "extra" not in need]
print(*sorted(re.match("[a-z0-9]+", need)[0] for need in needs))
for function in halograph.read_predictions, halograph.load_model:
    try:
        function("run")
    except ImportError as error:
        print(error)
"""


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, *OFFLINE)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installing(halograph, tmp_path, way):
    clone, site, needs = tmp_path / "clone", tmp_path / "site", tmp_path / "needs"
    left_out = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    shutil.copytree(ROOT / "tools" / "python", clone / "tools" / "python", ignore=left_out)
    if way == "wheel":
        pip("wheel", clone / "tools" / "python", "--wheel-dir", tmp_path)
        (source,) = tmp_path.glob("halograph-*-py3-none-any.whl")
    else:
        git = ("git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.org")
        for words in "init", "add .", "commit --no-gpg-sign -m Package":
            run(*git, *words.split())
        source = f"git+{clone.as_uri()}#subdirectory=tools/python"
    pip("install", source, "--no-compile", "--target", site)
    shutil.rmtree(clone)

    needs.mkdir()
    for module in "numpy", "h5py":
        folder = Path(find_spec(module).origin).parent
        for path in folder, folder.with_suffix(".libs"):
            (needs / path.name).symlink_to(path)
    # With -S, Python sees no other package.
    env = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{needs}"}
    printed = run(sys.executable, "-S", "-c", USE, cwd=tmp_path, env=env)
    version = re.search(r'HALOGRAPH_VERSION "(.*)"', (ROOT / "include/halograph.h").read_text())[1]
    assert printed.splitlines() == [
        f"{site}/halograph/__init__.py {version} {version}",
        "h5py numpy",
        "read_predictions needs pandas: pip install pandas",
        "load_model needs torch_geometric: pip install torch_geometric",
    ]
    halograph("train", "graph.h5", "--epochs", 1, "-o", "run", cwd=tmp_path)
