"""A real Slurm of two nodes on this machine, in namespaces and a folder of its own."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest

PROGRAMS = ("slurmctld", "slurmd", "srun", "sbatch", "unshare", "nsenter", "ip")
SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
# A requeued job is held back for this long.
AuthInfo=cred_expire=5
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
TmpFS={folder}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
CommunicationParameters=NoInAddrAny
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=a,b Default=YES State=UP
"""
# The first process of a PID namespace takes all others with it. Name look-ups need an address
# beside the loopback one.
BOOT = """\
hostname localhost && ip link set lo up && ip address add 10.0.0.1/32 dev lo || exit
slurmctld -D & slurmd -D -N a & slurmd -D -N b & wait
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Slurm:
    """Calling it runs a command on the head node."""

    def __init__(self, keeper, environment):
        self.environment = environment
        spaces = f"/proc/{keeper.pid}/ns"
        kinds = {"net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{kind}={spaces}/{name}" for kind, name in kinds.items())]

    def start(self, *words, env=None):
        return subprocess.Popen(
            [*self.enter, *map(str, words)],
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *words, **how):
        process = self.start(*words, **how)
        stdout, stderr = process.communicate(timeout=120)
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


@contextlib.contextmanager
def cluster(folder, environment):
    missing = [name for name in PROGRAMS if not shutil.which(name)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}: `bash tools/setup/deps.sh install slurm`")
    unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0 or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs root, to make namespaces")
    (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
    for name in ("state", "a", "b"):
        (folder / name).mkdir()
    environment = {
        name: value
        for name, value in environment.items()
        if not name.startswith(("SLURM", "OMP_NUM"))
    }
    environment |= {"SLURM_CONF": str(folder / "slurm.conf")}
    with (folder / "boot.log").open("w") as log:
        keeper = subprocess.Popen(
            [*unshare, "sh", "-c", BOOT], env=environment, stdout=log, stderr=log
        )
    try:
        wait_for((folder / "slurmctld.pid").exists)
        slurm = Slurm(keeper, environment)
        wait_for(lambda: slurm("sinfo", "-Nho", "%t").stdout.split() == ["idle", "idle"])
        yield slurm
    finally:
        keeper.kill()
        keeper.wait()
