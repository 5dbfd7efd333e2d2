#!/usr/bin/env python3
"""mpicc, mpicxx and plait, as a user and a build system call them."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

STAGE = Path(shutil.which("mpicc")).resolve().parents[1]
HELLO = Path(__file__).resolve().parents[2] / "examples/hello.c"
CXX_PROGRAM = """
#include <mpi.h>
#include <iostream>
int main() { MPI_Init(nullptr, nullptr); std::cout << "from C++\\n"; return MPI_Finalize(); }
"""


def run(*words, **env):
    return subprocess.run(words, env=os.environ | env, capture_output=True, text=True, timeout=200)


class Case(unittest.TestCase):
    def output(self, *words, **env):
        done = run(*words, **env)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout


class Wrappers(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def shown(self, *words, **env):
        return shlex.split(self.output(*words, **env))

    def test_a_moved_installation_builds_and_runs_programs(self):
        moved = self.folder / "it's moved, here"
        shutil.copytree(STAGE, moved, symlinks=True)
        (self.folder / "link").symlink_to(moved / "bin/mpicc")
        program = self.folder / "hello"
        self.output(self.folder / "link", HELLO, "-o", program)
        self.assertIn("rank 1 of 2", self.output(moved / "bin/mpirun", "-n", "2", program))
        dynamic = self.output("readelf", "-d", program)
        self.assertIn(f"runpath: [{moved}/lib]", dynamic)
        self.assertNotIn("(RPATH)", dynamic)
        for binary in (program, moved / "bin/plait"):
            self.assertNotIn(str(STAGE), self.output("ldd", binary))
        self.assertIn(f"-I{moved}/include", self.shown(moved / "bin/mpicc", "-show"))

    def test_cxx_compiles_and_links_in_separate_steps(self):
        source, part, program = (self.folder / name for name in ("a.cpp", "a.o", "a"))
        source.write_text(CXX_PROGRAM)
        self.output("mpicxx", "-Wall", "-Wextra", "-Werror", "-c", source, "-o", part)
        self.output("mpic++", part, "-o", program)
        self.assertEqual(self.output(program), "from C++\n")

    def test_link_flags_come_last_and_only_when_linking(self):
        words = self.shown("mpicc", "-show", "a b.c", "-DX=$Y")
        self.assertLess(words.index("a b.c"), words.index("-lmpi_abi"))
        for stop in ("-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"):
            self.assertNotIn("-lmpi_abi", self.shown("mpicc", stop, "a.c", "-show"))
        self.assertEqual(self.output("mpicc", "-v", PLAIT_CC="echo").split()[-1], "-v")

    def test_what_is_shown_means_the_same_to_a_shell(self):
        odd = ["a b", "$HOME", "`x`", "'", '"', "\\", "", "*", "-I/a b"]
        line = self.output("mpicc", "-show", "-c", *odd, PLAIT_CC="printf %s,")
        self.assertTrue(self.output("sh", "-c", line).endswith(",".join(odd) + ","))

    def test_queries_of_build_systems(self):
        include, library = f"-I{STAGE}/include", f"-L{STAGE}/lib"
        for query, compiler, flags in [
            ("-showme:compile", False, [include]),
            ("--showme:link", False, [library]),
            ("-compile_info", True, [include]),
            ("-link_info", True, [include, library]),
        ]:
            words = self.shown("mpicc", query, PLAIT_CC="my-cc")
            self.assertEqual(words[0] == "my-cc", compiler)
            self.assertEqual([word for word in words if word[:2] in ("-I", "-L")], flags)
        self.assertEqual(self.shown("mpicc", "-showme:libs"), ["mpi_abi"])

    def test_the_compiler_can_be_chosen(self):
        chosen = {"PLAIT_CC": " ccache  gcc", "PLAIT_CXX": "clang++"}
        self.assertEqual(self.shown("mpicc", "-show", **chosen)[:2], ["ccache", "gcc"])
        self.assertEqual(self.shown("mpicxx", "-show", **chosen)[0], "clang++")
        self.assertEqual(run("mpicc", "a.c", PLAIT_CC="false").returncode, 1)
        missing = run("mpicc", "a.c", PLAIT_CC="no-such-cc")
        self.assertEqual(missing.returncode, 127)
        self.assertRegex(missing.stderr, "no-such-cc.*PLAIT_CC")


class Plait(Case):
    def test_help_and_version(self):
        self.assertIn("bench", self.output("plait", "--help"))
        self.assertRegex(self.output("plait", "--version"), r"^Plait \d+\.\d+\.\d+\n$")
        self.assertEqual(self.output("mpirun", "-n", "2", "plait", "bench", "-h").count("usage"), 1)

    def test_the_table_follows_its_definitions(self):
        command = "mpirun -n 3 plait bench allreduce --min 6 --max 1M --factor 16 --iterations 2"
        lines = self.output(*command.split()).splitlines()
        rows = [[float(word) for word in line.split()] for line in lines if line[0] != "#"]
        self.assertEqual([row[0] for row in rows], [4, 96, 1536, 24576, 393216])
        for size, microseconds, algorithm, bus, wrong in rows:
            self.assertAlmostEqual(
                algorithm, size / microseconds / 1e3, delta=algorithm / 50 + 1e-3
            )
            self.assertAlmostEqual(bus, algorithm * 4 / 3, delta=2e-3)
            self.assertEqual(wrong, 0)

    def test_wrong_elements_are_counted(self):
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/faulty.so"
            self.output(
                "mpicc", "-shared", "-fPIC", Path(__file__).with_name("faulty.c"), "-o", library
            )
            command = f"mpirun -n 2 -x LD_PRELOAD={library} plait bench allreduce --max 8"
            done = run(*command.split(), ASAN_OPTIONS="verify_asan_link_order=0")
        self.assertEqual((done.returncode, done.stdout.split()[-1]), (1, "2"))

    def test_mistakes_are_named(self):
        for words, message in [
            ("bnech", "no command 'bnech'"),
            ("bench", "name the collective"),
            ("bench allreduce --max lots", "--max lots is not a size"),
            ("bench allreduce --min 2M --max 1M", "--min is larger"),
            ("bench allreduce --factor 1", "from 2 to"),
            ("bench allreduce --min", "--min needs a value"),
            ("bench allreduce --fast", "no option --fast"),
        ]:
            done = run("plait", *words.split())
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
