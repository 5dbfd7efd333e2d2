#!/usr/bin/env python3
"""The tree of daemons, through launch agents that stay on this machine."""

import os
import shutil
import signal
import time
import unittest
from collections import Counter

from jobs import AGENT, HOST, RANK, JobTest


class Tree(JobTest):
    def agent(self, text):
        self.script("agent", f"#!/bin/sh\n{text}\n")
        return ["--launch-agent", "./agent"]

    def test_no_daemon_starts_more_than_the_fanout(self):
        agent = self.agent(f'echo $PPID >>{self.scratch}/parents; exec {AGENT} "$@"')
        where = [*agent, "--fanout", 3, "--host", "n[1-13],localhost"]
        ranks = self.descriptions(*where, RANK, "init", "describe", "finalize")
        self.assertEqual(
            [rank["host"] for rank in ranks], [f"n{i + 1}" for i in range(13)] + [HOST]
        )
        starts = Counter((self.scratch / "parents").read_text().split())
        self.assertEqual(sorted(starts.values()), [1, 3, 3, 3, 3])

    def test_ranks_dealt_round_the_hosts_know_their_neighbours(self):
        where = ["--launch-agent", AGENT, "--host", "a.x:2,a.y:2", "--map-by", "node"]
        ranks = self.descriptions(*where, RANK, "init", "describe", "finalize")
        expected = [["a.x", 0, -1], ["a.y", 1, 0], ["a.x", 0, -1], ["a.y", 1, 1]]
        self.assertEqual(ranks[3]["peers"], expected)

    def test_the_agent_is_ssh_with_the_arguments_that_kubeflow_gives(self):
        self.script("ssh", f'#!/bin/sh\necho "$*" >called; shift 4; exec {AGENT} "$@"\n')
        path = f"{self.scratch}:{self.env['PATH']}"
        for variable in "OMPI_MCA_plm_rsh_args", "HYDRA_LAUNCH_EXTRA_ARGS":
            env = {"PATH": path, variable: "-o ConnectionAttempts=10"}
            self.assertEqual(self.lines("-H", "far", "echo", "x", env=env), ["x"])
            self.assertIn(" -o ConnectionAttempts=10 far ", (self.scratch / "called").read_text())

    def test_mpirun_may_lie_in_a_folder_with_an_odd_name(self):
        odd = self.scratch / "it's a $folder"
        odd.mkdir()
        launcher = [shutil.copy(shutil.which("mpirun"), odd), "--launch-agent", AGENT]
        self.assertEqual(self.lines("-H", "far", "echo", "x", launcher=launcher), ["x"])

    def test_daemons_get_the_library_path(self):
        path = self.env.get("LD_LIBRARY_PATH", "") + ":/it's odd"
        of_daemon = "grep -az ^LD_LIBRARY_PATH= /proc/$PPID/environ"
        where = ["--launch-agent", AGENT, "--fanout", 1, "-H", "near,far"]
        lines = self.lines(*where, "sh", "-c", of_daemon, env={"LD_LIBRARY_PATH": path})
        self.assertEqual(lines, [f"LD_LIBRARY_PATH={path}\0"] * 2)

    def test_another_release_of_pmix_is_refused(self):
        agent = self.agent(f"""sed -u 's/PMIx [0-9]/PMIx 0/' | {AGENT} "$@" """)
        message = self.failure(1, *agent, "-H", "far", "true")
        self.assertRegex(message, r"host far: it has .*PMIx [1-9].*, but mpirun has .*PMIx 0")

    def test_a_daemon_stays_until_its_last_output_has_arrived(self):
        # Like srun at its worst, this agent drops what it has not passed on when the daemon ends.
        agent = self.agent(
            f"""mkfifo pipe; sh -c 'sleep 0.5; exec cat' <pipe &\n{AGENT} "$@" >pipe; kill $!"""
        )
        self.assertEqual(self.lines(*agent, "-H", "far", "echo", "last"), ["last"])
        self.wait_until_gone()

    def test_a_talkative_login_script_does_no_harm(self):
        agent = self.agent(f'echo Welcome; printf "no end"; echo hm >&2; exec {AGENT} "$@"')
        self.assertEqual(self.lines(*agent, "-H", "far", "echo", "x"), ["x"])

    def test_a_host_that_cannot_be_started_is_named_with_the_reason(self):
        greeting = "$(mpirun --daemon plait-0000000000000000 </dev/null)"
        for behaviour, causes in (
            ("echo 'Permission denied' >&2; exit 255", ["status 255", "Permission denied"]),
            ("echo 'plait wire 0 of Plait 0.0'; exec cat >/dev/null", ["wire version 0", "not 1"]),
            ("exec yes", ["no greeting"]),
            (f'echo "{greeting}"; exec yes', ["not a message"]),
            ("exec sleep 100", ["no answer for 1 s", "--launch-timeout"]),
        ):
            agent = self.agent(f'[ "$1" = bad ] || exec {AGENT} "$@"\n{behaviour}')
            patience = 1 if "sleep" in behaviour else 100
            where = [*agent, "--launch-timeout", patience, "--fanout", 1]
            message = self.failure(1, *where, "-H", "localhost,good,bad", RANK, "init", "hang")
            for cause in "host bad", *causes:
                self.assertIn(cause, message)
        message = self.failure(1, "--launch-agent", "absent", "-H", "far", "true")
        self.assertIn("cannot run absent", message)

    def test_a_host_that_is_slow_to_start_does_not_hold_up_an_interrupt(self):
        job = self.start(*self.agent("exec sleep 100"), "--grace", 0, "-H", "far", "true")
        self.wait_until(lambda: self.named("sleep"))
        job.send_signal(signal.SIGINT)
        self.finish(job, 130)

    def test_a_silent_host_is_lost_and_a_silent_mpirun_is_left(self):
        where = ["--launch-agent", AGENT, "--host-timeout", 2, "-H", "far,localhost"]
        for silent_mpirun in False, True:
            job = self.start(*where, RANK, "init", "0:pid", "hang")
            rank = int(job.stdout.readline())
            os.kill(job.pid if silent_mpirun else self.parent_of(rank), signal.SIGSTOP)
            self.wait_until(lambda rank=rank: rank not in self.named("rank"))
            # The other is exiting. SIGCONT would cancel the stop that LeakSanitizer then awaits.
            if silent_mpirun:
                job.send_signal(signal.SIGCONT)
            self.assertIn("lost host far", self.finish(job, 1)[1])
            self.wait_until_gone()

    def test_a_suspended_job_and_a_stalled_reader_are_not_taken_for_lost(self):
        where = ["--launch-agent", AGENT, "--host-timeout", 2, "-H", "far", "yes"]
        suspended, _ = jobs = [self.start(*where) for _ in range(2)]
        suspended.stdout.readline()
        suspended.send_signal(signal.SIGTSTP)
        time.sleep(4)
        suspended.send_signal(signal.SIGCONT)
        for job in jobs:
            self.assertEqual(len(job.stdout.read(20_000_000)), 20_000_000)
            job.terminate()
            self.finish(job, 143)

    def test_losing_a_daemon_ends_the_ranks_below_it(self):
        where = ["--launch-agent", AGENT, "--fanout", 1, "-H", "near,far,farther"]
        job = self.start(*where, RANK, "init", "0:pid", "hang")
        os.kill(self.parent_of(int(job.stdout.readline())), signal.SIGKILL)
        self.assertIn("lost host near", self.finish(job, 1)[1])
        self.wait_until_gone()


if __name__ == "__main__":
    unittest.main()
