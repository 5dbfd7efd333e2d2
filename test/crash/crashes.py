#!/usr/bin/env python3
"""A crash is reported once, and changes nothing else. `Slurm` runs in test/testbeds/slurm."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))
from jobs import DEADLINE, HOST, JobTest, Remote

CRASHER = str(Path(os.environ["PLAIT_BUILD"]) / "test/crash/crasher")
SOURCE = Path(__file__).with_name("crasher.c")
WILD_LINE = 1 + SOURCE.read_text().partition("the wild store")[0].count("\n")
AFTER = "after MPI_Barrier #1 on MPI_COMM_WORLD"


def functions(report):
    return re.findall(r"^ +(?:#\d+ +|inlined in )(\S+)", report, re.MULTILINE)


class Crashes(JobTest):
    def setUp(self):
        super().setUp()
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def alone(self, manner, number=signal.SIGSEGV, program=CRASHER, **how):
        return self.finish(self.start(program, 0, manner, launcher=[], **how), -number)[1]

    def second_of_two(self, manner, number=signal.SIGSEGV):
        """The report, which mpirun follows with the cause of the job's end."""
        errors = self.finish(self.start("-n", 2, CRASHER, 1, manner), 128 + number)[1]
        report, _, cause = errors.rpartition("plait: ")
        self.assertIn(f"rank 1 ({HOST}) was killed by signal {number}", cause)
        self.assertEqual(report.count(f"plait: rank 1 ({HOST}) crashed with {number.name}"), 1)
        return report


class Reports(Crashes):
    def test_a_wild_store_alone(self):
        lines = self.alone("store").splitlines()
        head = f"plait: rank 0 ({HOST}) crashed with SIGSEGV at address 0x10, {AFTER}"
        self.assertEqual(lines[0], head)
        self.assertRegex(lines[1], rf"#0 +store_nowhere at crasher.c:{WILD_LINE} \(crasher\+0x")
        self.assertRegex(lines[2], r"#1 +main at crasher.c:\d+")

    def test_inside_a_call(self):
        report = self.second_of_two("send")
        self.assertRegex(report, "0x10, during MPI_Send to 0.* tag 7.* on MPI_COMM_WORLD")
        self.assertIn("libplait.so", report)
        self.assertIn("in_send", functions(report))

    def test_a_stack_overflow(self):
        report = self.second_of_two("overflow")
        self.assertIn("a stack overflow", report)
        self.assertRegex(report, r"descend .*, \d+ times\n  and so on")

    def test_abort(self):
        self.assertIn("give_up", functions(self.second_of_two("abort", signal.SIGABRT)))

    def test_in_several_threads_at_once(self):
        report = self.second_of_two("threads")
        self.assertRegex(report, r"in thread \d+ \(worker\)")
        self.assertEqual(functions(report)[:2], ["store_nowhere", "crash_aside"])

    def test_a_call_through_null_shows_its_caller(self):
        self.assertEqual(functions(self.alone("null"))[:3], ["?", "call_null", "main"])

    def test_a_bus_error(self):
        report = self.alone("bus", signal.SIGBUS)
        self.assertEqual(functions(report)[0], "past_the_file")
        self.assertNotIn("overflow", report)

    def test_with_the_locks_of_malloc_or_stdio_held(self):
        self.assertIn("in_malloc", functions(self.second_of_two("malloc", signal.SIGABRT)))
        self.assertIn("with_stdio_locked", functions(self.alone("stdio", signal.SIGABRT)))

    def test_a_smashed_stack_ends_the_walk_but_not_the_report(self):
        self.assertEqual(functions(self.alone("smash"))[:2], ["store_nowhere", "smash_stack"])

    def test_without_a_free_descriptor(self):
        self.assertRegex(self.second_of_two("descriptors"), r"#0 +\? \(crasher\+0x")

    def test_after_finalize(self):
        self.assertIn("after MPI_Finalize", self.second_of_two("finalized"))

    def test_names_need_no_debugging_information(self):
        stripped = self.scratch / "stripped"
        subprocess.run(["strip", "--strip-debug", "-o", stripped, CRASHER], check=True)
        self.assertRegex(self.alone("store", program=stripped), r"#0 +store_nowhere \(stripped\+")

    def test_under_a_script_that_hides_the_status(self):
        script = self.script("wrapper", f"#!/bin/sh\n{CRASHER} 1 store\nexit 0\n")
        self.assertIn("store_nowhere", functions(self.finish(self.start("-n", 2, script), 1)[1]))

    def test_ranks_that_crash_alike_on_two_hosts_give_one_report(self):
        job = self.start(*Remote.where, "-n", 8, CRASHER, "all", "store")
        errors = self.finish(job, 128 + signal.SIGSEGV)[1]
        self.assertEqual((errors.count("crashed with"), errors.count("plait: ")), (1, 2), errors)
        self.assertEqual(functions(errors).count("store_nowhere"), 1)


class Undisturbed(Crashes):
    def test_handlers_of_the_program_stay(self):
        for manner in "handled", "handled-late":
            self.assertEqual(self.lines(CRASHER, 0, manner, launcher=[]), ["recovered"])

    def test_a_child_is_no_rank(self):
        self.assertEqual(self.lines(CRASHER, 0, "child", launcher=[]), ["the child had signal 11"])

    def test_it_can_be_switched_off(self):
        self.assertEqual(self.alone("store", env={"PLAIT_CRASH_REPORT": "0"}), "")

    def test_a_sanitizer_reports_for_itself(self):
        for kind in "address", "thread":
            program = self.scratch / kind
            flags = ["-D_GNU_SOURCE", "-w", f"-fsanitize={kind}", "-o", program]
            subprocess.run(["mpicc", *flags, SOURCE], check=True)
            quickly = {f"{kind[0].upper()}SAN_OPTIONS": "symbolize=0"}
            job = self.start(program, 0, "store", launcher=[], env=quickly)
            errors = job.communicate(timeout=DEADLINE)[1]
            self.assertIn(f"{kind.title()}Sanitizer: SEGV on unknown address", errors)
            self.assertNotIn("plait: ", errors)

    def test_the_core_shows_the_crash(self):
        if Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/" or not shutil.which("gdb"):
            self.skipTest("this needs gdb, and cores in the current folder")
        hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
        self.assertIn("crashed with", self.alone("store"))
        (core,) = self.scratch.glob("core*")
        commands = ["-ex", "frame", "-ex", "print $_siginfo._sifields._sigfault.si_addr"]
        shown = self.finish(self.start("-batch", *commands, CRASHER, core, launcher=["gdb"]))[0]
        self.assertRegex(shown, rf"#0 .*store_nowhere .*crasher.c:{WILD_LINE}\n")
        self.assertIn("(void *) 0x10\n", shown)


class Slurm(Crashes):
    in_slurm = True

    def test_ranks_of_a_host_that_crash_alike_give_one_report(self):
        srun = ["srun", "--mpi=pmix", "--nodes=1", "--overcommit", "-n", "6"]
        job = self.start(CRASHER, "all", "store", launcher=srun)
        errors = job.communicate(timeout=DEADLINE)[1]
        self.assertNotEqual(job.returncode, 0)
        self.assertEqual(len(re.findall(r"plait: rank \d \(n\d\) crashed with", errors)), 1, errors)
        self.assertEqual(functions(errors)[:2], ["store_nowhere", "main"])


if __name__ == "__main__":
    unittest.main()
