"""Runs the package's tests beside PyG and beside DGL, which it installs as the benchmark does."""

import argparse
import subprocess
import sys
from pathlib import Path

from commands import run
from install import install_peer

MODULES = {"pyg": "torch_geometric", "dgl": "dgl"}
# DGL needs NumPy 1, so pip must keep what is there.
TEST_PACKAGES = {"pyg": ["pyarrow"], "dgl": ["numpy<2", "pyarrow<18"]}
COMMON_PACKAGES = ["pytest", "h5py", "pandas", "scipy", "setuptools", "wheel"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the peers are installed")
    for peer in MODULES:
        parser.add_argument(f"--{peer}-python", help="a Python that has it, and the tests' needs")
    arguments = parser.parse_args()
    tests = sorted(Path("tests/tools/python").glob("test_python*.py"))
    failed = False
    for peer, module in MODULES.items():
        python = getattr(arguments, f"{peer}_python")
        if python is None:
            python = install_peer(peer, arguments.folder.resolve())
            run(python, "-m", "pip", "install", *COMMON_PACKAGES, *TEST_PACKAGES[peer])
        run(python, "-c", f"import {module}, pandas, pyarrow")  # or their tests would only skip
        failed |= subprocess.run([python, "-m", "pytest", "-q", *tests]).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
