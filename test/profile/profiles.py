#!/usr/bin/env python3
"""mpirun --profile and --trace. `Hosts` and `Slurm` run in the test beds of those names."""

import json
import os
import re
import sys
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))
from jobs import AGENT, JobTest, Remote

SCENES = str(Path(os.environ["PLAIT_BUILD"]) / "test/profile/scenes")
MIB = 1 << 20
LATE = 0.04


def tables(errors):
    """{heading: {row: {column: text}}}"""
    found = {}
    for block in errors.split("\n\n")[1:]:
        (heading, *columns), *rows = (re.split(r"  +", line) for line in block.splitlines())
        columns = [word for text in columns for word in re.findall(r"(?:by |bytes )?\S+", text)]
        found[heading] = {name: dict(zip(columns, cells, strict=True)) for name, *cells in rows}
    return found


def calls_of(trace):
    """{rank: its calls, in order}"""
    calls = defaultdict(list)
    for event in sorted(trace, key=lambda event: event.get("ts", 0)):
        if event["name"].startswith("MPI_"):
            calls[event["pid"] - 1].append(event)
    return calls


class Case(JobTest):
    def profile(self, *words, **how):
        return tables(self.finish(self.start("--profile", "-n", 4, *words, **how))[1])

    def read(self, path):
        return json.loads(path.read_bytes().decode())["traceEvents"]

    def trace(self, *words, **how):
        """The events, and the job's standard error."""
        errors = self.finish(self.start("--trace", "t.json", "-n", 4, *words, **how))[1]
        return self.read(self.scratch / "t.json"), errors

    def check_calls(self, found, **expected):
        for name, figures in expected.items():
            row = found["call"][name]
            counted = tuple(int(row[key]) for key in ("calls", "bytes sent", "bytes received"))
            self.assertEqual(counted, figures, name)

    def check_transports(self, found, expected):
        rows = found["transport"].items()
        self.assertEqual({k: (int(r["messages"]), int(r["bytes"])) for k, r in rows}, expected)
        self.assertTrue(all(float(row["seconds"]) > 0 for _, row in rows))

    def check_token_order(self, trace):
        """No receive ends before its send begins, nor later than the next rank's does."""
        calls = calls_of(trace)
        errors = [e["args"]["clock error in ns"] / 1000 for e in trace if e["name"] == "start"]
        self.assertEqual(len(errors), 4)
        for rank in range(4):
            sends = [e for e in calls[rank] if e["name"] == "MPI_Send"]
            receives = [e for e in calls[(rank + 1) % 4] if e["name"] == "MPI_Recv"]
            self.assertEqual((len(sends), len(receives)), (20, 20))
            for send, receive in zip(sends, receives, strict=True):
                self.assertLess(send["ts"], receive["ts"] + receive["dur"] + 2 * max(errors))
        self.assertLess(max(errors), 50_000)

    def unblamed(self, lateness, words, excepted):
        """The ways of waiting in which the late rank does not get nearly all of the blame."""
        trace, errors = self.trace("--profile", *words, "late", lateness)
        waits = defaultdict(Counter)
        for calls in calls_of(trace).values():
            way = None
            for call in calls:
                if call["name"] in ("MPI_Comm_set_name", "MPI_Comm_dup"):
                    way = call["args"]["communicator"]
                    way = way if way.startswith("by_") else None
                if way:
                    waits[way][call["args"].get("waited for")] += call["dur"] / 1e6
        self.assertEqual(len(waits), 13)
        rank, row = next(iter(tables(errors)["waited for"].items()))
        wrong = {} if rank == "rank 2" and row["by ranks"] == "3" else {"table": errors}
        for way, blame in waits.items():
            others = sum(time for rank, time in blame.items() if rank not in (2, None))
            if way not in excepted and not others < LATE * lateness / 2 < blame[2]:
                wrong[way] = blame
        return wrong

    def check_blame(self, *words, excepted=()):
        # On a busy machine, others can truly be as late as rank 2. Then it has to be later.
        if self.unblamed(1, words, excepted):
            self.assertEqual(self.unblamed(15, words, excepted), {})


class Profile(Case):
    def test_bytes_of_messages(self):
        found = self.profile(SCENES, "bytes")
        self.check_calls(
            found,
            MPI_Send=(3, 400 + MIB, 0),
            MPI_Ssend=(1, 3 * 5 * 2 * 8, 0),
            MPI_Recv=(3, 0, 400 + MIB + 240),
            MPI_Isend=(4, 4 * 14, 0),
            MPI_Irecv=(4, 0, 0),
            MPI_Waitall=(4, 0, 4 * 14),
            MPI_Sendrecv=(4, 4 * 40, 4 * 40),
            MPI_Send_init=(4, 0, 0),
            MPI_Startall=(12, 12 * 9, 0),
            MPI_Wait=(24, 0, 12 * 9),
        )
        shm = 400 + MIB + 240 + 4 * 40 + 12 * 9
        self.check_transports(found, {"shm": (3 + 4 + 12, shm), "self": (4, 4 * 14)})

    def test_bytes_between_two_hosts(self):
        found = self.profile(*Remote.where, "-ppn", 2, SCENES, "bytes")
        ring = 2 * 40 + 6 * 9
        expected = {"shm": (1 + 8, 400 + ring), "ofi:tcp": (2 + 8, MIB + 240 + ring)}
        self.check_transports(found, expected | {"self": (4, 4 * 14)})

    def test_bytes_of_collectives(self):
        found = self.profile(SCENES, "collectives")
        self.check_calls(
            found,
            MPI_Allreduce=(12, 12 * 4000, 12 * 4000),
            MPI_Bcast=(4, 500, 3 * 500),
            MPI_Alltoall=(4, 16 * 6, 16 * 6),
            MPI_Gatherv=(4, 40, 40),
            MPI_Scatter=(4, 4 * 20, 4 * 20),
            MPI_Reduce_scatter=(4, 4 * 40, 40),
            MPI_Iallgather=(4, 4 * 3, 16 * 3),
        )
        direct = found["transport"]["shm, direct"]
        self.assertEqual((int(direct["messages"]), int(direct["bytes"])), (20, 48000 + 500 + 96))

    def test_the_late_rank_is_named(self):
        self.check_blame(SCENES)

    def test_the_late_rank_is_named_through_a_schedule(self):
        self.check_blame("-x", "PLAIT_COLL_ALGORITHM=ring", SCENES)

    def test_alone_and_only_when_asked(self):
        job = self.start(SCENES, "many", launcher=[], env={"PLAIT_PROFILE": "1"})
        self.check_calls(tables(self.finish(job)[1]), MPI_Comm_size=(10, 0, 0))
        self.assertEqual(self.lines(SCENES, "many", launcher=[]), ["begun"])

    def test_all_ranks_must_ask(self):
        words = SCENES, "many", ":", "-x", "PLAIT_PROFILE=1", "-n", 1, SCENES, "many"
        self.assertIn("PLAIT_PROFILE=1, but rank 0 has", self.failure(13, "-n", 1, *words))


class Trace(Case):
    def test_calls_in_order_with_names_that_stay_text(self):
        name = b'"],\\ %s\n\t\xc3\xa9\xff'
        where = "--launch-agent", AGENT, "--host", "far:4", "--tag-output"
        trace, errors = self.trace(*where, SCENES, "token", os.fsdecode(name))
        self.assertEqual(errors, "")
        self.check_token_order(trace)
        send = [e for e in calls_of(trace)[3] if e["name"] == "MPI_Send"][5]
        text = name.decode(errors="replace")
        expected = {"sent": 1, "received": 0, "to": 0, "tag": 5, "communicator": text}
        self.assertEqual(send["args"], expected)
        names = [e["args"]["name"] for e in trace if e["name"] == "process_name"]
        self.assertEqual(names, [f"rank {rank} (far)" for rank in range(4)])

    def test_memory_is_bounded_and_the_loss_is_told(self):
        trace, errors = self.trace("-wdir", "/", "-x", "PLAIT_TRACE_SIZE=500K", SCENES, "many")
        kept = {rank: len(calls) for rank, calls in calls_of(trace).items()}
        self.assertEqual([kept[0], kept[2], kept[3]], [11] * 3)
        self.assertTrue(5000 < kept[1] < 10000)
        self.assertIn(f"lacks the last {10001 - kept[1]} calls of 1 rank,", errors)
        (mark,) = (event for event in trace if event["name"] == "later calls were dropped")
        self.assertEqual((mark["pid"] - 1, mark["args"]["calls"]), (1, 10001 - kept[1]))

    def test_a_loop_of_polls_is_few_events(self):
        tests = calls_of(self.trace(SCENES, "polls")[0])[0][1:]
        self.assertEqual(sum(event["args"].get("calls", 1) for event in tests), 10000)
        self.assertLess(len(tests), 5000)

    def test_a_file_that_cannot_be_written_is_refused_at_the_start(self):
        for status, job in (
            (2, self.start("--trace", "absent/t.json", "-n", 2, SCENES, "many")),
            (16, self.start(SCENES, "many", launcher=[], env={"PLAIT_TRACE": "absent/t.json"})),
        ):
            output, errors = self.finish(job, status)
            self.assertEqual(output, "")
            self.assertIn("cannot write the trace to absent/t.json: No such file", errors)

    def test_a_job_that_outlives_a_rank_says_what_is_missing(self):
        trace, errors = self.trace("--with-ft", "--profile", SCENES, "loss", 2)
        self.assertEqual(sorted(calls_of(trace)), [0, 1, 3])
        self.assertIn("profile of 3 ranks", errors)
        self.assertIn("the profile lacks 1 lost rank\n", errors)
        errors = self.finish(self.start("--with-ft", "--profile", "-n", 3, SCENES, "loss", 0))[1]
        self.assertEqual(errors.count("there is no profile or trace, since rank 0 is lost"), 1)

    def test_a_full_disk_is_told(self):
        errors = self.finish(self.start("--trace", "/dev/full", "-n", 1, SCENES, "many"))[1]
        self.assertIn("cannot write the trace to /dev/full: No space left", errors)


class Threads(Case):
    def test_each_thread_has_a_track(self):
        trace, errors = self.trace("--profile", SCENES, "threads")
        self.check_calls(tables(errors), MPI_Sendrecv=(600, 2400, 2400))
        self.check_calls(tables(errors), MPI_Allreduce=(600, 2400, 2400))
        tracks = defaultdict(list)
        for calls in calls_of(trace).values():
            for call in calls:
                tracks[call["tid"]].append(call)
        self.assertEqual(sorted(map(len, tracks.values())), [7] * 4 + [100] * 12)
        for calls in tracks.values():
            for call, later in zip(calls, calls[1:], strict=False):
                self.assertLessEqual(call["ts"] + call["dur"], later["ts"] + 0.001)


class Hosts(Case):
    """mpirun is on h1, and the clock of h3 is a day ahead."""

    where = ["--host", "h2:2,h3:2"]

    def skewed(self):
        ahead = "unshare --time --monotonic 86400 --fork"
        text = f'#!/bin/sh\n[ "$(hostname)" = h2 ] || exec {ahead} "$@"\nexec "$@"\n'
        return self.script("skewed", text), SCENES

    def test_the_trace_reaches_a_folder_that_only_mpirun_has(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/run/tmp"))) / "t.json"
        self.lines("--trace", path, *self.skewed(), "token", "ring")
        self.check_token_order(self.read(path))

    def test_the_late_rank_is_named(self):
        self.check_blame(*self.skewed(), excepted=["by_full_ring"])


class Slurm(Case):
    in_slurm = True

    def test_the_parameters_work_under_srun(self):
        srun = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks-per-node=2"]
        settings = {"PLAIT_PROFILE": "1", "PLAIT_TRACE": "t.json"}
        errors = self.finish(self.start(SCENES, "token", "ring", launcher=srun, env=settings))[1]
        self.check_calls(tables(errors), MPI_Send=(80, 80, 0), MPI_Recv=(80, 0, 80))
        self.check_token_order(self.read(self.scratch / "t.json"))


if __name__ == "__main__":
    unittest.main()
