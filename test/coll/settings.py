#!/usr/bin/env python3
"""PLAIT_COLL_ALGORITHM is obeyed or refused, and PLAIT_DEBUG=info tells what ran."""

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


if __name__ == "__main__":
    unittest.main()
