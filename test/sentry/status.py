#!/usr/bin/env python3
"""`plait status`, and the same report after a stall or a time limit."""

import os
import re
import shutil
import signal
import socket
import subprocess
import unittest

from plays import TCP, PlayTest

LATE = "3:send=2 2:recv=3 2:until=go allreduce"
LATE_STATES = ("outside", [2]), ("waiting", [0, 1, 3])
LATE_LINES = (
    r"\n  rank 2: outside MPI since MPI_Recv from 3 with tag 7 on MPI_COMM_WORLD for \d+ s \(.*\)"
    r"\n  ranks 0-1, 3: MPI_Allreduce #1 on MPI_COMM_WORLD for \d+ s, waiting for rank 2"
    r"\n  last calls of rank 2:\n    MPI_Init\n    MPI_Recv from 3 .*\n"
)
IMPATIENT = {"PLAIT_STALL_SECONDS": "1"}


class Status(PlayTest):
    def test_the_culprit_comes_first(self):
        for options in (), TCP:
            job = self.play(4, LATE.replace("go", f"go{len(options)}"), *options)
            report = self.await_states(job.pid, *LATE_STATES)
            self.assertEqual(report["groups"][1]["waiting_for"], [2])
            self.assertEqual(report["ranks"][3]["calls"][-1], "MPI_Allreduce #1 on MPI_COMM_WORLD")
            for name in report["job"], report["job"][:14], report["ranks"][1]["pid"]:
                text = self.ask(name).stdout
                self.assertRegex(text, rf"^job {report['job']}: \S*play, 4 ranks{LATE_LINES}$")
            self.release(f"go{len(options)}")
            self.assertEqual(self.finish(job), ("", ""))

    def test_each_state(self):
        script = "init 0:stop 1:irecv=0 1:poll 2:recv=0 3:until=go 0:send=1 0:send=2 finalize"
        job = self.play(5, script)
        states = [("stopped", [0]), ("outside", [3]), ("finalized", [4]), ("polling", [1])]
        report = self.await_states(job.pid, *states, ("waiting", [2]))
        self.assertEqual(report["groups"][0]["doing"], "stopped, outside MPI since MPI_Init")
        self.assertEqual(report["groups"][3]["doing"], "polling with MPI_Test")
        self.release()
        os.kill(report["ranks"][0]["pid"], signal.SIGCONT)
        self.finish(job)

    def test_a_rank_that_has_not_reached_mpi_init(self):
        job = self.play(3, "1:until=go init finalize 2:until=end")
        self.await_states(job.pid, ("unstarted", [1]), ("waiting", [0, 2]))
        self.release()
        self.await_states(job.pid, ("exited", [0, 1]), ("finalized", [2]))
        self.release("end")
        self.finish(job)

    def test_a_job_that_is_stopped_whole(self):
        job = self.play(4, LATE)
        self.await_states(job.pid, *LATE_STATES)
        job.send_signal(signal.SIGTSTP)
        report = self.await_states(job.pid, ("stopped", [2]), ("stopped", [0, 1, 3]))
        self.assertIn("stopped, in MPI_Allreduce #1", report["groups"][1]["doing"])
        job.send_signal(signal.SIGCONT)
        self.release()
        self.finish(job)

    def test_a_name_stays_text(self):
        job = self.play(2, 'split=0 name=a"\\\x1b[2J%s 0:until=go barrier')
        report = self.await_states(job.pid, ("outside", [0]), ("waiting", [1]))
        self.assertEqual(report["groups"][1]["doing"], 'MPI_Barrier #1 on a"\\?[2J%s')
        self.release()
        self.finish(job)

    def test_the_job_must_be_clear(self):
        jobs = [self.play(1, "until=go") for _ in range(2)]
        names = [self.await_states(job.pid, ("outside", [0]))["job"] for job in jobs]
        answer = self.ask()
        self.assertEqual((answer.returncode, answer.stdout), (1, ""))
        for name in names:
            self.assertRegex(answer.stderr, rf"{name}: \S*play, 1 rank\n")
        self.assertIn("you have no job 'nonesuch' on this host", self.ask("nonesuch").stderr)
        self.assertEqual(self.ask("a", "b").returncode, 2)
        self.release()
        for job in jobs:
            self.finish(job)


class Stalls(PlayTest):
    def test_each_stall_is_reported_once_and_so_is_a_time_limit(self):
        stalled = self.play(4, LATE, env=IMPATIENT)
        starting = self.play(2, "1:until=go init finalize", env=IMPATIENT)
        twice = self.play(2, "0:until=first barrier 1:until=go barrier", env=IMPATIENT)
        late = self.play(4, LATE.replace("go", "never"), "--timeout", 3)
        # Rank 0 waits long, but for a rank that gets on. In the next job nobody waits.
        busy = "1:ssend=2 2:sleep=0.05 2:recv=1 " * 80 + "1:send=0 0:recv=1"
        quiet = [
            self.play(3, busy, env={"PLAIT_STALL_SECONDS": "2"}),
            self.play(2, "sleep=4", env={"PLAIT_STALL_SECONDS": "2"}),
            self.play(2, "0:sleep=4 barrier", env={"PLAIT_STALL_SECONDS": "0"}),
        ]
        self.assertIn("rank 0: outside", self.next_report(twice))
        self.release("first")
        self.assertIn("rank 1: outside", self.next_report(twice))
        self.assertIn("rank 1: has not called MPI_Init", self.next_report(starting))
        report = self.next_report(stalled, lines=6)
        self.assertRegex(report, rf"^plait: .*stall: no progress for \d+ s.*{LATE_LINES}$")
        errors = self.finish(late, 124)[1]
        self.assertRegex(errors, rf"^plait: the job timed out after 3 s{LATE_LINES}$")
        for job in quiet:
            self.assertEqual(self.finish(job), ("", ""))
        self.release()
        for job in stalled, starting, twice:
            self.assertNotIn("stall", job.stderr.read())
            self.finish(job)


class Hosts(PlayTest):
    """On test/testbeds/hosts, where no host sees another's processes."""

    where = ["--host", "h2:2,h3:2", "--fanout", "1"]

    def test_from_any_host_and_only_for_the_owner(self):
        cycle = self.play(4, "0:recv=3 3:recv=0 1-2:until=never")
        job = self.play(4, LATE.replace("2:until", "2:stop 2:until"), env=IMPATIENT)
        states = ("stopped", [2]), ("waiting", [0, 1, 3])
        report = self.await_states(job.pid, *states)
        self.assertEqual([rank["host"] for rank in report["ranks"]], ["h2", "h2", "h3", "h3"])
        tool = shutil.which("plait")
        self.assertIn("rank 2: stopped", self.on("h2", tool, "status", report["job"]))
        self.check_strangers(job, tool)
        self.assertIn("rank 2: stopped", self.next_report(job))
        self.release()
        self.on("h3", "kill", "-CONT", report["ranks"][2]["pid"])
        self.finish(job)
        self.assertRegex(self.finish(cycle, 1)[1], "deadlock.*\n  rank 0: .*\n  rank 3: ")

    def on(self, host, *words):
        return subprocess.check_output(["ssh", host, *map(str, words)], text=True)

    def check_strangers(self, job, tool):
        """Neither the tool nor mpirun's desk tells another user anything."""
        self.scratch.chmod(0o755)
        shutil.copytree(os.path.dirname(os.path.dirname(tool)), self.scratch / "copy")
        nobody = "setpriv", "--reuid=65534", "env", f"PATH={self.scratch}/copy/bin"
        self.assertIn("you have no job", self.ask(job.pid, prefix=nobody).stderr)
        sockets = subprocess.check_output(["ss", "-Hxlp"], text=True)
        desk = "\0" + re.search(rf"@(\w+) .*pid={job.pid},", sockets)[1]
        for user, answers in (65534, False), (0, True):
            os.seteuid(user)
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(desk)
                os.seteuid(0)
                try:
                    connection.send(b"\0")
                    answer = connection.recv(100)
                except OSError:
                    answer = b""
                self.assertEqual(bool(answer), answers)


class Slurm(PlayTest):
    """On test/testbeds/slurm, with nodes that do not see each other's processes."""

    in_slurm = True

    def srun(self, script, **how):
        srun = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks-per-node=2", "--kill-on-bad-exit"]
        return self.play(4, script, launcher=srun, **how)

    def test_srun(self):
        script = "3:send=2 2:recv=3 2:stop 2:until=go allreduce"
        job = self.srun(script, env=IMPATIENT)
        self.assertRegex(self.next_report(job, 3), "rank 2: stopped.*\n  ranks 0-1, 3: MPI_Allr")
        number = subprocess.check_output(["squeue", "-h", "-o", "%A"], text=True).strip()
        cycle = self.srun("0:recv=3 3:recv=0 1-2:until=never")
        states = ("stopped", [2]), ("waiting", [0, 1, 3])
        self.await_states(f"{number}.0", *states)
        # From a host that sees none of its processes, and from one that sees half.
        self.await_states(number, *states, prefix=["unshare", "-pf", "--mount-proc"])
        node = ["srun", f"--jobid={number}", "--overlap", "-N1", "-n1", "-w", "n1"]
        self.await_states(number, *states, prefix=node)
        self.assertIn("no job '999' on this host, and Slurm", self.ask(999).stderr)
        self.release()
        subprocess.run(["scancel", "--signal=CONT", number], check=True)
        self.assertNotIn("stall", job.stderr.read())
        self.finish(job)
        self.assertRegex(cycle.communicate()[1], "deadlock.*\n  rank 0: .*\n  rank 3: ")


if __name__ == "__main__":
    unittest.main()
