#!/usr/bin/env python3
"""Ranks die in collectives on device memory, and the survivors' next ones run in kernels again.
TEST_STORMS=N runs N jobs on each path whose ranks die at random moments."""

import os
import unittest

from jobs import PINNED, STAGED, Job, two_hosts

SEED = int(os.environ.get("TEST_SEED", 1))
STORMS = int(os.environ.get("TEST_STORMS", 0))
IN_KERNELS = "one_dies_in_a_blocking_kernel", "one_dies_in_a_stream"


class Losses(Job):
    def lose(self, ranks, *scenes, mpirun=(), **how):
        log = self.run_job(ranks, *scenes, mpirun=["--with-ft", *mpirun], **how)
        left = ranks - sum("dies" in scene for scene in scenes)
        self.assertIn(f"has finished with {left} of its {ranks} ranks", log)
        return log

    def test_peer_to_peer(self):
        log = self.lose(
            4, "a_revocation_leaves_some_links_stale", *IN_KERNELS, "one_dies_in_long_messages"
        )
        self.assert_only_kernel_ran(log, 4)
        self.assertIn("go by IPC", log)

    def test_behind_proxies(self):
        log = self.lose(3, *IN_KERNELS, mpirun=two_hosts(2))
        self.assertIn(PINNED, log)
        self.assert_only_kernel_ran(log, 3)

    def test_at_any_moment(self):
        paths = {}, {"gpus": 1}, {"mpirun": two_hosts(2)}, {"simulator": ["--no-peer-access"]}
        for how in paths if STORMS else paths[-1:]:
            for seed in range(SEED, SEED + (STORMS or 1)):
                with self.subTest(seed=seed, **how):
                    ranks = 4 if STORMS else 3
                    scenes = ["one_dies_at_any_moment"] * (ranks - 1)
                    log = self.lose(ranks, *scenes, complains=True, TEST_SEED=str(seed), **how)
                    self.assertNotIn(STAGED + "an earlier kernel failed", log)


if __name__ == "__main__":
    unittest.main(verbosity=2)
