#!/usr/bin/env python3
"""Jobs over real ssh. Runs on h1 of test/testbeds/hosts, with SHARED_PIDS=1."""

import os
import signal
import subprocess
import unittest

from jobs import ALLREDUCE, RANK, JobTest, processes

LOSS_SECONDS = 10


class Ssh(JobTest):
    where = ["--host", "h1,h2,h3,h4", "--fanout", "2"]  # h4 is reached through h3

    def hanging_job(self):
        job = self.start(RANK, "init", "file", "hang")
        for _ in range(4):
            self.assertIn("/dev/shm", job.stdout.readline())
        return job

    def check_hosts_are_clean(self):
        self.wait_until_gone()
        self.wait_until(lambda: not any(name.startswith("plait-") for _, name, *_ in processes()))
        for host in "h2", "h3", "h4":
            look = ["ssh", host, "find /run/tmp /dev/shm -mindepth 1"]
            self.wait_until(lambda look=look: not subprocess.check_output(look))

    def test_allreduce(self):
        self.assertEqual(self.lines("-ppn", 2, ALLREDUCE), ["8 28"])

    def test_ranks_run_where_they_are_said_to(self):
        lines = self.lines("--map-by", "node", "-n", 6, "sh", "-c", "echo $PLAIT_RANK $(hostname)")
        self.assertEqual(lines, ["0 h1", "1 h2", "2 h3", "3 h4", "4 h1", "5 h2"])

    def test_only_loopback_is_listened_on(self):
        listeners = self.lines("sh", "-c", "ss -Hltun 'sport != 22' | awk '{print $5}'")
        self.assertEqual({address.rpartition(":")[0] for address in listeners}, {"127.0.0.1"})

    def test_an_unknown_host_is_named(self):
        message = self.failure(1, "--host", "h99", "sleep", 100)
        self.assertRegex(message, "host h99: ssh ended with status 255.\n.*resolve")
        self.check_hosts_are_clean()

    def test_losing_mpirun(self):
        self.hanging_job().send_signal(signal.SIGKILL)
        self.wait_until(lambda: not self.named("rank"), LOSS_SECONDS)
        self.check_hosts_are_clean()

    def test_losing_a_daemon(self):
        job = self.hanging_job()
        on_h3 = subprocess.check_output(["ip", "netns", "pids", "h3"], text=True).split()
        (rank,) = set(map(int, on_h3)) & set(self.named("rank"))
        os.kill(self.parent_of(rank), signal.SIGKILL)
        self.wait_until(lambda: not self.named("rank"), LOSS_SECONDS)
        self.assertIn("lost host h3", self.finish(job, 1)[1])
        self.check_hosts_are_clean()

    def test_losing_a_host_ends_the_ranks_on_both_sides(self):
        job = self.hanging_job()
        port = ["ip", "-n", "switch", "link", "set", "v3"]
        subprocess.check_call([*port, "down"])
        try:
            self.wait_until(lambda: not self.named("rank"), LOSS_SECONDS)
            self.assertIn("lost host h3: no answer", self.finish(job, 1)[1])
        finally:
            subprocess.check_call([*port, "up"])
        self.check_hosts_are_clean()


class Many(JobTest):
    def test_256_ranks_on_32_hosts(self):
        job = self.start("--host", "h[1-32]:8", ALLREDUCE)
        self.assertEqual(job.communicate(timeout=240), (f"256 {sum(range(256))}\n", ""))
        self.assertEqual(job.returncode, 0)


if __name__ == "__main__":
    unittest.main()
