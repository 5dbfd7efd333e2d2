#!/usr/bin/env python3
"""Point-to-point messages and datatypes in device memory, and the paths that they take."""

import unittest

from jobs import REAL_GPUS, WARNING, Job, two_hosts

LONG_BYTES = 4 * 2500003
BY_IPC = "go by IPC"
BY_HOST = "go through the host: "
ALL = (
    "point_to_point",
    "every_kind_of_memory_to_every_other",
    "many_long_messages_at_once",
    "a_long_message_is_truncated",
    "buffers_come_and_go_and_memory_stays_flat",
    "types_with_gaps",
    "absolute_addresses_in_two_allocations",
)


class Messages(Job):
    def test_within_a_host(self):
        log = self.run_job(3, *ALL)
        self.assertEqual(log.count(BY_IPC), 9, log)
        self.assertNotIn(BY_HOST, log)

    def test_windows(self):
        self.run_job(1, "windows")
        self.run_job(2, "windows")
        self.run_job(2, "windows", mpirun=two_hosts(1))

    def test_across_hosts(self):
        log = self.run_job(2, *ALL, mpirun=two_hosts(1))
        self.assertNotRegex(log, f"rank 0 .* to rank 1 {BY_IPC}")

    def test_a_long_message_crosses_only_nvlink(self):
        counts = self.count_bytes(2, "one_long_message")
        self.assertEqual(
            counts, {("gpu0", "gpu1", "nvlink"): LONG_BYTES, ("gpu1", "host", "pcie"): 4}
        )

    def test_ranks_on_one_gpu(self):
        self.assertIn(BY_IPC, self.run_job(2, "one_long_message", gpus=1))

    def test_blocked_ipc(self):
        log = self.run_job(3, "point_to_point", "every_collective", simulator=["--no-ipc"])
        self.assert_warns_once(log, "the NVLink from rank . to rank . goes unused")

    @unittest.skipIf(REAL_GPUS == 1, "ranks on one GPU need no peer access")
    def test_peer_access_is_ruled_out(self):
        log = self.run_job(2, "one_long_message", PLAIT_P2P_LEVEL="none")
        self.assertIn(BY_HOST + "PLAIT_P2P_LEVEL rules out", log)
        self.assertNotIn(WARNING, log)

    def test_no_room_on_the_device(self):
        log = self.run_job(2, "one_long_message", simulator=["--memory", "12"])
        self.assertIn(BY_HOST + "cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY", log)

    def test_no_pinned_memory(self):
        fail = ["--fail", "cuMemHostAlloc:OUT_OF_MEMORY"]
        log = self.run_job(2, "one_long_message", "a_strided_type", simulator=fail, complains=True)
        self.assertIn("without a pipeline or a pack kernel", log)

    def test_a_kernel_packs(self):
        self.run_job(1, "a_kernel_packs", simulator=["--races"])

    def test_a_buffer_that_is_freed_too_early(self):
        log = self.run_job(2, "a_buffer_is_freed_before_its_message_leaves", fails=True)
        self.assertIn("is no longer device memory: was it freed too early?", log)

    def test_the_query_tells_the_truth(self):
        self.run_job(1, "cuda_support_is_on")
        self.run_job(
            1, "cuda_support_is_off", mpirun=["-x", "CUDA_VISIBLE_DEVICES=-1"], complains=True
        )


if __name__ == "__main__":
    unittest.main(verbosity=2)
