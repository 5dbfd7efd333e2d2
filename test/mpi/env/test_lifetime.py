#!/usr/bin/env python3
"""What a process prints, and how it ends, in each scene of scenes.c."""

import os
import subprocess
import unittest

ERR_COUNT, ERR_GROUP, ERR_ARG, ERR_OTHER = 2, 9, 13, 16


def play(scene, ranks=0, **variables):
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    command = [*launcher, "test/mpi/env/scenes", scene]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=os.environ | variables
    )


class Lifetime(unittest.TestCase):
    def assert_ends(self, run, status, message):
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertEqual(run.stderr.count(message), 1, run.stderr)

    def test_finalize_deletes_attributes_while_mpi_still_works(self):
        run = play("phases")
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        self.assertEqual(run.stdout, "before 0 0\nnewer 1 0\nolder 1 0\nworld 1 0\nafter 1 1\n")

    def test_profiler_sees_only_the_programs_calls(self):
        run = play("profile", 2)
        self.assertEqual((run.returncode, run.stdout), (0, "intercepted 1\n" * 2), run.stderr)

    def test_calls_out_of_order_are_fatal(self):
        for scene, message in {
            "before_init": "MPI_Barrier: called before MPI_Init",
            "after_finalize": "MPI_Barrier: called after MPI_Finalize",
            "init_twice": "MPI_Init: MPI is already initialized",
            "init_again": "MPI_Init: MPI cannot be initialized again",
        }.items():
            for ranks in (0, 3):
                with self.subTest(scene=scene, ranks=ranks):
                    self.assert_ends(play(scene, ranks), ERR_OTHER, message)

    def test_failed_init_says_why(self):
        self.assert_ends(play("bad_thread_level"), ERR_ARG, "3 is not a thread level")
        run = play("profile", PLAIT_DEBUG="loud")
        self.assertNotEqual(run.returncode, 0)
        self.assertRegex(run.stderr, "MPI_Init: .*PLAIT_DEBUG")

    def test_error_of_every_rank_is_printed_once(self):
        message = "MPI_Send: the count is negative (-1) (MPI_ERR_COUNT)"
        self.assert_ends(play("all_fail", 4), ERR_COUNT, message)

    def test_abort_keeps_its_code_and_buffered_output(self):
        for ranks in (0, 3):
            run = play("last_rank_aborts", ranks)
            self.assert_ends(run, 42, "MPI_Abort")
            self.assertEqual(run.stdout, "last words\n")
        self.assertIn("rank 2", run.stderr)

    def test_programs_own_error_is_printed(self):
        self.assert_ends(play("own_error", 2), 1, "the mesh is torn")

    def test_world_takes_errors_without_a_communicator_until_self_has_a_handler(self):
        run = play("no_communicator")
        self.assertEqual(run.stdout, "returned\n")
        self.assert_ends(run, ERR_GROUP, "MPI_Group_size: the group is MPI_GROUP_NULL")


if __name__ == "__main__":
    unittest.main()
