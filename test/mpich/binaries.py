#!/usr/bin/env python3
"""Run binaries that others built for MPICH: Debian's NetPIPE, and conda-forge's h5py and mpi4py.

It fetches them into build/mpich-binaries with apt-get and micromamba, and installs nothing. So no
manifest lists it; run it after `make test-programs stage`.
"""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PLAIT_BUILD", SOURCE / "build"))
MPIRUN = BUILD / "stage/bin/mpirun"
DEBIAN, CONDA = BUILD / "mpich-binaries/debian", BUILD / "mpich-binaries/conda"

WRITER = """
import h5py, numpy
from mpi4py import MPI
assert MPI.Get_library_version().startswith("Plait") and MPI.COMM_WORLD.size == 4
rank = MPI.COMM_WORLD.rank
cells = numpy.arange(400 * 300).reshape(400, 300)
with h5py.File("data.h5", "w", driver="mpio", comm=MPI.COMM_WORLD) as file:
    file.create_dataset("rows", cells.shape, "i8")[rank::4] = cells[rank::4]
    columns = file.create_dataset("columns", cells.shape, "i8")
    packed = file.create_dataset("packed", cells.shape, "i8", chunks=(64, 64), compression="gzip")
    for data in columns, packed:
        with data.collective:
            data[:, rank * 75 : (rank + 1) * 75] = cells[:, rank * 75 : (rank + 1) * 75]
"""
READER = """
import mpi4py
mpi4py.rc.initialize = False
import h5py, numpy
with h5py.File("data.h5", "r", driver="sec2") as file:
    for name in "rows", "columns", "packed":
        print(name, numpy.array_equal(file[name], numpy.arange(400 * 300).reshape(400, 300)))
"""


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def output(self, *words, status=0):
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(list(map(str, words)), cwd=self.folder, timeout=300, **how)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def on_plait(self, ranks, *words):
        return self.output(MPIRUN, "--abi", "mpich", "-n", ranks, *words)


class Debian(Case):
    def test_netpipe_finds_its_messages_whole(self):
        program = DEBIAN / "usr/bin/NPmpich2"
        if not program.exists():
            self.output("apt-get", "download", "netpipe-mpich2")
            DEBIAN.mkdir(parents=True, exist_ok=True)
            self.output("dpkg-deb", "-x", next(self.folder.glob("*.deb")), DEBIAN)
        for mode in [], ["-a"], ["-S"]:  # plain, with receives posted ahead, and synchronous
            lines = self.on_plait(2, program, "-i", "-n", 5, "-u", 1 << 22, *mode)
            self.assertGreater(lines.count("Integrity check passed"), 30)
            self.assertNotIn("fail", lines)


@unittest.skipUnless(shutil.which("micromamba"), "micromamba is not installed")
class CondaForge(Case):
    python = CONDA / "bin/python"

    def setUp(self):
        super().setUp()
        if not self.python.exists():
            packages = ["h5py=*=mpi_mpich*", "mpi4py", "mpich>=5"]
            self.output("micromamba", "create", "-qy", "-p", CONDA, "-c", "conda-forge", *packages)

    def test_four_ranks_write_what_one_process_reads(self):
        self.on_plait(4, self.python, "-c", WRITER)
        lines = self.output(self.python, "-c", READER).splitlines()
        self.assertEqual(lines, ["rows True", "columns True", "packed True"])

    def test_without_the_option_it_is_suggested(self):
        words = [MPIRUN, "-n", 2, self.python, "-c", "from mpi4py import MPI"]
        self.assertIn("mpirun --abi mpich", self.output(*words, status=1))

    def test_our_tests_pass_with_mpichs_header_and_rpath(self):
        sources = [path for path in (SOURCE / "test/mpich").glob("*.c") if path.stem != "cost"]
        sources.append(SOURCE / "test/support/harness.c")
        flags = [f"-I{CONDA}/include", f"-I{SOURCE}/test", f"-L{CONDA}/lib", "-pthread"]
        libraries = ["-Wl,--no-as-needed", "-lmpicxx", "-lmpifort", "-lmpi"]
        rpath = f"-Wl,--disable-new-dtags,-rpath,{CONDA}/lib"
        self.output("cc", "-D_GNU_SOURCE", *flags, *sources, *libraries, rpath)
        self.assertIn("a_handler_gets", self.on_plait(3, "./a.out"))

    def test_our_table_has_mpichs_values(self):
        rows = (SOURCE / "src/mpich/constants.tsv").read_text().splitlines()[1:]
        checks = "".join(
            f'if ((int)(long){name} != (int){value}) puts("{name}");\n'
            for name, _, value in map(str.split, rows)
        )
        source = self.folder / "check.c"
        source.write_text(f"#include <mpi.h>\n#include <stdio.h>\nint main(void) {{{checks}}}")
        self.output("cc", f"-I{CONDA}/include", source)
        self.assertEqual(self.output("./a.out"), "")


if __name__ == "__main__":
    unittest.main()
