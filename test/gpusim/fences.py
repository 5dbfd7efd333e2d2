#!/usr/bin/env python3
"""Takes each fence, barrier, acquire and release out of the shipped kernels in turn, as the
simulator loads their PTX, and expects test/gpu/resident to fail without it."""

import itertools
import os
import re
import subprocess
import unittest

SIMULATE = os.path.join(os.environ["SOURCE"], "tools/simulate-gpus")


class Fences(unittest.TestCase):
    def test_every_one_is_needed(self):
        needless = []
        for number in itertools.count(1):
            command = [SIMULATE, "--races", "--weaken", str(number), "test/gpu/resident"]
            run = subprocess.run(command, text=True, capture_output=True)
            weakened = re.search(r"weakened (.*)", run.stderr)
            if not weakened:
                break
            print(weakened[1], "is needed" if run.returncode else "was not missed", flush=True)
            if run.returncode == 0:
                needless.append(weakened[1])
        # That run had the whole kernel.
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertGreater(number, 1, "the kernels have nothing to take out")
        self.assertEqual(needless, [])


if __name__ == "__main__":
    unittest.main()
