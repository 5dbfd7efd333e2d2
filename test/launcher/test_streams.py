#!/usr/bin/env python3
"""Standard input, output and error."""

import os
import pty
import random
import select
import signal
import subprocess
import sys
import unittest
from collections import Counter

from jobs import DEADLINE, RANK, JobTest, Remote

# Writes numbered lines of its rank's letter, cut into pieces that have nothing to do with lines.
CHATTER = """
import os, random
letter = chr(ord("a") + int(os.environ["PLAIT_RANK"]))
lengths = [0, 1, 80, 4095, 4096, 70000] * 5 + [1500000]
for fd in 1, 2:
    text = "".join(f"{letter}{fd} {i} {letter * n}\\n" for i, n in enumerate(lengths)).encode()
    while text:
        text = text[os.write(fd, text[: random.choice([1, 100, 5000, 90000])]) :]
"""
LENGTHS = [0, 1, 80, 4095, 4096, 70000] * 5 + [1500000]
NOISE = random.Random(1).randbytes(3_000_000)


class Streams(JobTest):
    def check_chatter(self, text, writers):
        lines = text.splitlines()
        self.assertEqual(len(lines), len(writers) * len(LENGTHS))
        for writer in writers:
            expected = [f"{writer} {i} {writer[0] * n}" for i, n in enumerate(LENGTHS)]
            self.assertTrue([line for line in lines if line[:2] == writer] == expected, writer)

    def test_lines_arrive_whole_and_in_order(self):
        chatter = ["-n", 3, sys.executable, "-Ic", CHATTER]
        output, errors = self.finish(self.start(*chatter))
        self.check_chatter(output, ["a1", "b1", "c1"])
        self.check_chatter(errors, ["a2", "b2", "c2"])
        both = self.finish(self.start(*chatter, stderr=subprocess.STDOUT))[0]
        self.check_chatter(both, ["a1", "b1", "c1", "a2", "b2", "c2"])

    def test_a_last_line_without_an_end_is_kept_apart(self):
        output = self.finish(self.start("-n", 3, "printf", "x"))[0]
        self.assertEqual(output, "x\nx\nx")

    def test_tags(self):
        job = self.start("--tag-output", "-n", 2, "sh", "-c", r"printf 'a\n\nb'; echo c >&2")
        output, errors = self.finish(job)
        expected = [f"[{rank}] {line}" for rank in (0, 1) for line in ("", "a", "b")]
        self.assertEqual(sorted(output.splitlines()), expected)
        self.assertEqual(sorted(errors.splitlines()), ["[0] c", "[1] c"])

    def test_a_warning_is_printed_once_for_the_job(self):
        job = self.start("-n", 4, RANK, "init", "warn=a", "warn=ab", "warn=a", "finalize")
        self.assertEqual(sorted(self.finish(job)[1].splitlines()), ["plait: a", "plait: ab"])

    def test_input_reaches_rank_0_alone_byte_for_byte(self):
        job = self.start("-n", 3, "cat", stdin=subprocess.PIPE, text=False)
        self.assertTrue(self.finish(job, input=NOISE)[0] == NOISE)
        (self.scratch / "input").write_bytes(NOISE)
        with open(self.scratch / "input") as file:
            job = self.start("-n", 2, "cat", stdin=file, text=False)
            self.assertTrue(self.finish(job)[0] == NOISE)

    def test_input_that_nobody_reads_holds_nothing_up(self):
        with open("/dev/zero") as endless:
            self.assertEqual(self.lines("-n", 2, "echo", "x", stdin=endless), ["x", "x"])
        job = self.start("-n", 2, "true", stdin=subprocess.PIPE)
        self.assertEqual(job.wait(DEADLINE), 0)

    def test_closed_streams_are_no_error(self):
        closing = ["sh", "-c", 'exec mpirun "$@" <&- >&- 2>&-', "-", *self.where]
        self.assertEqual(self.lines("-n", 2, "sh", "-c", "cat; echo x", launcher=closing), [])

    def test_printed_lines_are_not_held_back(self):
        job = self.start("-n", 2, RANK, "init", "0:say=early", "hang")
        self.assertEqual(job.stdout.readline(), "early\n")
        job.terminate()
        self.finish(job, 143)

    def test_output_through_a_helper_is_drained(self):
        lines = self.lines("-n", 2, "bash", "-c", "exec > >(cat); seq 30000")
        self.assertEqual(Counter(lines), Counter(2 * [str(i + 1) for i in range(30000)]))

    def test_a_stalled_reader_stalls_the_writers_but_not_the_end(self):
        fail_later = "until [ -e go ]; do sleep 0.01; done; exit 3"
        job = self.start("-n", 1, "yes", ":", "sh", "-c", fail_later)
        self.wait_until(lambda: ("yes", "S") in self.job_processes().values())
        (self.scratch / "go").touch()
        self.wait_until(lambda: not self.named("yes"))
        self.assertLess(len(self.finish(job, 3)[0]), 20_000_000)

    def test_a_stalled_reader_does_not_keep_mpirun_from_a_signal(self):
        job = self.start("-n", 2, "yes")
        job.stdout.readline()
        job.terminate()
        self.assertEqual(job.wait(DEADLINE), 143)

    def test_a_reader_that_leaves_ends_the_job(self):
        job = self.start("-n", 2, "yes")
        job.stdout.readline()
        job.stdout.close()
        self.assertEqual(job.wait(DEADLINE), 128 + signal.SIGPIPE)
        self.assertEqual(job.stderr.read(), "")

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            self.assertIn("No space left", self.failure(1, "-n", 2, "echo", "x", stdout=full))

    def test_a_person_at_a_terminal_sees_a_prompt_and_answers_it(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        ask = '[ -t 1 ] && printf "name? " && read -r name && echo "hello $name"'
        job = self.start("-n", 1, "sh", "-c", ask, ":", "true", stdin=theirs, stdout=theirs)
        for awaited, answer in (b"name? ", b"you\n"), (b"hello you\r\n", b""):
            seen = b""
            while awaited not in seen:
                self.assertTrue(select.select([ours], [], [], DEADLINE)[0], seen)
                seen += os.read(ours, 100)
            os.write(ours, answer)
        self.finish(job)


class RemoteStreams(Remote, Streams):
    pass


if __name__ == "__main__":
    unittest.main()
