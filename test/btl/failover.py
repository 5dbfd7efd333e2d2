#!/usr/bin/env python3
"""One rail of two fails. Runs only inside test/testbeds/hosts, whose links it changes.

The manifest has the class Failover. Thorough takes a minute more.
"""

import os
import re
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from hosts import INFO, Cabled, bytes_sent, drop_everything, ip
from jobs import NETWORK

RAILS = "rail0", "rail1"
JOB = "PLAIT_NET_TIMEOUT=3 PLAIT_NET_INTERFACES=rail* mpirun -H h1,h2"
WARNING = "a rail has failed"


def drop_after(rail, count):
    """h1 can send so many more bytes on the rail, and then next to none."""
    bucket = f"tbf rate 8bit burst {count} limit {count}"
    subprocess.run(f"tc -n h1 qdisc replace dev {rail} root {bucket}".split(), check=True)


def mend(rail):
    for host in "h1", "h2":
        subprocess.run(f"tc -n {host} qdisc replace dev {rail} root pfifo".split(), check=True)
        subprocess.run(f"tc -n {host} qdisc del dev {rail} root".split(), check=True)


def unsent_bytes():
    rows = subprocess.check_output(["ss", "-N", "h1", "-Htn", "dst", "10.80.0.0/15"], text=True)
    return sum(int(row.split()[2]) for row in rows.splitlines())


def other(rail):
    return RAILS[1 - RAILS.index(rail)]


class TwoRails(Cabled):
    def setUp(self):
        super().setUp()
        for number, rail in enumerate(RAILS):
            self.add_cable(rail, f"10.8{number}.0.1/24", f"10.8{number}.0.2/24")

    def assert_warned_once(self, errors, rail):
        self.assertEqual(errors.count(WARNING), 1, errors)
        self.assertRegex(errors, rf"nothing was lost.\n  ofi:\w+ from {rail} \S+ to {rail} ")

    def start_paused(self, tests, settings=""):
        """Returns the job, which has paused, and the rail that carries rank 0's short messages."""
        before = {rail: bytes_sent(rail) for rail in RAILS}
        job, _ = self.start_talking(f"{settings} {JOB}", f"pass_a_stream {tests}")
        return job, max(RAILS, key=lambda rail: bytes_sent(rail) - before[rail])

    def await_line(self, job, pattern):
        """Returns the standard error up to there."""
        errors = ""
        while not re.search(pattern, errors):
            line = job.stderr.readline()
            self.assertTrue(line, errors)
            errors += line
        return errors


class Failover(TwoRails):
    def test_a_stream_moves_with_nothing_lost_or_doubled(self):
        job, main = self.start_paused(
            "pause_until_stopped pass_a_stream mixed_traffic_keeps_its_order"
        )
        drop_after(main, 1000000)
        self.assert_warned_once(self.stop_talking(job), main)

    def test_a_read_moves_and_leaves_nothing_for_when_the_rail_is_back(self):
        job, main = self.start_paused(
            "pause_until_stopped a_buffer_is_left_alone_after_its_message"
        )
        drop_after(other(main), 200000)
        (self.folder / "stop").touch()
        self.await_introductions(job)
        self.assertGreater(unsent_bytes(), 0)
        mend(other(main))
        self.wait_until(lambda: unsent_bytes() == 0)
        self.assert_warned_once(self.stop_talking(job), other(main))

    def test_a_link_goes_down_before_the_farewell(self):
        job, main = self.start_paused("pause_before_the_end")
        ip("h2", f"link set {main} down")
        self.assert_warned_once(self.stop_talking(job), main)


class Thorough(TwoRails):
    def test_the_last_rail_is_an_error(self):
        job, main = self.start_paused("talk_until_stopped")
        drop_everything(main)
        self.await_line(job, WARNING)
        drop_everything(other(main))
        errors = self.finish(job, succeeds=False)
        self.assertRegex(errors, r"lost touch with rank(.|\n)*from rail0(.|\n)*from rail1")
        self.assertNotIn(WARNING, errors)

    def test_a_rail_that_is_back_serves_again(self):
        job, main = self.start_paused("talk_until_stopped", INFO)
        drop_everything(main)
        self.await_line(job, WARNING)
        mend(main)
        self.await_line(job, rf"rank 0 \(h1\): ofi:tcp is up from {main}")
        before = bytes_sent(main)
        self.wait_until(lambda: bytes_sent(main) > before + 500000)
        drop_everything(other(main))
        self.await_line(job, f"no longer reached by ofi:tcp from {other(main)}")
        self.assertNotIn(WARNING, self.stop_talking(job))

    def test_a_stopped_peer_is_no_failed_rail(self):
        job, processes = self.start_talking(JOB.replace("h1,h2", "h2,h1"))
        os.kill(processes[1], signal.SIGSTOP)
        time.sleep(2)
        os.kill(processes[1], signal.SIGCONT)
        time.sleep(1)
        self.assertNotIn(WARNING, self.stop_talking(job))

    def test_connections_that_are_reset(self):
        job, main = self.start_paused("talk_until_stopped")
        subnet = f"10.8{RAILS.index(main)}.0.0/24"
        for _ in range(3):
            subprocess.run(f"ss -N h1 -HKt dst {subnet}".split(), capture_output=True, check=True)
            time.sleep(0.5)
        self.assertLessEqual(self.stop_talking(job).count(WARNING), 1)

    def test_at_any_byte_from_first_contact_to_farewell(self):
        for count in range(100, 2600, 125):
            rail = RAILS[count % 2]
            with self.subTest(count):
                drop_after(rail, count)
                errors = self.passes(f"{JOB} --timeout 60 {NETWORK} greet_everyone")
                self.assertLessEqual(errors.count(WARNING), 1)
                self.assertNotIn(other(rail), errors)
            mend(rail)

    def test_providers_whose_reads_share_the_endpoint(self):
        for settings in "FI_PROVIDER=tcp,ofi_rxm", "PLAIT_BTL=ofi:udp":
            with self.subTest(settings):
                job, main = self.start_paused(
                    "pause_until_stopped every_size_arrives_whole", settings
                )
                drop_after(other(main), 200000)
                self.assert_warned_once(self.stop_talking(job), other(main))
            for rail in RAILS:
                mend(rail)

    def test_collectives_of_four_ranks(self):
        for rail in RAILS:
            with self.subTest(rail):
                drop_after(rail, 3000000)
                job = JOB.replace("h1,h2", "h1:2,h2:2")
                self.assert_warned_once(self.passes(f"{job} test/faults/workload 60"), rail)
            mend(rail)


if __name__ == "__main__":
    if not Path("/run/testbed/hosts").exists():
        sys.exit("run this under test/testbeds/hosts")
    unittest.main()
