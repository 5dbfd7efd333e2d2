#!/usr/bin/env python3
"""Spawning, ports, names and sessions: the scenes of processes.c."""

import os
import shlex
import subprocess
import tempfile
import unittest

PROGRAM = os.path.abspath("test/mpi/comm/processes")
LAUNCHERS = "", "mpirun -n 2", "mpirun -n 2 --btl ofi:tcp"


class Scene(unittest.TestCase):
    environment = {"PLAIT_NET_INTERFACES": "lo"}

    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=os.getcwd())
        self.addCleanup(folder.cleanup)
        self.names = folder.name

    def start(self, launcher, *words):
        env = os.environ | self.environment | {"PLAIT_NAMES_FOLDER": self.names}
        command = ["timeout", "100", *shlex.split(launcher), PROGRAM, *words]
        return subprocess.Popen(
            command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def finish(self, job, status=0):
        log = job.communicate()[0]
        self.assertEqual(job.returncode, status, log)
        self.assertNotIn("is ignored", log)
        return log

    def play(self, launcher, *words, status=0):
        return self.finish(self.start(launcher, *words), status)

    def serve(self, server, *clients):
        name = "a service/with odd ü characters"
        jobs = [self.start(server, "server", name)]
        for job in jobs + [self.start(client, "client", name) for client in clients]:
            self.finish(job)
        self.assertEqual(os.listdir(self.names), [])


class Spawn(Scene):
    def test_children_get_their_arguments_as_they_are(self):
        for launcher in LAUNCHERS:
            with self.subTest(launcher):
                log = self.play(launcher, "family", "wdir", "/")
                self.assertRegex(log, r"child 0 of 3, app 0, .*: \[a b\] \[:\] \[-n\] \[\$HOME\]\n")
                self.assertRegex(log, r"child 2 of 3, app 1, on \S+ in /:\n")

    def test_cousins_are_introduced(self):
        self.play("", "cousins")
        self.play("mpirun -n 1 --btl ofi:tcp", "cousins")

    def test_messages_outlast_a_child(self):
        for launcher in "", "mpirun -n 1 --btl ofi:tcp":
            self.assertIn("has finished its work and ended", self.play(launcher, "late_reader"))

    def test_a_dead_child_is_named(self):
        log = self.play("mpirun -n 1", "bereaved", status=101)
        self.assertRegex(log, r"MPI_\w+: process \d+ \(\S+\) is lost")

    def test_the_job_waits_for_its_children_and_fails_with_them(self):
        log = self.play("mpirun -n 2", "hasty", status=3)
        self.assertIn("the straggler has finished", log)

    def test_a_program_that_does_not_start(self):
        self.assertIn("/no/such/program", self.play("mpirun -n 2", "barren", "/no/such/program"))
        self.assertIn("ended without calling MPI_Init", self.play("", "barren", "true"))


class Ports(Scene):
    def test_between_jobs(self):
        self.serve("mpirun -n 2", "mpirun -n 2 --profile", "")

    def test_within_a_job(self):
        self.play("mpirun -n 3", "halves")
        self.play("mpirun -n 2", "over_socket")

    def test_errors(self):
        self.assertIn("the port is closed", self.play("mpirun -n 2", "bad_ports"))
        self.assertEqual(os.listdir(self.names), [])


class Sessions(Scene):
    # Started again, PMIx leaks a string of asprintf's. The quick unwinder stops in libc, short of
    # the frame that leaks.supp names.
    environment = Scene.environment | {
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":fast_unwind_on_malloc=0"
    }

    def test_in_any_order_with_the_world(self):
        for launcher in LAUNCHERS:
            for letters in "wssw", "wiwf", "oifwc", "ifww":
                with self.subTest(launcher=launcher, letters=letters):
                    self.play(launcher, "sessions", letters)

    def test_threads(self):
        self.play("mpirun -n 2", "sessions", "tt")

    def test_one_that_is_left_open_is_named(self):
        log = self.play("mpirun -n 2", "sessions", "o", status=1)
        self.assertIn("exited without calling MPI_Finalize", log)


class Hosts(Scene):
    environment = {}

    def test_children_take_the_free_slots_or_the_named_host(self):
        log = self.play("mpirun -n 2 -H h1:1,h2:2", "family", "host", "h3")
        self.assertRegex(log, "child 0 of 3, app 0, on h2")
        self.assertRegex(log, "child 2 of 3, app 1, on h3")
        self.assertIn("app 1, on h2", self.play("", "family", "host", "h2"))

    def test_ports(self):
        self.serve("mpirun -H h1,h2", "mpirun -H h3:2", "")

    def test_a_session_after_the_world(self):
        self.play("mpirun -H h1,h2", "sessions", "ifw")


class Slurm(Scene):
    environment = {}

    def test_srun_cannot_spawn(self):
        log = self.play("srun --mpi=pmix -n 2", "barren", "true")
        self.assertIn("Start the job with mpirun", log)

    def test_sessions_and_ports(self):
        self.play("srun --mpi=pmix -N 2 -n 2", "sessions", "wiwf")
        self.play("srun --mpi=pmix -N 2 -n 2", "halves")


if __name__ == "__main__":
    unittest.main()
