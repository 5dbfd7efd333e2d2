"""What the scripts in this folder share: running jobs of test/btl/network, and watching them."""

import os
import re
import shlex
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

NETWORK = "test/btl/network"
GREET = f"{NETWORK} greet_everyone"
PATIENCE = 200


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        os.environ["TEST_FOLDER"] = str(self.folder)

    def start(self, command):
        job = subprocess.Popen(
            ["env", *shlex.split(command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job

    def finish(self, job, succeeds=True):
        """Returns the job's standard error."""
        errors = job.communicate(timeout=PATIENCE)[1]
        self.assertEqual(job.returncode == 0, succeeds, errors)
        return errors

    def passes(self, command):
        return self.finish(self.start(command))

    def passes_quietly(self, command):
        self.assertEqual(self.passes(command), "")

    def fails(self, command):
        return self.finish(self.start(command), succeeds=False)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def start_talking(self, launcher, test="talk_until_stopped"):
        """Returns the job, once it is under way, and its process numbers by rank."""
        job = self.start(f"{launcher} --timeout {PATIENCE} -n 2 {NETWORK} {test}")
        return job, self.await_introductions(job)

    def await_introductions(self, job):
        processes = {}
        while len(processes) < 2:
            line = job.stdout.readline()
            self.assertTrue(line, line or job.stderr.read())
            if found := re.match(r"rank (\d+) is process (\d+)", line):
                processes[int(found[1])] = int(found[2])
        return processes

    def stop_talking(self, job):
        (self.folder / "stop").touch()
        return self.finish(job)


def paths(log):
    """From the lines of PLAIT_DEBUG=info: (rank, provider, its device, peer) for each path up."""
    lines = re.findall(r"rank (\d+) \(\S+\): ofi:(\S+) is up from (\S+) .*to rank (\d+) ", log)
    return {(int(rank), provider, device, int(peer)) for rank, provider, device, peer in lines}


def providers(log):
    return {path[1] for path in paths(log)}
