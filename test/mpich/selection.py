#!/usr/bin/env python3
"""mpirun --abi, with binaries that are linked by an rpath to a stand-in for MPICH."""

import csv
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["PLAIT_BUILD"])
SOURCE = Path(os.environ["SOURCE"])

# Like MPICH, it greets the launcher if there is one, and is otherwise alone.
STAND_IN = r"""
#include <stdlib.h>
#include <unistd.h>
int MPI_Init(void)
{
    char *fd = getenv("PMI_FD"), reply;
    return fd && write(atoi(fd), "cmd=init\n", 9) && read(atoi(fd), &reply, 1);
}
int MPI_Comm_size(int comm, int *size) { *size = 1; return 0; }
int MPI_Finalize(void) { return 0; }
void mpi_init_(void) {}
"""
PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
void mpi_init_(void) __attribute__((weak));
int main(int argc, char **argv)
{
    int size;
    if (getenv("IN_FORTRAN"))
        mpi_init_();
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d\n", size);
    fflush(stdout);
    return argc > 1 && system(argv[1]) ? 1 : MPI_Finalize();
}
"""


def run(*words, **how):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=60, **how)


class Selection(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        for name in "mpi", "mpich", "mpifort":
            library = cls.folder / f"lib{name}.so.12"
            soname = f"-Wl,-soname,{library.name}"
            run("cc", "-shared", "-fPIC", soname, "-o", library, "-xc", "-", input=STAND_IN)
            linked = [library, f"-Wl,--disable-new-dtags,-rpath,{cls.folder},-z,now"]
            source = [f"-I{BUILD}/test/mpich/include", "-xc", "-", "-xnone"]
            run("cc", *source, *linked, "-o", cls.folder / name, input=PROGRAM, check=True)
        run("mpicc", "-xc", "-", "-o", cls.folder / "standard", input=PROGRAM, check=True)

    def mpirun(self, *words, mpirun="mpirun"):
        return run(mpirun, *words, cwd=self.folder)

    def prints(self, wanted, *words, **how):
        done = self.mpirun(*words, **how)
        self.assertEqual((done.stdout.split(), done.stderr, done.returncode), (wanted, "", 0))

    def refuses(self, wanted, *words, **how):
        done = self.mpirun(*words, **how)
        self.assertIn(wanted, done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertNotEqual(done.returncode, 0)

    def test_each_name_of_the_library_is_replaced(self):
        for name in "mpi", "mpich", "mpifort":
            self.prints(["2", "2"], "--abi", "mpich", "-n", 2, f"./{name}")

    def test_a_binary_with_its_own_mpich_is_told_what_to_do(self):
        self.refuses("mpirun --abi mpich", "-n", 2, "./mpi")
        self.refuses("mpirun --abi mpich", "-n", 2, "sh", "-c", "./mpi; true")

    def test_it_can_be_left_alone(self):
        self.prints(["1", "1"], "--abi", "none", "-n", 2, "./mpi")

    def test_a_ranks_child_is_left_alone(self):
        self.prints(["1", "1"], "-n", 1, "./standard", "./mpi")

    def test_programs_of_both_kinds_share_a_job(self):
        first = ["--abi", "mpich", "./mpi", ":", "./mpich"]
        self.prints(["3"] * 3, *first, ":", "--abi", "standard", "./standard")

    def test_a_nested_job_inherits_the_choice(self):
        self.prints(["1", "2", "2"], "--abi", "mpich", "-n", 1, "./mpi", "mpirun -n 2 ./mpich")

    def test_other_preloads_stay_in_front(self):
        words = ["--abi", "mpich", "-n", 1, "-x", "LD_PRELOAD=libm.so.6", "printenv", "LD_PRELOAD"]
        self.assertRegex(self.mpirun(*words).stdout, r"^libm.so.6:/.*/mpich/libmpi.so.12:")

    def test_mistakes_are_named(self):
        self.refuses("without --abi mpich", "--abi", "mpich", "-n", 2, "./standard")
        self.refuses("from Fortran", "--abi", "mpich", "-x", "IN_FORTRAN=1", "-n", 1, "./mpifort")
        self.refuses("is not mpich, standard or none", "--abi", "intel", "./mpi")

    def test_the_installation_can_be_moved(self):
        moved = shutil.copytree(BUILD / "stage", self.folder / "moved", symlinks=True)
        maps = f"grep -q {moved}/lib/libplait /proc/$PPID/maps"
        self.prints(["1"], "--abi", "mpich", "-n", 1, "./mpi", maps, mpirun=moved / "bin/mpirun")
        moved = moved.rename(self.folder / "with space")
        self.refuses("a space or a colon", "--abi", "mpich", "./mpi", mpirun=moved / "bin/mpirun")

    def test_every_function_is_exported_weak_and_for_profilers(self):
        listing = run("nm", "-D", "--defined-only", BUILD / "stage/lib/plait/mpich/libmpi.so.12")
        kinds = {line.split()[2]: line.split()[1] for line in listing.stdout.splitlines()}
        table = (SOURCE / "src/mpi/functions.tsv").read_text().splitlines()
        for name in (row["name"] for row in csv.DictReader(table, delimiter="\t")):
            self.assertEqual((name, kinds.get(name), kinds.get(f"P{name}")), (name, "W", "T"))
        self.assertEqual([name for name in kinds if not name.startswith(("MPI", "PMPI"))], [])


if __name__ == "__main__":
    unittest.main()
