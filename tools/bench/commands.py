"""Running other programs."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping

TUNED_ALLOCATOR = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "16000000000",
}
OUT_OF_MEMORY = ("MemoryError", "bad_alloc", "allocate memory", "not enough memory")


class BenchError(Exception):
    pass


class CommandError(BenchError):
    def __init__(self, done: subprocess.CompletedProcess[str]) -> None:
        status, stderr = done.returncode, done.stderr.rstrip()
        ending = f"signal {-status}" if status < 0 else f"status {status}"
        super().__init__(f"{shlex.join(done.args)} ended with {ending}\n{stderr}")
        if any(words in stderr for words in OUT_OF_MEMORY):
            self.brief = "out of memory"
        elif status == -signal.SIGKILL:
            self.brief = "killed, probably for lack of memory"
        else:
            self.brief = ": ".join([f"failed with {ending}", *stderr.splitlines()[-1:]])


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*words: object, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Inherited settings that would favour one side are dropped."""
    command = [str(word) for word in words]
    dropped = {*TUNED_ALLOCATOR, "OPENBLAS_CORETYPE"}
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    try:
        done = subprocess.run(
            command,
            env={**inherited, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise CommandError(done)
    return done
