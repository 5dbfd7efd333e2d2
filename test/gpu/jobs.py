"""Runs test/gpu/calls as jobs, and checks from their logs which executor served them.

Under on-real-gpu, the jobs get this machine's GPUs instead of simulated ones. If there are too
few, the kernels of several ranks take turns on one: slowly, but through the same IPC mappings.
"""

import os
import re
import subprocess
import tempfile
import unittest
from collections import Counter

SIMULATE = os.path.join(os.environ["SOURCE"], "tools/simulate-gpus")
SMALL_FIFOS = {"PLAIT_GPU_SLOT_SIZE": "512", "PLAIT_GPU_CHANNELS": "4"}
KINDS = "allreduce", "reduce", "bcast", "allgather", "reduce_scatter", "alltoall"
DEFAULT_FIFOS = dict.fromkeys(SMALL_FIFOS, "")
SHARED = "is reached through shared host memory: "
PINNED = "is reached through a proxy and pinned memory: "
WARNING = "slower than they could be: "
STAGED = "is staged through the host: "
SIMULATOR = "-x", "GPUSIM_GPUS", "-x", "GPUSIM_TOPOLOGY"
PATIENCE = os.environ.get("TEST_PATIENCE", "240")  # seconds
REAL_GPUS = int(os.environ.get("TEST_REAL_GPUS", 0))


def two_hosts(ranks_each):
    """This machine under two other names, joined by loopback."""
    agent = os.path.join(os.environ["SOURCE"], "test/launcher/local-agent")
    hosts = ["-H", f"near:{ranks_each},far:{ranks_each}", "--launch-agent", agent]
    hosts += ["-x", "PLAIT_NET_INTERFACES=lo"]
    return hosts if REAL_GPUS else [*hosts, *SIMULATOR]


class Job(unittest.TestCase):
    def run_job(
        self,
        ranks,
        *tests,
        gpus=None,
        simulator=(),
        mpirun=(),
        wrapper=(),
        complains=False,
        fails=False,
        **env,
    ):
        """Returns the log. `simulator` has options that only it knows."""
        gpus = gpus or ranks
        command = [
            "mpirun",
            "--timeout",
            PATIENCE,
            *mpirun,
            "-n",
            str(ranks),
            *wrapper,
            "test/gpu/calls",
            *tests,
        ]
        env = os.environ | SMALL_FIFOS | {"PLAIT_DEBUG": "info"} | env
        if not REAL_GPUS:
            command = [SIMULATE, "--gpus", str(gpus), *simulator, *command]
        elif simulator or complains:
            self.skipTest("needs the simulator")
        elif gpus > REAL_GPUS:
            env.setdefault("PLAIT_GPU_KERNELS", "always")
        elif gpus == 1:
            env["CUDA_VISIBLE_DEVICES"] = env.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        job = subprocess.run(
            command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.assertNotIn("--timeout", job.stdout)
        self.assertEqual(job.returncode != 0, fails, job.stdout)
        if not complains:
            self.assertNotIn("gpusim:", job.stdout)
        return job.stdout

    def assert_kernel_ran(self, log, ranks, algorithm=r"\w+", kind="allreduce"):
        lines = re.findall(rf"rank (\d+) .* {kind}: algorithm {algorithm}, executor cuda", log)
        self.assertEqual(len(set(lines)), ranks, log)

    def assert_only_kernel_ran(self, log, ranks, algorithm=r"\w+"):
        self.assert_kernel_ran(log, ranks, algorithm)
        self.assertNotIn(STAGED, log)

    def assert_staged(self, log, *reasons):
        self.assertNotIn("executor cuda", log)
        for reason in reasons:
            self.assertRegex(log, STAGED + reason)

    def assert_warns_once(self, log, text):
        self.assertEqual(log.count(WARNING), 1, log)
        self.assertRegex(log, WARNING + text)

    def count_bytes(self, ranks, *tests, simulator=(), **how):
        """What moves between GPUs and the host, by (from, to, kind of link)."""
        with tempfile.NamedTemporaryFile("r") as traffic:
            self.run_job(ranks, *tests, simulator=[*simulator, "--traffic", traffic.name], **how)
            counts = Counter()
            for source, target, path, count in map(str.split, traffic):
                if source != target:
                    counts[source, target, path] += int(count)
            return counts
