#!/usr/bin/env python3
"""spin finds no lost wake-up in sleep.pml, and finds one as soon as any safeguard is taken out."""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).resolve().with_suffix(".pml")
SOURCE = MODEL.parents[2] / "src"
FAULTS = dict(re.findall(r"^#define (\w+_\w+_\w+) (\d+)$", MODEL.read_text(), re.MULTILINE))

# Each fault: where it loses a wake-up, whether only by overtaking, and the safeguard in the code.
SAFEGUARDS = {
    "NO_FENCE_AFTER_FLAG": ("ring", 0, "btl/shm/segment.c", "atomic_store(…sleeping, true)"),
    "NO_FENCE_IN_BELL": ("circle", 0, "btl/shm/bell.h", "atomic_fetch_or(&bell->summary"),
    "NO_TURN_AFTER_ARMING": ("ring", 0, "pml/progress.c", "progress_wait(…turn()…rest(waiter)"),
    "NO_LOOK_AT_SLOT_AFTER_BELL": ("circle", 0, "coll/direct/circle.c", "bell_ring(…slot_has("),
    "NO_LOOK_AT_RESTING_RINGS": ("ring", 1, "btl/shm/shm.c", "prepare_sleep(…check_resting("),
    "NO_WAKE_AFTER_PACKET": ("ring", 0, "btl/shm/shm.h", "ring_commit(…bell_ring(…segment_wake("),
    "NO_WAKE_AFTER_FREEING": ("ring", 0, "btl/shm/shm.c", "ring_consume(…segment_wake("),
    "NO_WAKE_AFTER_ROUND": ("circle", 0, "coll/direct/circle.h", "_release);…bell_answer("),
    "FLAG_BEFORE_DRAINING": ("ring", 0, "btl/shm/segment.c", "recv(doorbell…sleeping, true)"),
    "SUMMARY_BEFORE_WORD": ("circle", 0, "btl/shm/bell.h", "_or(&bell->words…_or(&bell->summary"),
    "LONG_FIRST_NAP": ("ring circle", 1, "pml/progress.c", "waiter->nap = …: BTL_SHORT_NAP"),
    "LONG_NAP_AFTER_CALL": ("ring circle", 1, "btl/shm/segment.c", "recv(doorbell…BTL_SHORT_NAP"),
    "NO_NAP_RUNS_OUT": ("ring circle", 1, "pml/progress.c", "ppoll(watch.fds, watch.count, &limit"),
}


class Sleep(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        compiler = ["cc", "-w", "-O1", "-DSAFETY", "-DNOBOUNDCHECK", "-o", "pan", "pan.c"]
        for command in ["spin", "-a", MODEL], compiler:
            subprocess.run(command, cwd=cls.folder, check=True)

    def search(self, scene, overtaking, fault=0):
        settings = {"IN_CIRCLE": int(scene == "circle"), "OVERTAKING": overtaking, "FAULT": fault}
        output = subprocess.run(
            ["./pan", "-n", "-w21", "-m100000"],
            cwd=self.folder,
            env={name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
        ).stdout
        self.assertNotIn("max search depth too small", output)
        return output

    def test_no_wake_up_is_lost(self):
        for scene in "ring", "circle":
            for overtaking in 0, 1:
                output = self.search(scene, overtaking)
                self.assertIn("errors: 0", output)
                self.assertNotIn("Search not completed", output)
                states = re.search(r"(\d+) states, stored", output)[1]
                print(f"{scene}, overtaking {overtaking}: {states} states")

    def test_each_safeguard_is_needed(self):
        self.assertEqual(SAFEGUARDS.keys(), FAULTS.keys())
        for fault, (scenes, overtaking, _, _) in SAFEGUARDS.items():
            for scene in scenes.split():
                with self.subTest(fault=fault, scene=scene):
                    output = self.search(scene, overtaking, FAULTS[fault])
                    self.assertIn("pan:1: invalid end state", output)

    def test_each_safeguard_is_still_in_the_code(self):
        """Within one function. If this fails, change the model as the code has changed."""
        for fault, (_, _, path, text) in SAFEGUARDS.items():
            pattern = r"(?:(?!\n}).)*".join(map(re.escape, text.split("…")))
            self.assertTrue(re.search(pattern, (SOURCE / path).read_text(), re.DOTALL), fault)


if __name__ == "__main__":
    if not shutil.which("spin"):
        print("spin is not installed: run tools/install-deps")
        sys.exit(77)
    unittest.main()
