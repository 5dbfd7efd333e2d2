#!/usr/bin/env python3
"""Settings that are wrong, or that differ among ranks, end the job with one clear message."""

import subprocess
import unittest

PROGRAM = "test/pml/host a_resting_ring_is_heard_again"


def run(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=120)


class Settings(unittest.TestCase):
    def assert_refused(self, command, text):
        job = run(command)
        self.assertNotEqual(job.returncode, 0)
        self.assertEqual(job.stderr.count(text), 1, job.stderr)

    def test_unknown_transport(self):
        self.assert_refused(f"mpirun -n 3 --btl vader {PROGRAM}", "no transport named 'vader'")

    def test_malformed_value(self):
        self.assert_refused(
            f"mpirun -n 3 -x PLAIT_UNEXPECTED_LIMIT=lots {PROGRAM}",
            "PLAIT_UNEXPECTED_LIMIT=lots is not valid",
        )

    def test_ranks_differ(self):
        self.assert_refused(
            f"mpirun -n 1 {PROGRAM} : -n 2 env PLAIT_REPRODUCIBLE=1 {PROGRAM}",
            "has PLAIT_REPRODUCIBLE=1, but rank 0 has PLAIT_REPRODUCIBLE=0",
        )

    def test_no_transport_is_left(self):
        self.assert_refused(f"mpirun -n 2 --btl self {PROGRAM}", "no transport reaches rank")

    def test_file_size_limit(self):
        self.assert_refused(f"ulimit -f 10000; mpirun -n 2 {PROGRAM}", "Raise `ulimit -f`")

    def test_info_names_each_transport_in_use(self):
        for name in "shm", "ofi:tcp", "ofi:shm":
            with self.subTest(name):
                option = "" if name == "shm" else f"--btl {name}"
                job = run(f"PLAIT_DEBUG=info mpirun -n 2 {option} {PROGRAM}")
                self.assertEqual(job.returncode, 0, job.stderr)
                for rank in 0, 1:
                    line = rf"rank {rank} .*: rank {1 - rank} .* is reached by {name}\n"
                    self.assertRegex(job.stderr, line)


if __name__ == "__main__":
    unittest.main()
