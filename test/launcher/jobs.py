"""What the launcher's tests share. They drive the mpirun that is first on PATH."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
RANK = str(Path(os.environ["PLAIT_BUILD"]) / "test/launcher/rank")
ALLREDUCE = str(Path(os.environ["PLAIT_BUILD"]) / "test/launcher/allreduce")
AGENT = str(HERE / "local-agent")
HOST = socket.gethostname()
DEADLINE = 60  # only ever reached by a test that fails
SCHEDULER_VARIABLES = ("OMPI_", "PRTE_", "HYDRA_", "I_MPI_", "MPIEXEC_")


def processes():
    """Yield (pid, name, state, environment) of every live process that we may look at."""
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            name, _, rest = (folder / "stat").read_text().partition("(")[2].rpartition(") ")
            if rest[0] != "Z":
                yield int(folder.name), name, rest[0], (folder / "environ").read_bytes()
        except OSError:
            continue


class JobTest(unittest.TestCase):
    """Runs jobs on this host, and checks after each test that nothing of them is left."""

    where = []
    hosts = [HOST]
    in_slurm = False

    def setUp(self):
        # Not in TMPDIR, which the hosts of a testbed do not share.
        self.scratch = Path(tempfile.mkdtemp(prefix="launcher-test.", dir="/tmp")).resolve()
        self.addCleanup(shutil.rmtree, self.scratch)
        self.temporary = self.scratch / "tmp"
        self.temporary.mkdir()
        foreign = SCHEDULER_VARIABLES + ("SLURM",) * (not self.in_slurm)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.env |= {"TMPDIR": str(self.temporary), "LC_ALL": "C"}
        self.addCleanup(self.check_nothing_left)

    def check_nothing_left(self):
        survivors = self.job_processes()
        for pid in survivors:
            os.kill(pid, signal.SIGKILL)
        self.assertEqual(survivors, {})
        self.assertEqual(list(self.temporary.iterdir()), [])

    def job_processes(self):
        """{pid: (name, state)} of what this test started, known by the TMPDIR that it has."""
        mark = f"TMPDIR={self.temporary}\0".encode()
        return {pid: (name, state) for pid, name, state, env in processes() if mark in env}

    def named(self, wanted):
        return sorted(pid for pid, (name, _) in self.job_processes().items() if name == wanted)

    def parent_of(self, pid):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])

    def start(self, *words, env=None, launcher=None, **how):
        how = {"stdin": subprocess.DEVNULL, "cwd": self.scratch, "text": True} | how
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
        launcher = ["mpirun", *self.where] if launcher is None else launcher
        job = subprocess.Popen([*launcher, *map(str, words)], env=self.env | (env or {}), **how)
        self.addCleanup(job.__exit__, None, None, None)
        self.addCleanup(job.kill)
        return job

    def finish(self, job, status=0, input=None):
        """Return the job's output and errors, having checked its exit status."""
        output, errors = job.communicate(input, timeout=DEADLINE)
        self.assertEqual(job.returncode, status, errors and errors[-1000:])
        return output, errors

    def lines(self, *words, **how):
        """The sorted output of a job that succeeds in silence."""
        output, errors = self.finish(self.start(*words, **how))
        self.assertEqual(errors, "")
        return sorted(output.splitlines())

    def failure(self, status, *words, **how):
        """The one message of a job that fails."""
        errors = self.finish(self.start(*words, **how), status)[1]
        self.assertEqual(errors.count("plait: "), 1, errors)
        return errors

    def descriptions(self, *words, **how):
        return sorted(map(json.loads, self.lines(*words, **how)), key=lambda rank: rank["rank"])

    def host_of(self, rank, size):
        return self.hosts[rank * len(self.hosts) // size if size > len(self.hosts) else rank]

    def script(self, name, text):
        path = self.scratch / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def wait_until(self, condition, seconds=DEADLINE):
        deadline = time.monotonic() + seconds
        while not condition():
            self.assertLess(time.monotonic(), deadline, self.job_processes())
            time.sleep(0.01)

    def wait_until_gone(self, seconds=DEADLINE):
        self.wait_until(lambda: not self.job_processes(), seconds)


class Remote:
    """Mixed into a JobTest, moves its ranks to two other hosts, one reached through the other.
    PLAIT_TEST_HOSTS names two real ones; otherwise both are this machine under other names."""

    real = os.environ.get("PLAIT_TEST_HOSTS")
    hosts = (real or "near,far").split(",")
    where = [
        "--host",
        ",".join(hosts),
        "--fanout",
        "1",
        *([] if real else ["--launch-agent", AGENT]),
    ]
    in_slurm = bool(real)
