#!/usr/bin/env python3
"""PLAIT_COLL_ALGORITHM is obeyed or refused, and PLAIT_DEBUG=info tells what ran.
PLAIT_CHECK lists leaks."""

import re
import subprocess
import unittest


def run(algorithm):
    command = ["mpirun", "-n", "2", "-x", "PLAIT_DEBUG=info"]
    command += ["-x", f"PLAIT_COLL_ALGORITHM={algorithm}"]
    command += ["test/coll/executor", "one_call_of_each_form"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Settings(unittest.TestCase):
    def allreduces(self, algorithm):
        job = run(algorithm)
        self.assertEqual(job.returncode, 0, job.stderr)
        return re.findall(r"rank 1 .*: allreduce: algorithm (.*), executor (.*)", job.stderr)

    def test_blocking_calls_go_direct_and_each_choice_is_named_once(self):
        for algorithm in ["", "direct"]:
            self.assertEqual(
                self.allreduces(algorithm), [("direct", "shared memory"), ("doubling", "host")]
            )

    def test_a_forced_algorithm_serves_every_form(self):
        self.assertEqual(self.allreduces("ring"), [("ring", "host")])

    def test_an_algorithm_for_other_kinds_changes_nothing(self):
        self.assertEqual(self.allreduces("linear"), self.allreduces(""))

    def test_an_unknown_name_is_refused_with_the_known_ones(self):
        job = run("butterfly")
        self.assertNotEqual(job.returncode, 0)
        (line,) = (line for line in job.stderr.splitlines() if '"butterfly"' in line)
        for name in ["ring", "tree", "double_tree", "bruck", "two_level", "direct"]:
            self.assertEqual(re.findall(r"\w+", line).count(name), 1, line)


class Leaks(unittest.TestCase):
    def leaks(self, test, check=1):
        command = f"mpirun -n 2 -x PLAIT_CHECK={check} test/coll/leaky {test}".split()
        job = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(job.returncode, 0, job.stderr)
        text = job.stderr.replace(" on MPI_COMM_WORLD", "")
        return sorted(re.sub(r"plait: rank (\d) .*: leak", r"\1", text).splitlines())

    def test_each_is_named_with_its_call(self):
        expected = [
            "0: MPI_Irecv from 1 with tag 2 left a request that is unfinished",
            "0: MPI_Isend to 1 with tag 1 left a request that was never waited for or freed, "
            "3 times",
            "1: MPI_Mprobe from 0 with tag 3 left a message that was matched but not received",
            "1: MPI_Send_init to 0 with tag 6 left a persistent request that was never freed",
            "1: a message from 0 with tag 4, of 4 bytes, was never received",
            "1: a message from 0 with tag 5, of 400000 bytes, was never received",
        ]
        self.assertEqual(self.leaks("one_of_each"), expected)

    def test_long_lists_are_cut(self):
        lines = self.leaks("many")
        self.assertEqual(len(lines), 22)
        self.assertIn("0: 15 more requests or matched messages", lines)
        self.assertIn("1: 15 more messages were never received", lines)

    def test_nothing_is_listed_without_a_leak_or_without_the_check(self):
        self.assertEqual(self.leaks("none") + self.leaks("one_of_each", check=0), [])


if __name__ == "__main__":
    unittest.main()
