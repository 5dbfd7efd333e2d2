#!/usr/bin/env python3
"""usage: matrix.py [--all] [hosts]

Every collective, by every algorithm and protocol that it has, on each number of simulated GPUs from
2 to 8. With --all, on each topology; otherwise the pairs of algorithm and protocol take the
topologies in turn. With `hosts`, inside test/testbeds/hosts: on two hosts of 4 GPUs with 2 rails.
"""

import itertools
import re
import sys
import unittest

from jobs import Job
from network import Rails

ALGORITHMS = {
    "ring": ("allreduce", "reduce", "bcast", "allgather", "reduce_scatter", "alltoall"),
    "tree": ("allreduce", "reduce", "bcast"),
    "double_tree": ("allreduce", "reduce", "bcast"),
    "one_shot": ("allreduce", "allgather", "alltoall"),
    "two_shot": ("allreduce",),
    "hierarchical": ("allreduce",),
    "linear": ("reduce",),
    "pairwise": ("reduce_scatter", "alltoall"),
}
PAIRS = list(itertools.product(ALGORITHMS, ("flagged", "bulk")))
TOPOLOGIES = "nvswitch", "mesh", "pcie"
ALL = "--all" in sys.argv


def check(job, algorithm, protocol, **how):
    """A collective that lacks the algorithm takes the model's choice."""
    with job.subTest(algorithm=algorithm, protocol=protocol, **how):
        log = job.run_job(
            8,
            "every_collective_on_every_size",
            PLAIT_COLL_ALGORITHM=algorithm,
            PLAIT_GPU_PROTOCOL=protocol,
            **how,
        )
        ran = re.findall(r"rank 0 .* (\w+): algorithm (\w+), executor (cuda.*|host \(staged)", log)
        for kind in ALGORITHMS[algorithm]:
            found = {(name, executor) for each, name, executor in ran if each == kind}
            job.assertEqual(found, {(algorithm, f"cuda ({protocol})")}, log)


class OneHost(Job):
    def test_every_algorithm_and_protocol(self):
        for turn, pair in enumerate(PAIRS):
            for topology in TOPOLOGIES if ALL else [TOPOLOGIES[turn % 3]]:
                check(self, *pair, simulator=["--topology", topology])


class TwoHosts(Rails):
    def test_every_algorithm_and_protocol(self):
        for turn, pair in enumerate(PAIRS):
            if ALL or turn % 4 in (0, 3):
                check(self, *pair, gpus=4, mpirun=self.launch(4))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "TwoHosts" if "hosts" in sys.argv else "OneHost"], verbosity=2)
