#!/usr/bin/env python3
"""Ranks die in collectives on device memory, and the survivors' next ones run in kernels again.
TEST_STORMS=N runs N jobs on each path whose ranks die at random moments."""

import os
import unittest

from jobs import PINNED, SHARED, STAGED, Job, two_hosts

SEED = int(os.environ.get("TEST_SEED", 1))
STORMS = int(os.environ.get("TEST_STORMS", 1))
IN_KERNELS = "one_dies_in_a_blocking_kernel", "one_dies_in_a_stream"


class Losses(Job):
    def lose(self, ranks, *scenes, mpirun=(), **how):
        log = self.run_job(ranks, *scenes, mpirun=["--with-ft", *mpirun], **how)
        self.assertIn(f"has finished with {ranks - len(scenes)} of its {ranks} ranks", log)
        return log

    def test_peer_to_peer(self):
        log = self.lose(4, *IN_KERNELS)
        self.assert_only_kernel_ran(log, 4)

    def test_behind_proxies(self):
        log = self.lose(4, *reversed(IN_KERNELS), mpirun=two_hosts(2))
        self.assertIn(PINNED, log)
        self.assert_only_kernel_ran(log, 4)

    def test_through_shared_host_memory(self):
        log = self.lose(3, IN_KERNELS[0], simulator=["--no-peer-access"])
        self.assertIn(SHARED, log)
        self.assert_only_kernel_ran(log, 3)

    def test_at_any_moment(self):
        paths = {}, {"gpus": 1}, {"mpirun": two_hosts(2)}, {"simulator": ["--no-peer-access"]}
        for how in paths if STORMS > 1 else paths[:2]:
            for seed in range(SEED, SEED + STORMS):
                with self.subTest(seed=seed, **how):
                    scenes = ["one_dies_at_any_moment"] * 3
                    log = self.lose(4, *scenes, complains=True, TEST_SEED=str(seed), **how)
                    self.assertNotIn(STAGED + "an earlier kernel failed", log)


if __name__ == "__main__":
    unittest.main(verbosity=2)
