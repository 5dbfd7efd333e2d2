#!/usr/bin/env python3
"""Jobs under --with-ft. TEST_SEED chooses other victims, and TEST_STORMS=N runs N storms of each
kind. Cut needs test/testbeds/hosts, with SHARED_PIDS=1."""

import os
import re
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))
from jobs import AGENT, HOST, JobTest

LOSSES = str(Path(os.environ["PLAIT_BUILD"]) / "test/survival/losses")
SEED = int(os.environ.get("TEST_SEED", 1))
STORMS = int(os.environ.get("TEST_STORMS", 0))
LOOPBACK = ["-x", "PLAIT_NET_INTERFACES=lo"]
TCP = ["--btl", "ofi:tcp", *LOOPBACK]
THREE_HOSTS = ["--launch-agent", AGENT, "-H", "localhost,near,far", *LOOPBACK]
SCENES = (
    "joining_groups_fails",
    "an_intercommunicator_shrinks",
    "constructors_fail",
    "messages_fail",
    "a_long_collective_fails",
    "wildcards_wait_for_the_acknowledgement",
    "agreement_fails_until_all_acknowledge",
    "collectives_with_requests_fail",
    "a_short_collective_fails",
    "what_had_arrived_can_be_received",
    "probes_fail",
    "persistent_and_partitioned_messages_fail",
    "a_flood_of_short_sends_ends",
)


class Case(JobTest):
    def start_job(self, ranks, *words, seed=SEED, **env):
        env["TEST_SEED"] = str(seed)
        return self.start("--with-ft", "--timeout", 55, "-n", ranks, *words, env=env)

    def assert_finished(self, errors, left, ranks):
        last_line = f"plait: the job has finished with {left} of its {ranks} ranks"
        self.assertEqual(errors.splitlines()[-1], last_line, errors)

    def play(self, ranks, scenes, *options, seed=SEED):
        """Returns mpirun's messages."""
        words = [*options, LOSSES, "revocation_ends_every_wait", *scenes]
        errors = self.finish(self.start_job(ranks, *words, seed=seed))[1]
        self.assert_finished(errors, ranks - len(scenes), ranks)
        return errors

    def finish_storm(self, job, ranks):
        """Returns the survivors, and mpirun's messages."""
        output, errors = self.finish(job)
        found = re.findall(r"rank (\d+) is one of (\d+) survivors", output)
        self.assertEqual({int(count) for _, count in found}, {len(found)})
        self.assert_finished(errors, len(found), ranks)
        return sorted(int(rank) for rank, _ in found), errors

    def start_storm(self, ranks, victims, *options):
        """Returns the job, once it is under way, and its process numbers by rank."""
        words = [*options, LOSSES, "storm_from_outside"]
        job = self.start_job(ranks, *words, TEST_VICTIMS=str(victims))
        processes = {}
        while len(processes) < ranks:
            line = job.stdout.readline()
            self.assertTrue(line, line or job.stderr.read())
            if found := re.match(r"rank (\d+) is process (\d+)", line):
                processes[int(found[1])] = int(found[2])
        return job, processes


class Scenes(Case):
    def test_each_on_shared_memory(self):
        for seed, scene in enumerate(
            (*SCENES, "one_never_finalizes", "one_dies_in_finalize"), SEED
        ):
            with self.subTest(scene):
                self.play(5, [scene], seed=seed)

    def test_down_to_one_rank(self):
        errors = self.play(len(SCENES) + 1, SCENES)
        for manner in "signal 9", "signal 6", "status 3", "without calling MPI_Finalize":
            self.assertRegex(errors, rf"rank \d+ \({HOST}\) .*{manner}.*\n  The job goes on with")

    def test_the_direct_path_serves_again(self):
        log = self.play(3, ["many_communicators_lose_a_member"], "-x", "PLAIT_DEBUG=info")
        self.assertIn("allreduce: algorithm direct", log)
        self.assertNotIn("instead of the direct path", log)

    def test_on_tcp(self):
        self.play(7, [*SCENES[1:6], "one_never_finalizes"], *TCP)

    def test_across_hosts(self):
        self.play(9, [*SCENES[6:], "one_dies_in_finalize"], *THREE_HOSTS)


class Storms(Case):
    def storms(self, test, usual_count, *options):
        for seed in range(SEED, SEED + (STORMS or usual_count)):
            ranks = 3 + seed % 5
            with self.subTest(seed=seed):
                self.finish_storm(self.start_job(ranks, *options, LOSSES, test, seed=seed), ranks)

    def test_on_shared_memory(self):
        self.storms("storm_of_calls", 4)

    def test_of_agreements(self):
        self.storms("storm_of_agreements", 4)

    def test_on_tcp(self):
        self.storms("storm_of_calls", 1, *TCP)

    def test_across_hosts(self):
        self.storms("storm_of_calls", 1, *THREE_HOSTS)


class Ends(Case):
    def test_without_the_option_a_death_ends_the_job(self):
        self.lines("-n", 3, LOSSES, "revocation_ends_every_wait")
        message = self.failure(137, "-n", 3, LOSSES, "messages_fail", env={"TEST_SEED": "1"})
        self.assertIn(f"rank 0 ({HOST}) was killed by signal 9", message)

    def test_the_default_error_handler_ends_the_job(self):
        job = self.start_job(3, LOSSES, "the_default_error_handler_ends_the_job", seed=1)
        cause = rf"MPI_Barrier: rank 0 \({HOST}\) has failed \(MPIX_ERR_PROC_FAILED\)\n$"
        self.assertRegex(self.finish(job, 101)[1], cause)

    def test_a_job_that_loses_nothing_says_nothing(self):
        self.lines("--with-ft", "ulfm", "-n", 3, LOSSES, "revocation_ends_every_wait")

    def test_a_provider_that_could_hang_is_refused(self):
        errors = self.finish(self.start_job(2, "--btl", "ofi:shm", LOSSES), 16)[1]
        self.assertIn("does not serve --with-ft", errors)

    def test_the_last_death_gives_the_status(self):
        job, processes = self.start_storm(3, 3)
        for process in processes.values():
            os.kill(process, signal.SIGTERM)
        errors = self.finish(job, 128 + signal.SIGTERM)[1]
        self.assertEqual(errors.count("was killed by signal 15"), 3)
        self.assertEqual(errors.count("The job goes on"), 2)

    def test_a_death_before_init_ends_the_job(self):
        script = f'[ "$PLAIT_RANK" != 1 ] || kill -9 $$; exec {LOSSES}'
        self.assertIn("rank 1", self.failure(137, "--with-ft", "-n", 3, "sh", "-c", script))

    def test_a_failure_after_finalize_is_that_of_the_job(self):
        script = f"{LOSSES} revocation_ends_every_wait; exit $((PLAIT_RANK * 7))"
        self.assertIn("rank 1", self.failure(7, "--with-ft", "-n", 2, "sh", "-c", script))

    def test_a_second_program_does_not_wait_for_the_lost(self):
        script = f"{LOSSES} probes_fail || exit; exec {LOSSES}"
        errors = self.finish(self.start_job(3, "sh", "-c", script, seed=1), 1)[1]
        self.assertIn(f"rank 0 ({HOST}) exited without calling MPI_Init", errors)

    def test_lost_daemons_take_only_their_own_ranks(self):
        job, processes = self.start_storm(4, 3, *THREE_HOSTS, "--map-by", "node")
        for rank in 0, 1:
            os.kill(self.parent_of(processes[rank]), signal.SIGKILL)
        survivors, errors = self.finish_storm(job, 4)
        self.assertEqual(survivors, [2])
        self.assertIn("lost host near: its daemon ended with status 137.\n  The job goes", errors)


class Cut(Case):
    where = ["--host", "h1,h2,h3"]

    def change_network(self, change, undo):
        subprocess.check_call(change.split())
        self.addCleanup(subprocess.check_call, undo.split())

    def test_a_host_falls_silent_in_a_long_message(self):
        job = self.start_job(3, "--host-timeout", 2, LOSSES, "long_messages_come_until_one_fails")
        while (line := job.stdout.readline()) != "receiving\n":
            self.assertTrue(line)
        # On a slow link, the cut is all but sure to come within a read.
        brake = "tc -n h3 qdisc {} dev eth0 root"
        self.change_network(
            brake.format("add") + " tbf burst 4k limit 50k rate 20mbit", brake.format("del")
        )
        time.sleep(0.1)
        port = "ip -n switch link set v3 {}"
        self.addCleanup(self.wait_until_gone)
        self.change_network(port.format("down"), port.format("up"))
        errors = self.finish(job)[1]
        self.assertIn("lost host h3: no answer", errors)
        self.assert_finished(errors, 2, 3)

    def test_two_hosts_that_cannot_reach_each_other_lose_one_rank(self):
        job, _ = self.start_storm(3, 1, "-x", "PLAIT_NET_TIMEOUT=2")
        route = "ip -n h2 route {} blackhole 10.77.0.3"
        self.change_network(route.format("add"), route.format("del"))
        survivors, errors = self.finish_storm(job, 3)
        self.assertEqual(survivors, [0, 1])
        self.assertIn("Ending rank 2, so that the others can go on.", errors)


if __name__ == "__main__":
    unittest.main()
