#!/usr/bin/env python3
"""Stream-ordered calls, on each path."""

import unittest

from jobs import KINDS, PINNED, SHARED, STAGED, Job, two_hosts

ORDINARY = (
    "every_collective_in_streams",
    "calls_without_a_kernel_in_streams",
    "a_users_operator_in_streams",
    "types_with_gaps_in_streams",
    "calls_return_at_once_and_overlap",
    "messages_in_streams",
    "plain_calls_follow_the_default_stream",
    "graphs_replay",
    "communicators_with_streams_come_and_go",
    "bad_arguments_leave_the_stream_alone",
    "work_and_a_graph_outlast_the_program",
)
FAILED = "stream-ordered calls have failed, and their results are undefined: "


class Streams(Job):
    def check(self, ranks, *tests, **how):
        log = self.run_job(ranks, *(tests or ORDINARY), **how)
        for kind in KINDS:
            self.assert_kernel_ran(log, ranks, kind=kind)
        self.assertNotIn(FAILED, log)
        return log

    def test_peer_to_peer(self):
        self.check(3)

    def test_shared_host_memory(self):
        tests = "every_collective_in_streams", "graphs_replay"
        self.assertIn(SHARED, self.check(3, *tests, simulator=["--no-peer-access"]))

    def test_the_runtimes_thread_is_the_proxy(self):
        self.assertIn(PINNED, self.check(4, mpirun=two_hosts(2)))

    def test_more_ranks_than_a_kernel_has_links(self):
        log = self.run_job(18, "every_collective_in_streams", simulator=["--topology", "nvswitch"])
        for kind in set(KINDS) - {"alltoall"}:
            self.assert_kernel_ran(log, 18, kind=kind)
        self.assertIn(STAGED + "the kernel has no algorithm for alltoall on 18 ranks", log)

    def test_ranks_share_a_gpu(self):
        self.assert_staged(self.run_job(3, *ORDINARY, gpus=1), "ranks 0 and 1 share a GPU")

    def test_one_rank(self):
        self.run_job(1, *(test for test in ORDINARY if "overlap" not in test))

    def test_threads(self):
        self.run_job(2, "--threads", "threads_enqueue_at_once")


class Failures(Job):
    def test_ranks_disagree(self):
        for how in {}, {"gpus": 1}, {"mpirun": two_hosts(2)}:
            with self.subTest(**how):
                log = self.run_job(3, "streams_disagree_on_a_count", **how)
                self.assertRegex(log, FAILED + r".*rank \d .* bytes")

    def test_a_short_message(self):
        log = self.run_job(3, "a_message_in_a_stream_is_too_short")
        self.assertIn(FAILED + "the message from rank 1 with tag 0 has 4 bytes", log)

    def test_the_driver_refuses(self):
        for mpirun in [], two_hosts(2):
            self.run_job(3, "the_driver_refuses_a_call_in_a_stream", mpirun=mpirun, complains=True)

    def test_the_default_error_handler_ends_the_job(self):
        log = self.run_job(2, "a_failure_in_a_stream_is_fatal_by_default", fails=True)
        self.assertRegex(log, r"a stream-ordered call failed: mismatch of the root .*root 1")


class Hangs(Job):
    def test_the_status_names_the_call_in_a_stream(self):
        for how in {}, {"gpus": 1}:
            self.run_job(3, "a_waiting_stream_shows_in_the_status", **how)

    def test_pending_work_is_no_deadlock(self):
        self.run_job(2, "a_stream_ends_a_cycle_of_waits")

    def test_a_deadlock(self):
        log = self.run_job(2, "a_device_collective_is_in_a_cycle_of_waits", fails=True)
        self.assertRegex(log, "deadlock.*\n  rank 0: MPI_Allreduce #2 .*\n  rank 1: MPI_Recv")


if __name__ == "__main__":
    unittest.main(verbosity=2)
