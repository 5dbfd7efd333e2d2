#!/usr/bin/env python3
"""tools/compare-mpis, as far as it goes without the other MPIs."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(os.environ["SOURCE"], "tools")
sys.path.insert(0, str(TOOLS / "compare"))

import tables  # noqa: E402
from scenarios import SCENARIOS  # noqa: E402


def compare(*words):
    prefix = f"--prefix={os.environ['PLAIT_BUILD']}/stage"
    return subprocess.run([TOOLS / "compare-mpis", prefix, *words], text=True, capture_output=True)


class Comparison(unittest.TestCase):
    def test_every_pattern_runs_and_finds_its_data_right(self):
        names = "p2p", "coll", "threads"
        with tempfile.NamedTemporaryFile("r") as file:
            quick = "--mpis=plait", "--rounds=1", "--batch=0.0002", f"--json={file.name}"
            run = compare(*quick, *names)
            self.assertEqual(run.returncode, 0, run.stderr)
            results = json.load(file)
        for name in names:
            self.assertEqual(list(results[name]["plait"]), SCENARIOS[name].cases)

    def test_a_case_is_held_against_its_best_peer_and_counts_for_at_most_3(self):
        times = {"intel": (100, 4), "mpich": (200, 3), "plait": (1, 4)}
        cases = "barrier:8", "split:8"
        results = {mpi: dict(zip(cases, each, strict=True)) for mpi, each in times.items()}
        self.assertIn("| `coll` | 1.50 | 0.75 | split", tables.summary({"coll": results}))

    def test_an_unknown_scenario_is_named(self):
        run = compare("p3p")
        self.assertEqual(run.returncode, 2)
        self.assertIn("'p3p' is not one of", run.stderr)


if __name__ == "__main__":
    unittest.main()
