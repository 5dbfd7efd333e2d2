#!/usr/bin/env python3
"""Blocking collectives on device memory: which run in the kernel, and by which paths."""

import os
import re
import subprocess
import unittest

from jobs import DEFAULT_FIFOS, KINDS, PINNED, REAL_GPUS, SHARED, STAGED, WARNING, Job, two_hosts

LARGE_ALLREDUCE_BYTES = 4 * (3 << 15)
OWN_DEVICE = ["-x", "TEST_SEES_ONE_GPU=1"]


class Algorithms(Job):
    def check(self, algorithm, **protocols):
        for protocol, rank_counts in protocols.items():
            for ranks in rank_counts:
                with self.subTest(ranks=ranks, protocol=protocol):
                    log = self.run_job(
                        ranks, PLAIT_COLL_ALGORITHM=algorithm, PLAIT_GPU_PROTOCOL=protocol
                    )
                    self.assert_only_kernel_ran(log, ranks, algorithm)
                    self.assertEqual(set(re.findall(r"cuda \((\w+)", log)), {protocol})

    def test_ring(self):
        self.check("ring", bulk=[2, 8], flagged=[3])

    def test_tree(self):
        self.check("tree", bulk=[3, 8], flagged=[2])

    def test_all_pairs(self):
        self.check("one_shot", flagged=[3])
        self.check("two_shot", bulk=[4])

    def test_every_type_and_operator(self):
        log = self.run_job(3, "every_type_and_operator", "rounding_is_that_of_the_host")
        self.assert_only_kernel_ran(log, 3)

    def test_the_size_chooses_with_default_settings(self):
        tests = "counts_that_leave_chunks_short_or_empty", "a_vector_for_every_block"
        log = self.run_job(2, *tests, **DEFAULT_FIFOS)
        self.assert_only_kernel_ran(log, 2)
        self.assertEqual(set(re.findall(r"cuda \((\w+)", log)), {"flagged", "bulk"}, log)

    def test_reproducible_reductions(self):
        log = self.run_job(5, "reductions_give_the_bits_of_the_host", PLAIT_REPRODUCIBLE="1")
        self.assertNotIn(STAGED, log)
        for kind in "allreduce", "reduce", "reduce_scatter":
            self.assert_kernel_ran(log, 5, kind=kind)


class Paths(Job):
    def check(self, ranks, **how):
        """Every collective runs in the kernel. Returns the log."""
        log = self.run_job(ranks, "every_collective", **how)
        self.assertNotIn(STAGED, log)
        for kind in KINDS:
            self.assert_kernel_ran(log, ranks, kind=kind)
        return log

    def test_peer_to_peer(self):
        log = self.check(3)
        self.assertNotIn("is reached through", log)
        self.assertNotIn(WARNING, log)

    @unittest.skipIf(0 < REAL_GPUS < 3, "ranks on one GPU need no peer access")
    def test_peer_access_is_ruled_out(self):
        log = self.check(3, PLAIT_P2P_LEVEL="none")
        self.assertIn(SHARED + "PLAIT_P2P_LEVEL rules out", log)
        self.assertNotIn("peer to peer", log)
        self.assertNotIn(WARNING, log)

    def test_pcie_has_near_and_far_pairs(self):
        log = self.check(4, simulator=["--topology", "pcie"], PLAIT_GPU_PROTOCOL="flagged")
        self.assertRegex(log, "rank 0 .*GPU of rank 1 is reached peer to peer")
        self.assertRegex(log, f"rank 0 .*GPU of rank 3 {SHARED}.*PHB")
        self.assertNotIn(WARNING, log)

    def test_a_mesh_has_several_rings(self):
        self.check(8, simulator=["--topology", "mesh"], PLAIT_COLL_ALGORITHM="ring")

    def test_blocked_ipc(self):
        log = self.check(3, simulator=["--no-ipc"])
        self.assert_warns_once(
            log, "the NVLink from rank . to rank . goes unused: cuIpcOpenMemHandle gave"
        )

    def test_without_shared_memory_a_proxy_serves_within_a_host(self):
        log = self.check(3, simulator=["--no-peer-access"], mpirun=["--btl", "ofi:tcp"])
        self.assertEqual(log.count(PINNED + "cuIpcOpenMemHandle gave"), 6, log)

    def test_mig_slices(self):
        log = self.check(2, simulator=["--mig"], mpirun=OWN_DEVICE)
        self.assertIn(SHARED, log)
        self.assertNotIn(WARNING, log)

    def test_each_rank_sees_only_its_own_gpu(self):
        log = self.check(3, simulator=["--topology", "mesh"], mpirun=OWN_DEVICE)
        self.assertEqual(log.count("is reached peer to peer"), 6, log)

    def test_a_link_that_is_down(self):
        log = self.run_job(3, "a_long_vector", simulator=["--link-down", "1:3"])
        self.assert_warns_once(log, "1 of the NVLinks")

    def test_no_room_on_the_device(self):
        log = self.run_job(2, "a_long_vector", simulator=["--memory", "1"])
        self.assert_only_kernel_ran(log, 2)
        self.assertIn(SHARED + "cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY", log)

    def test_two_hosts(self):
        log = self.check(4, mpirun=two_hosts(2))
        self.assertIn(PINNED + "no NIC near the GPU", log)

    def test_two_hosts_of_four_gpus(self):
        tests = "a_long_vector", "counts_that_leave_chunks_short_or_empty"
        log = self.run_job(8, *tests, mpirun=two_hosts(4), PLAIT_COLL_ALGORITHM="hierarchical")
        self.assert_only_kernel_ran(log, 8, "hierarchical")
        self.assertEqual(log.count(PINNED), 8, log)

    def count_between_gpus(self, ranks, topology):
        counts = self.count_bytes(
            ranks,
            "one_large_allreduce",
            simulator=["--topology", topology],
            PLAIT_COLL_ALGORITHM="ring",
            PLAIT_GPU_PROTOCOL="bulk",
            PLAIT_GPU_SLOT_SIZE="8K",
            PLAIT_GPU_CHANNELS="6",
        )
        return {link: count for link, count in counts.items() if "host" not in link}

    def test_a_ring_moves_no_more_than_it_must_and_only_over_nvlink(self):
        for ranks, topology, least_busy_links in (4, "nvswitch", 4), (8, "mesh", 32):
            with self.subTest(topology):
                counts = self.count_between_gpus(ranks, topology)
                ideal = 2 * (ranks - 1) / ranks * LARGE_ALLREDUCE_BYTES
                self.assertEqual({path for _, _, path in counts}, {"nvlink"})
                for gpu in range(ranks):
                    sent = sum(count for link, count in counts.items() if link[0] == f"gpu{gpu}")
                    self.assertAlmostEqual(sent / ideal, 1, delta=0.02)
                busy = [count for count in counts.values() if count > ideal / 10]
                self.assertGreaterEqual(len(busy), least_busy_links, counts)


class Agreement(Job):
    def test_one_rank_has_host_memory(self):
        log = self.run_job(3, "one_rank_has_host_memory")
        self.assert_staged(log, "rank 2 declined: it has host memory")

    def test_a_rank_with_host_memory_leaves_early(self):
        log = self.run_job(3, "a_rank_with_host_memory_leaves_early")
        self.assert_staged(log, "rank 0 declined")

    def test_kinds_of_memory_change(self):
        log = self.run_job(3, "kinds_of_memory_change_from_call_to_call")
        self.assert_kernel_ran(log, 3)
        self.assertIn("one of this rank's buffers is in host memory", log)

    def test_votes_can_cross_the_network(self):
        tests = "kinds_of_memory_change_from_call_to_call", "point_to_point"
        self.assert_kernel_ran(self.run_job(2, *tests, mpirun=["--btl", "ofi:tcp"]), 2)

    def test_ranks_that_disagree(self):
        self.assert_only_kernel_ran(self.run_job(3, "ranks_that_disagree_get_an_error"), 3)

    def test_kernels_can_be_forced_on_a_shared_gpu(self):
        log = self.run_job(2, "a_long_vector", gpus=1, PLAIT_GPU_KERNELS="always")
        self.assert_only_kernel_ran(log, 2)

    def test_threads(self):
        tests = "messages_move_while_the_kernel_is_pending", "threads_reduce_at_once"
        self.assert_kernel_ran(self.run_job(3, "--threads", *tests), 3)

    def test_a_failed_launch(self):
        log = self.run_job(3, "a_failed_launch_ends_the_other_kernels", complains=True)
        self.assertIn(STAGED + "an earlier kernel failed", log)

    def test_failures_in_set_up(self):
        log = self.run_job(3, "set_up_goes_on_after_any_failure", complains=True)
        self.assertEqual(len(re.findall("rank 0 .*rank 1 declined", log)), 3, log)
        self.assertEqual(log.count("gpusim:"), 3, log)
        self.assert_kernel_ran(log, 3)

    def test_a_rank_is_killed_while_kernels_wait_for_it(self):
        for test in "a_rank_dies_in_a_kernel", "a_rank_dies_while_streams_wait":
            with self.subTest(test):
                self.assertRegex(self.run_job(3, test, fails=True), "rank 1 .*(SIGKILL|signal 9)")

    def test_a_reset_device(self):
        log = self.run_job(2, "the_device_is_reset")
        self.assert_kernel_ran(log, 2)
        self.assertIn("set up in another CUDA context", log)


class Staging(Job):
    def test_ranks_share_a_gpu(self):
        self.assert_staged(self.run_job(3, gpus=1), "ranks 0 and 1 share a GPU")

    def test_one_rank_of_those_on_a_gpu_has_host_memory(self):
        log = self.run_job(3, "one_rank_has_host_memory", gpus=1)
        self.assert_staged(log, "rank 2 declined: it has host memory")

    def test_calls_without_a_kernel(self):
        tests = "point_to_point", "a_strided_type", "other_operators_and_forms", "other_collectives"
        self.assert_staged(
            self.run_job(3, *tests, gpus=1),
            "the datatype is not contiguous",
            "the kernel lacks user-defined operators",
            "the kernel lacks MPI_BXOR on MPI_INT",
            "scan has no kernel",
        )

    def test_pinned_memory_needs_no_staging(self):
        self.assertNotIn(STAGED, self.run_job(2, "pinned_memory_is_the_hosts", gpus=1))

    def test_settings_that_rule_the_kernel_out(self):
        for name, value, reason in (
            ("PLAIT_GPU_KERNELS", "never", "PLAIT_GPU_KERNELS is never"),
            ("PLAIT_COLL_ALGORITHM", "halving", "the kernel cannot run the halving algorithm"),
        ):
            with self.subTest(name):
                log = self.run_job(3, "a_long_vector", **{name: value})
                self.assert_staged(log, reason)

    def test_bad_settings_are_refused(self):
        for name, value in ("PLAIT_GPU_CHANNELS", "1"), ("PLAIT_GPU_SLOT_SIZE", "1000"):
            job = subprocess.run(
                ["test/gpu/calls"], env=os.environ | {name: value}, text=True, capture_output=True
            )
            self.assertNotEqual(job.returncode, 0)
            self.assertIn(f"{name} is {value}, but must be", job.stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
