#!/usr/bin/env python3
"""A bundle works after it is moved, here on simulated GPUs."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

os.environ.pop("LD_LIBRARY_PATH", None)  # the limit on size is for the system's libraries
TOOLS = Path(os.environ["SOURCE"]) / "tools"


def run(*command):
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


class Bundle(unittest.TestCase):
    def test_a_moved_bundle_runs_tests_on_its_own_files(self):
        with tempfile.TemporaryDirectory() as folder:
            packed = run(TOOLS / "gpu-bundle", "--build", ".", f"{folder}/packed")
            self.assertEqual(packed.returncode, 0, packed.stdout)
            moved = Path(folder, "packed").rename(Path(folder, "moved"))

            again = run(TOOLS / "gpu-bundle", "--build", ".", moved)
            self.assertIn("exists", again.stdout)

            trace = "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={folder}/loaded"
            tested = run(TOOLS / "simulate-gpus", "env", *trace, moved / "run", "test", "gpu/watch")
            self.assertIn("1 passed, 0 failed, 0 skipped", tested.stdout)
            loaded = "".join(path.read_text() for path in Path(folder).glob("loaded.*"))
            self.assertIn(f"calling init: {moved}/python/", loaded)
            self.assertNotRegex(loaded, rf"calling init: (?!{moved}).*(python|libffi|libplait)")

            none = run(TOOLS / "simulate-gpus", "env", "CUDA_VISIBLE_DEVICES=", moved / "run")
            self.assertEqual((none.returncode, none.stdout), (77, "needs a real GPU\n"))


if __name__ == "__main__":
    unittest.main()
