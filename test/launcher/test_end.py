#!/usr/bin/env python3
"""How jobs end: failures, signals and time limits, and that nothing is left."""

import os
import signal
import unittest
from pathlib import Path

from jobs import RANK, JobTest, Remote

STUBBORN = "trap '' TERM INT HUP QUIT; echo ready; exec sleep 100"
# Leaves children of every kind: in its group, in a session of their own, and orphaned.
BROOD = "sleep 100 & setsid sleep 100 & (setsid sleep 100 &)"


class End(JobTest):
    def started(self, size, *words, **how):
        """A job whose ranks have each printed a line."""
        job = self.start("-n", size, *words, **how)
        return job, [job.stdout.readline().strip() for _ in range(size)]

    def check_cause(self, status, cause, *steps):
        message = self.failure(status, "-n", 3, RANK, *steps)
        self.assertIn(f"plait: rank 2 ({self.host_of(2, 3)})", message)
        self.assertIn(cause, message)

    def test_the_first_failure_is_named_and_its_status_returned(self):
        for status, cause, failing in (
            (7, "exited with status 7", "2:exit=7"),
            (139, "signal 11 (Segmentation fault)", "2:raise=11"),
            (137, "signal 9 (Killed)", "2:raise=9"),
            (42, "gave up", "2:abort=42"),
        ):
            for steps in (
                [failing, "init"],
                ["init", failing, "finalize"],
                ["init", "finalize", failing],
            ):
                with self.subTest(steps):
                    if "abort" in failing and steps[1] != failing:
                        errors = self.finish(self.start("-n", 3, RANK, *steps, "hang"), 42)[1]
                        self.assertRegex(errors, r"^plait: rank 2 \(.*\): gave up\n")
                    else:
                        self.check_cause(status, cause, *steps, "hang")

    def test_leaving_early_with_status_0_is_a_failure(self):
        self.check_cause(1, "without calling MPI_Finalize", "init", "2:exit=0", "finalize", "hang")
        self.check_cause(1, "without calling MPI_Init", "2:exit=0", "init")
        self.check_cause(1, "without calling MPI_Init", "2:run=sleep 0.2", "2:exit=0", "init")
        self.check_cause(1, "without calling MPI_Init", "0:run=sleep 0.2", "2:exit=0", "init")

    def test_an_abort_code_never_wraps_to_success(self):
        for code, status in (256, 1), (-256, 1), (65536, 1), (-1, 255), (300, 44), (0, 0):
            self.check_cause(status, "gave up", "init", f"2:abort={code}", "hang")
            self.failure(status, RANK, "init", f"abort={code}", launcher=[])

    def test_many_aborts_print_once(self):
        self.failure(5, "-n", 8, RANK, "init", "abort=5")
        for steps in ["abort=5"], ["init", "finalize", "abort=5"]:
            errors = self.finish(self.start("-n", 8, RANK, *steps), 5)[1]
            self.assertIn(errors.count("gave up"), range(1, len(self.hosts) + 1))

    def test_what_is_written_just_before_the_end_is_never_lost(self):
        endings = {"abort=42": 42, "exit=3": 3, "raise=9": 137, "raise=11": 139}
        for ending in ["abort=42"] * (5 if self.where else 100) + list(endings) * 2:
            with open(self.scratch / "log", "w+") as log:
                steps = ["init", "0:say=out", "0:complain=last words", f"0:{ending}", "hang"]
                job = self.start("-n", 2, RANK, *steps, stdout=log, stderr=log)
                self.finish(job, endings[ending])
                log.seek(0)
                *written, cause = log.read().splitlines()
            self.assertEqual(sorted(written), ["last words", "out"])
            self.assertIn("plait: rank 0", cause)

    def test_a_failure_ends_ranks_that_ignore_signals_or_are_stopped(self):
        failing = ["sh", "-c", "until [ -e go ]; do sleep 0.01; done; exit 9"]
        job, _ = self.started(2, "--grace", 100, "sh", "-c", STUBBORN, ":", *failing)
        self.wait_until(lambda: len(self.named("sleep")) >= 2)
        os.kill(self.named("sleep")[0], signal.SIGSTOP)
        (self.scratch / "go").touch()
        self.finish(job, 9)

    def test_a_program_that_cannot_start_gets_one_message(self):
        self.script("no-interpreter", "#!/no/such/shell\n")
        self.script("not-executable", "").chmod(0o644)
        for status, words, cause in (
            (127, ["absent"], "cannot run absent: not found in PATH"),
            (127, ["/no/such"], "cannot run /no/such: not found"),
            (127, ["./no-interpreter"], "interpreter"),
            (126, ["./not-executable"], "Permission denied"),
            (126, ["/"], "cannot run /"),
            (1, ["-wdir", "/no/such", "true"], "cannot enter the folder /no/such"),
            (127, ["sleep", 100, ":", "absent"], "rank 4"),
        ):
            self.assertIn(cause, self.failure(status, "-n", 4, *words))

    def test_timeout(self):
        message = self.failure(124, "--timeout", 0.2, "-n", 2, "sh", "-c", STUBBORN)
        self.assertIn("timed out after 0.2 s", message)
        self.failure(124, "-n", 2, "sleep", 100, env={"MPIEXEC_TIMEOUT": "0.1"})
        self.assertEqual(self.lines("--timeout", 100, "-n", 1, "true"), [])

    def test_ending_signals_reach_the_ranks(self):
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT:
            trap = f"trap 'sleep 0.$PLAIT_RANK; echo got; exit' {number:d}"
            job, _ = self.started(2, "sh", "-c", f"{trap}; echo ready; sleep 100 >&- 2>&- & wait")
            job.send_signal(number)
            output, errors = self.finish(job, 128 + number)
            self.assertEqual(output, "got\ngot\n")
            self.assertIn(f"mpirun received signal {number:d}", errors)
            self.assertEqual(self.job_processes(), {})

    def test_none_survives_the_grace(self):
        job, _ = self.started(2, "--grace", 0.1, "sh", "-c", f"{BROOD}; {STUBBORN}")
        job.terminate()
        self.finish(job, 143)

    def test_a_second_interrupt_cuts_the_grace_short(self):
        loop = "trap 'echo got' INT; echo ready; while :; do sleep 100 & wait; done"
        job, _ = self.started(1, "--grace", 100, "sh", "-c", loop)
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.stdout.readline(), "got\n")
        job.send_signal(signal.SIGINT)
        self.finish(job, 130)

    def test_user_signals_pass_through(self):
        for number in signal.SIGUSR1, signal.SIGUSR2:
            trap = f"trap 'echo got; exit 0' {number:d}; echo ready"
            job, _ = self.started(2, "bash", "-c", f"{trap}; while :; do read -rt 0.01; done")
            job.send_signal(number)
            self.assertEqual(self.finish(job), ("got\ngot\n", ""))

    def test_a_job_is_suspended_and_continued(self):
        job, pids = self.started(2, RANK, "init", "pid", "hang")

        def states():
            return {self.job_processes()[int(pid)][1] for pid in [job.pid, *pids]}

        job.send_signal(signal.SIGTSTP)
        self.wait_until(lambda: states() == {"T"})
        job.send_signal(signal.SIGCONT)
        self.wait_until(lambda: "T" not in states())
        job.terminate()
        self.finish(job, 143)

    def test_nohup_is_respected(self):
        job, _ = self.started(1, "sh", "-c", "echo; exec sleep 100", launcher=["nohup", "mpirun"])
        job.send_signal(signal.SIGHUP)
        job.terminate()
        self.finish(job, 143)

    def test_what_ranks_leave_running_ends_with_the_job(self):
        self.assertEqual(self.lines("-n", 2, "sh", "-c", f"{BROOD}; echo x"), ["x", "x"])

    def test_nothing_outlives_sigkill_of_mpirun(self):
        nested = f"1:run=mpirun -n 1 {RANK} init file hang"
        for kill in os.kill, os.killpg:
            steps = ["init", f"run={BROOD}", "0:file", nested, "hang"]
            job, files = self.started(2, RANK, *steps, start_new_session=True)
            kill(job.pid, signal.SIGKILL)
            self.wait_until_gone()
            self.assertEqual([file for file in files if Path(file).exists()], [])
            self.assertEqual(list(self.temporary.iterdir()), [])

    def test_a_signal_at_any_moment_of_the_start_leaves_nothing(self):
        for number in signal.SIGKILL, signal.SIGTERM:
            for delay in 0.001, 0.002, 0.004, 0.008, 0.016, 0.032:
                cut_short = ["timeout", "-s", f"{number:d}", str(delay), "mpirun", *self.where]
                job = self.start("-n", 20, RANK, "init", "hang", launcher=cut_short)
                self.assertNotEqual(job.wait(), 0)
                self.wait_until_gone()


class RemoteEnd(Remote, End):
    pass


class Helpers(JobTest):
    def test_nothing_outlives_sigkill_of_a_daemon_or_a_guardian(self):
        for where, host in ([], self.hosts[0]), (["-H", "far", *Remote.where[-2:]], "far"):
            for victim, status in ("plait-daemon", 1), ("plait-guardian", 143):
                job = self.start(*where, "-n", 1, RANK, "init", f"run={BROOD}", "file", "hang")
                file = Path(job.stdout.readline().strip())
                self.assertTrue(file.exists())
                os.kill(self.named(victim)[0], signal.SIGKILL)
                self.assertIn(f"host {host}", self.finish(job, status)[1])
                self.wait_until_gone()
                self.assertFalse(file.exists())


if __name__ == "__main__":
    unittest.main()
