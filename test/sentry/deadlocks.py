#!/usr/bin/env python3
"""A certain deadlock ends the job and is explained; a slow program is left alone."""

import os
import random
import re
import unittest

from plays import TCP, PlayTest

SLOW = "sleep=4.5"  # longer than it takes to find a deadlock
WORLD = "on MPI_COMM_WORLD"
RECV = rf"MPI_Recv from (\d) with tag 7 {WORLD} for \d+ s, waiting for rank \1"

# Ranks, script, and the lines of the report.
DEADLOCKS = [
    (2, "0:recv=1 1:recv=0", [f"rank 0: {RECV}", f"rank 1: {RECV}"]),
    (2, "0:longsend=1 1:longsend=0", ["rank 0: MPI_Send to 1", "rank 1: MPI_Send to 0"]),
    (1, "recv=0", ["rank 0: MPI_Recv from 0"]),
    (2, "0:ssend=1", ["rank 1: MPI_Finalize", "rank 0: MPI_Ssend to 1"]),
    (3, "0:recv=any", ["ranks 1-2: MPI_Finalize", "rank 0: MPI_Recv from any rank"]),
    (
        4,
        "allreduce 0-2:allreduce 3:probe=0",
        ["rank 3: MPI_Probe from 0", f"ranks 0-2: MPI_Allreduce #2 {WORLD} .* waiting for rank"],
    ),
    # A rank that computes does not save the others, and is not among them.
    (3, "0:recv=1 1:recv=0 2:until=never", ["rank 0: MPI_Recv", "rank 1: MPI_Recv"]),
    (
        3,
        "0:irecv=2 0:irecv=1 0:waitall 1:recv=0 2:until=never",
        [r"rank 0: MPI_Waitall \(a receive from 2 .*\) .* waiting for ranks 1-2", "rank 1: "],
    ),
    (3, "0:irecv=1 0:isend=2 0:waitany 1-2:recv=1", ["rank 0: MPI_Waitany", "ranks 1-2: "]),
    (2, "0:iallreduce 0:wait 1:recv=0", [r"rank 0: MPI_Wait \(allreduce on", "rank 1: "]),
    (2, "1:idup 0:isendrecv=1 wait", ["rank 0: MPI_Wait", "rank 1: MPI_Wait"]),
    (2, "0:recv_init=1 1:precv_init=0 start wait", ["rank 1: MPI_Wait", "rank 0: MPI_Wait"]),
    (2, "0:attach 0:bsend=1 0:detach 1:barrier", ["rank 0: MPI_Buffer_detach", "rank 1: "]),
    # A wildcard waits on its own communicator alone, here ranks 0, 3 and 1 in that order.
    (
        4,
        "0-1:split=0 3:split=0 2:split=1 name=trio 2:until=never recv=any",
        ["ranks 0-1, 3: MPI_Recv from any rank with tag 7 on trio"],
    ),
    # Every thread waits; and the last free one ends.
    (
        2,
        "multiple 0:spawn 0:probe=1 0:end 1:spawn 1:sleep=2 1:end 0:ssend=0 1:recv=0",
        ["rank 0: MPI_(Probe|Ssend) .* and MPI_(Probe|Ssend)", "rank 1: MPI_Recv from 0"],
    ),
]

CORRECT = [
    (3, f"2:{SLOW} 2:send=1 1:recv=2 1:send=0 0:recv=1"),
    (3, f"2:{SLOW} 2:send=0 0:recv=any 0:send=1 1:recv=0"),
    (3, f"2:{SLOW} 2:send=0 0:irecv=1 0:irecv=2 0:waitany 0:send=1 1:recv=0 1:send=0 0:waitall"),
    (3, f"1:{SLOW} 0:longsend=1 1:recv=0 barrier"),
    (2, f"0:{SLOW}"),
    (2, f"multiple 0:spawn 0:{SLOW} 0:send=1 0:end 1:recv=0 1:send=0 0:recv=1 join finalize"),
    # Ranks 1 and 2 wait for 0, and 0 for a collective that goes on behind their waits.
    (4, f"3:{SLOW} iallreduce 1-2:recv=0 wait 0:send=1 0:send=2"),
    (3, f"0:{SLOW} 1-2:barrier 0:barrier bcast=2"),
]


def random_script(dice, ranks):
    """The steps of a correct program, but half the time with two of one rank's exchanged."""
    steps = [[] for _ in range(ranks)]
    for _ in range(8):
        source, target = dice.sample(range(ranks), 2)
        if dice.random() < 0.2:
            for own in steps:
                own.append(("barrier", 0))
        else:
            steps[source].append((dice.choice(["ssend", "longsend"]), target))
            steps[target].append(("recv", source))
    own = max(steps, key=len)
    if dice.random() < 0.6:
        at = dice.randrange(len(own) - 1)
        own[at], own[at + 1] = own[at + 1], own[at]
    return steps


def runs_to_its_end(steps):
    """A plain model: both ends of a message, or all ranks of a barrier, step together."""
    left = [list(own) for own in steps]
    while any(left):
        heads = [own[0] if own else (None, 0) for own in left]
        pairs = [
            (rank, peer)
            for rank, (verb, peer) in enumerate(heads)
            if verb in ("ssend", "longsend") and heads[peer] == ("recv", rank)
        ]
        if all(verb == "barrier" for verb, _ in heads):
            pairs = [range(len(left))]
        if not pairs:
            return False
        for rank in pairs[0]:
            left[rank].pop(0)
    return True


class Deadlocks(PlayTest):
    def check_report(self, job, lines):
        errors = self.finish(job, 1)[1]
        self.assertEqual(errors.count("deadlock"), 1, errors)
        groups = re.findall(r"^  (ranks? \d.*)", errors, re.MULTILINE)
        self.assertEqual(len(groups), len(lines), errors)
        for line in lines:
            self.assertTrue(any(re.match(line, group) for group in groups), (line, errors))

    def check(self, deadlocks, correct, *options, **how):
        slow = [(script, self.play(n, script, *options, **how)) for n, script in correct]
        jobs = [(s, self.play(n, s, *options, **how), lines) for n, s, lines in deadlocks]
        for script, job, lines in jobs:
            with self.subTest(script):
                self.check_report(job, lines)
        for script, job in slow:
            with self.subTest(script):
                self.assertEqual(self.finish(job), ("", ""))

    def test_shared_memory(self):
        self.check(DEADLOCKS, CORRECT)

    def test_tcp(self):
        self.check([DEADLOCKS[1], DEADLOCKS[-1]], [CORRECT[3], CORRECT[6]], *TCP)

    def test_threads(self):
        progress = {"PLAIT_ASYNC_PROGRESS": "1"}
        self.check([DEADLOCKS[0], DEADLOCKS[-1]], [CORRECT[0], CORRECT[5]], env=progress)

    def test_random_programs_end_as_the_model_says(self):
        dice, jobs = random.Random(os.environ.get("TEST_SEED", "1")), []
        for _ in range(int(os.environ.get("TEST_PROGRAMS", "12"))):
            steps = random_script(dice, 4)
            words = [f"{r}:{verb}={peer}" for r, own in enumerate(steps) for verb, peer in own]
            words.insert(dice.randrange(len(words)), f"{dice.randrange(4)}:{SLOW}")
            jobs.append((runs_to_its_end(steps), words, self.play(4, " ".join(words))))
        self.assertEqual({ends for ends, _, _ in jobs}, {True, False})
        for ends, words, job in jobs:
            with self.subTest(" ".join(words)):
                self.assertEqual("deadlock" in self.finish(job, 0 if ends else 1)[1], not ends)

    def test_it_can_be_left_for_a_debugger_and_found_without_mpirun(self):
        alone = self.play(1, "recv=0", launcher=["sh", "-c", 'shift; exec "$@"'])
        job = self.play(2, DEADLOCKS[0][1], env={"PLAIT_DEADLOCK": "report"})
        self.assertIn("deadlock", job.stderr.readline())
        self.await_states(job.pid, ("waiting", [0]), ("waiting", [1]))
        job.terminate()
        self.assertNotIn("deadlock", self.finish(job, 128 + 15)[1])
        self.check_report(alone, ["rank 0: MPI_Recv from 0"])


if __name__ == "__main__":
    unittest.main()
