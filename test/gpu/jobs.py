#!/usr/bin/env python3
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
LARGE_ALLREDUCE_BYTES = 4 * (3 << 15)
THROUGH_HOST = "is reached through host memory: "
WARNING = "slower than they could be: "
STAGED = "is staged through the host: "
REAL_GPUS = int(os.environ.get("TEST_REAL_GPUS", 0))


def two_hosts(ranks_each):
    """This machine under two other names."""
    agent = os.path.join(os.environ["SOURCE"], "test/launcher/local-agent")
    hosts = ["-H", f"near:{ranks_each},far:{ranks_each}", "--launch-agent", agent]
    return hosts if REAL_GPUS else [*hosts, "-x", "GPUSIM_GPUS"]


class Job(unittest.TestCase):
    def run_job(self, ranks, *tests, gpus=None, simulator=(), mpirun=(), complains=False, **env):
        """Returns the log. `simulator` has options that only it knows."""
        gpus = gpus or ranks
        command = ["mpirun", *mpirun, "-n", str(ranks), "test/gpu/calls", *tests]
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
        self.assertEqual(job.returncode, 0, job.stdout)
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

    def assert_warns_once(self, log, text):
        self.assertEqual(log.count(WARNING), 1, log)
        self.assertRegex(log, WARNING + text)

    def test_peer_to_peer(self):
        log = self.check(3)
        self.assertNotIn(THROUGH_HOST, log)
        self.assertNotIn(WARNING, log)

    @unittest.skipIf(0 < REAL_GPUS < 3, "ranks on one GPU need no peer access")
    def test_peer_access_is_ruled_out(self):
        log = self.check(3, PLAIT_P2P_LEVEL="none")
        self.assertIn(THROUGH_HOST + "PLAIT_P2P_LEVEL rules out", log)
        self.assertNotIn("peer to peer", log)
        self.assertNotIn(WARNING, log)

    def test_pcie_has_near_and_far_pairs(self):
        log = self.check(4, simulator=["--topology", "pcie"], PLAIT_GPU_PROTOCOL="flagged")
        self.assertRegex(log, "rank 0 .*GPU of rank 1 is reached peer to peer")
        self.assertRegex(log, f"rank 0 .*GPU of rank 3 {THROUGH_HOST}.*PHB")
        self.assertNotIn(WARNING, log)

    def test_a_mesh_has_several_rings(self):
        self.check(8, simulator=["--topology", "mesh"], PLAIT_COLL_ALGORITHM="ring")

    def test_blocked_ipc(self):
        log = self.check(3, simulator=["--no-ipc"])
        self.assert_warns_once(log, "the NVLink to rank . goes unused: cuIpcOpenMemHandle gave")

    def test_a_link_that_is_down(self):
        log = self.run_job(3, "a_long_vector", simulator=["--link-down", "1:3"])
        self.assert_warns_once(log, "1 of the NVLinks")

    def test_no_room_on_the_device(self):
        log = self.run_job(2, "a_long_vector", simulator=["--memory", "1"])
        self.assert_only_kernel_ran(log, 2)
        self.assertIn(THROUGH_HOST + "cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY", log)

    def test_two_hosts(self):
        log = self.check(4, mpirun=two_hosts(2))
        self.assertIn(THROUGH_HOST + "it is on another host", log)

    def test_two_hosts_of_four_gpus(self):
        tests = "a_long_vector", "counts_that_leave_chunks_short_or_empty"
        log = self.run_job(8, *tests, mpirun=two_hosts(4), PLAIT_COLL_ALGORITHM="hierarchical")
        self.assert_only_kernel_ran(log, 8, "hierarchical")
        self.assertEqual(log.count(THROUGH_HOST), 8, log)

    def count_bytes(self, ranks, topology):
        """What each GPU sends to others in a ring allreduce, by (from, to, path)."""
        with tempfile.NamedTemporaryFile("r") as traffic:
            self.run_job(
                ranks,
                "one_large_allreduce",
                simulator=["--topology", topology, "--traffic", traffic.name],
                PLAIT_COLL_ALGORITHM="ring",
                PLAIT_GPU_PROTOCOL="bulk",
                PLAIT_GPU_SLOT_SIZE="8K",
                PLAIT_GPU_CHANNELS="6",
            )
            counts = Counter()
            for source, target, path, count in map(str.split, traffic):
                if "host" not in (source, target) and source != target:
                    counts[source, target, path] += int(count)
            return counts

    def test_a_ring_moves_no_more_than_it_must_and_only_over_nvlink(self):
        for ranks, topology, least_busy_links in (4, "nvswitch", 4), (8, "mesh", 32):
            with self.subTest(topology):
                counts = self.count_bytes(ranks, topology)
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
        self.assertEqual(len(re.findall("rank 0 .*rank 1 declined", log)), 4, log)
        self.assertEqual(log.count("gpusim:"), 4, log)
        self.assert_kernel_ran(log, 3)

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
