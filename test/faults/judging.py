#!/usr/bin/env python3
"""The fault campaign's judge can fail a run. The class Leftovers needs test/testbeds/hosts."""

import os
import sys
import unittest
from pathlib import Path
from random import Random

sys.path.insert(0, os.path.join(os.environ["SOURCE"], "tools/campaign"))

from bed import Bed, run  # noqa: E402
from faults import FAULTS  # noqa: E402
from job import SETUPS  # noqa: E402
from judge import Expectation, Outcome, judge  # noqa: E402
from trial import make_plan  # noqa: E402

FIRST, BOTH = "rank 0 is right\n", "rank 1 is right\nrank 0 is right\n"
DEATH = "plait: rank 1 (h2) was killed by signal 9 (Killed)\n"
WARNING = "plait: a rail has failed between ranks 0 and 1.\n  ofi:tcp from rail0 10.80.0.1:1\n"
KILLED = Expectation("rank 1 .* signal 9")
SURVIVABLE = Expectation(KILLED.cause, losable=frozenset([1]))


class Judge(unittest.TestCase):
    def test_endings(self):
        for ending, expected, status, output, errors in [
            ("right", Expectation(), 0, BOTH, ""),
            ("failed", Expectation(), 0, FIRST, ""),
            ("failed", Expectation(), 1, BOTH, DEATH),
            ("named", KILLED, 137, "", DEATH),
            ("failed", KILLED, 137, "", DEATH.replace("rank 1", "rank 0")),
            ("failed", KILLED, None, "", DEATH),
            ("failed", KILLED, 0, FIRST, DEATH),
            ("failed", KILLED, 137, "", DEATH + "WRONG DATA on rank 0"),
            ("survived", SURVIVABLE, 0, FIRST, DEATH),
            ("failed", SURVIVABLE, 0, FIRST, ""),
            ("failed", Expectation(KILLED.cause, must_go_on=True), 137, "", DEATH),
            ("failed", SURVIVABLE, 0, "", DEATH),
            ("failed", Expectation(losable=frozenset([0, 1]), cause="signal"), 0, "", DEATH),
            ("named", Expectation(silent_status=-9), -9, "", ""),
            ("failed", Expectation(silent_status=-9), -11, "", ""),
            ("failed", Expectation(report="stopped"), 0, BOTH, ""),
            ("right", Expectation(rails=("rail0",)), 0, BOTH, WARNING),
            ("failed", Expectation(rails=("rail0",)), 0, BOTH, WARNING * 2),
            ("failed", Expectation(rails=("rail1",)), 0, BOTH, WARNING),
        ]:
            with self.subTest(expected=expected, status=status, output=output, errors=errors):
                self.assertEqual(judge(expected, Outcome(2, status, output, errors)).ending, ending)

    def test_a_leftover_spoils_a_right_answer(self):
        verdict = judge(Expectation(), Outcome(2, 0, BOTH, "", ["file /tmp/x"]))
        self.assertEqual(verdict.complaint, "left behind: file /tmp/x")

    def test_the_seeds_cover_every_fault_on_every_setup_that_can_have_it(self):
        plans = [make_plan(seed, Random(seed)) for seed in range(520)]
        self.assertEqual(plans[77], make_plan(77, Random(77)))
        self.assertEqual(
            {(plan.fault, plan.shape.setup) for plan in plans},
            {(f, setup) for f in FAULTS for setup in SETUPS if setup.hosts == 2 or 0 in f.rails},
        )


class Leftovers(unittest.TestCase):
    def test_they_are_found_on_either_host_and_cleared(self):
        bed = Bed()
        self.assertEqual(bed.leftovers(), [])
        run("ssh h2", "touch /tmp/a $TMPDIR/b /dev/shm/c; setsid sleep 99 >/dev/null 2>&1 &")
        Path("/dev/shm/d").mkdir()
        self.assertEqual(sorted(path.name for path in bed.files()), list("abcd"))
        self.assertEqual({process.host for process in bed.visitors()}, {"h2"})
        bed.clear()
        self.assertEqual(bed.leftovers(), [])


if __name__ == "__main__":
    unittest.main()
