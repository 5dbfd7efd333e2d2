#!/usr/bin/env python3
"""A program that nvcc links with the real CUDA runtime runs on the stand-in."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])


class Runtime(unittest.TestCase):
    def test_the_example_runs(self):
        nvcc = re.search(r"^NVCC = (.*)", Path("Makefile").read_text(), re.MULTILINE)[1]
        flags = ["-ccbin", "mpicxx", "-arch=sm_80", "--cudart", "shared", "--no-compress"]
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/average"
            subprocess.check_call([nvcc, *flags, SOURCE / "examples/average.cu", "-o", program])
            command = [SOURCE / "tools/simulate-gpus", "--gpus", "2", "mpirun", "-n", "2", program]
            output = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
        self.assertEqual(output, "the last average is 999.5\n")


if __name__ == "__main__":
    unittest.main()
