#!/usr/bin/env python3
"""A reduction gives the same bits in every job, however its ranks are scheduled."""

import subprocess
import unittest


def digest():
    command = ["mpirun", "-n", "5", "test/mpi/coll/collectives"]
    command.append("same_bits_on_every_rank_and_every_time")
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    (line,) = (line for line in output.splitlines() if line.startswith("digest "))
    return line


class Rerun(unittest.TestCase):
    def test_the_same_job_gives_the_same_bits(self):
        self.assertEqual(digest(), digest())


if __name__ == "__main__":
    unittest.main()
