#!/usr/bin/env python3
"""Which functions the generator makes of a body, and which bodies it refuses."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GENERATOR = Path(os.environ["SOURCE"]) / "src/mpi/generate.py"


class Generate(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.header = self.folder / "include/mpi.h"

    def generate(self, body, inside=""):
        (self.folder / "body.c").write_text(f"enum status {body}\n{{\n{inside}}}\n")
        command = [sys.executable, GENERATOR, "--plait-version", "1", "body.c"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def functions_of(self, body):
        self.assertEqual(self.generate(body).stderr, "")
        return set(re.findall(r" PMPI_(\w+)\(", self.header.read_text()))

    def test_body_serves_its_twins_and_no_others(self):
        self.assertEqual(self.functions_of("mpi_barrier(struct comm *comm)"), {"Barrier"})
        self.assertEqual(
            self.functions_of("mpi_barrier(struct comm *comm, struct form form)"),
            {"Barrier", "Ibarrier", "Barrier_init"},
        )
        self.assertEqual(
            self.functions_of("mpi_type_size(MPI_Datatype type, MPI_Count *size)"),
            {"Type_size", "Type_size_c", "Type_size_x"},
        )

    def test_body_that_does_not_fit_is_refused(self):
        for body, reason in {
            "mpi_barrier(struct group *group)": "`MPI_Comm comm` cannot become `struct group*`",
            "mpi_barrier(void)": "nothing takes `MPI_Comm comm`",
            "mpi_barrier(MPI_Comm comm, int more)": "nothing is left for `int more`",
            "mpi_buffer_attach(void *buffer, int size)": "`MPI_Count size` cannot become `int`",
        }.items():
            run = self.generate(body)
            self.assertNotEqual(run.returncode, 0)
            self.assertRegex(run.stderr, f"^body.c: .*{re.escape(reason)}")

    def test_editing_inside_a_body_leaves_the_header_alone(self):
        self.generate("mpi_finalize(void)")
        os.utime(self.header, (0, 0))
        self.assertEqual(self.generate("mpi_finalize(void)", "return OK;").returncode, 0)
        self.assertEqual(self.header.stat().st_mtime, 0)


if __name__ == "__main__":
    unittest.main()
