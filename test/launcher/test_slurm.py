#!/usr/bin/env python3
"""Jobs under a real Slurm. Runs on the log-in host of test/testbeds/slurm."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from jobs import ALLREDUCE, HERE, RANK, JobTest

WHOLE = [RANK, "init", "describe", "finalize"]
SRUN = ["srun", "--mpi=pmix", "--nodes=2"]
SALLOC = ["salloc", "--quiet", "--nodes=2", "--ntasks-per-node=2"]


class Slurm(JobTest):
    in_slurm = True

    def batch(self, *words):
        self.lines("--wait", "--quiet", "--output=log", *words, launcher=["sbatch"])
        return (self.scratch / "log").read_text()

    def test_srun_starts_ranks_directly(self):
        self.assertEqual(self.lines("-n", 4, ALLREDUCE, launcher=SRUN), ["4 6"])
        cyclic = ["--ntasks-per-node=2", "--distribution=cyclic"]
        ranks = self.descriptions(*cyclic, *WHOLE, launcher=SRUN)
        self.assertEqual(
            ranks[3]["peers"], [["n1", 0, -1], ["n2", 1, 0], ["n1", 0, -1], ["n2", 1, 1]]
        )
        self.assertEqual(len({rank["secret"] for rank in ranks}), 1)

    def test_an_abort_ends_the_step_and_is_explained(self):
        job = self.start("-n", 4, RANK, "init", "3:abort=5", "hang", launcher=SRUN)
        errors = job.communicate(timeout=60)[1]
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("plait: rank 3 (n2): gave up", errors)

    def test_a_child_of_a_rank_is_a_job_of_its_own(self):
        for command, size in (" ".join(WHOLE), 1), (" ".join(["mpirun -n 3", *WHOLE]), 3):
            ranks = self.descriptions(RANK, "init", f"1:run={command}", "finalize", launcher=SRUN)
            self.assertEqual([(r["size"], r["host"]) for r in ranks], [(size, "n2")] * size)

    def test_srun_without_pmix_names_the_option(self):
        job = self.start("-n", 2, ALLREDUCE, launcher=["srun"])
        output, errors = job.communicate(timeout=60)
        self.assertNotEqual(job.returncode, 0)
        self.assertEqual(output, "")
        self.assertIn("--mpi=pmix", errors)
        self.assertEqual(self.lines("-n", 1, ALLREDUCE, launcher=["srun"]), ["1 0"])

    def test_mpirun_takes_the_allocation_of_salloc(self):
        where = "echo $PLAIT_RANK $(hostname) $SLURMD_NODENAME"
        lines = self.lines("mpirun", "sh", "-c", where, launcher=SALLOC)
        self.assertEqual(lines, ["0 n1 n1", "1 n1 n1", "2 n2 n2", "3 n2 n2"])
        self.assertEqual(self.lines("mpirun", "--fanout=1", ALLREDUCE, launcher=SALLOC), ["4 6"])

    def test_settings_meant_for_ranks_do_not_reach_the_daemons_srun(self):
        allocation = [*SALLOC, "--cpus-per-task=2", "env", "SLURM_LABELIO=1", "mpirun"]
        self.assertEqual(self.lines("printenv", "SLURM_LABELIO", launcher=allocation), ["1"] * 4)

    def test_a_batch_script_may_run_a_program_alone(self):
        self.assertEqual(self.batch("--ntasks=4", f"--wrap={ALLREDUCE}"), "1 0\n")

    def test_the_example_batch_script(self):
        self.assertEqual(self.batch(HERE / "../../examples/slurm.sbatch", ALLREDUCE), "8 28\n")

    def test_nothing_outlives_sigkill_of_mpirun(self):
        job = self.start("mpirun", RANK, "init", "pid", "hang", launcher=SALLOC)
        ranks = [Path("/proc", job.stdout.readline().strip()) for _ in range(4)]
        os.kill(self.named("mpirun")[0], signal.SIGKILL)
        self.wait_until(lambda: not any(rank.exists() for rank in ranks), 10)
        job.communicate(timeout=60)
        self.wait_until_gone()

    def test_scancel_reaches_the_ranks(self):
        ranks = "trap 'echo got; exit' TERM; echo ready; sleep 100 & wait"
        job = self.start("mpirun", "sh", "-c", ranks, launcher=[*SALLOC, "--job-name=doomed"])
        for _ in range(4):
            job.stdout.readline()
        subprocess.check_call(["scancel", "--name=doomed"])
        self.assertIn("got", job.communicate(timeout=60)[0])
        self.assertNotEqual(job.returncode, 0)
        self.wait_until_gone()


if __name__ == "__main__":
    unittest.main()
