#!/usr/bin/env python3
"""Each build system builds project/ against an installation that was moved, and runs it."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
STAGE = Path(shutil.which("mpicc")).resolve().parents[1]
MODULES = "/usr/share/modules/init/bash"
NEEDS = {"CMake": "cmake", "Meson": "meson", "Module": "/usr/bin/modulecmd"}


class Project(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.prefix = shutil.copytree(STAGE, Path(folder.name).resolve() / "moved", symlinks=True)
        self.project = shutil.copytree(HERE / "project", Path(folder.name) / "project")
        self.project.chmod(0o755)
        self.path = os.environ["PATH"].replace(f"{STAGE}/bin:", "")

    def shell(self, script, on_path=True):
        path = f"{self.prefix}/bin:{self.path}" if on_path else self.path
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.project,
            env={"PATH": path, "PREFIX": self.prefix, "SOURCE": HERE.parents[1]}
            | {"PLAIT_BUILD": STAGE.parent, "HOME": self.project},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def assert_runs(self, program):
        self.assertEqual(self.shell(f"mpirun -n 4 {program}"), "Plait adds the ranks to 6\n")
        libraries = self.shell(f"ldd {program}")
        self.assertRegex(libraries, f"libplait.so => {self.prefix}/")


class CMake(Project):
    def test_find_package(self):
        self.shell('cmake -B out -DMPI_HOME="$PREFIX"; cmake --build out', on_path=False)
        self.assert_runs("out/sum")
        self.assert_runs("out/sum++")
        self.assertIn("ranks to 3", self.shell("cd out; ctest -V", on_path=False))


class Meson(Project):
    def test_dependency(self):
        # Meson prefers Open MPI's pkg-config file, if there is one, to any wrapper.
        self.shell("PKG_CONFIG_LIBDIR=/nowhere meson setup out; meson compile -C out")
        self.assert_runs("out/sum")


class Autoconf(Project):
    def test_the_wrapper_as_the_compiler(self):
        self.shell("autoconf; ./configure CC=mpicc; make")
        self.assert_runs("./sum")


class PkgConfig(Project):
    def test_flags_and_version(self):
        ask = 'PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" pkg-config plait'
        self.shell(f"cc sum.c $({ask} --cflags --libs) -o sum", on_path=False)
        self.assert_runs("./sum")
        self.assertEqual("Plait " + self.shell(f"{ask} --modversion"), self.shell("plait -V"))

    def test_no_text_names_the_first_prefix(self):
        self.assertEqual(self.shell(f'grep -rlIF "{STAGE}" "$PREFIX" || test $? = 1'), "")


class Module(Project):
    def test_load_and_unload(self):
        self.shell('mkdir -p site/plait; ln -s "$PREFIX"/share/modulefiles/plait/* site/plait')
        for folder in ('"$PREFIX/share/modulefiles"', "site"):
            script = f"""
                . {MODULES}; module use {folder}; module load plait
                mpicc sum.c -o sum; command -v mpirun; pkg-config --exists plait; echo "$MANPATH"
                module unload plait; echo "$PATH"
            """
            mpirun, pages, path = self.shell(script, on_path=False).splitlines()
            self.assertEqual(mpirun, f"{self.prefix}/bin/mpirun")
            self.assertLessEqual({f"{self.prefix}/share/man", ""}, set(pages.split(":")))
            self.assertNotIn(str(self.prefix), path)
            self.assert_runs("./sum")


class Nvcc(Project):
    def test_the_wrapper_as_the_host_compiler(self):
        makefile = (STAGE.parent / "Makefile").read_text()
        nvcc = makefile.partition("\nNVCC = ")[2].partition("\n")[0]
        output = self.shell(f"""
            {nvcc} -ccbin mpicxx -arch=sm_80 --cudart shared --no-compress \\
                "$SOURCE/examples/average.cu" -o average
            "$SOURCE/tools/simulate-gpus" --gpus 2 mpirun -n 2 ./average
        """)
        self.assertEqual(output, "the last average is 999.5\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if not shutil.which(NEEDS.get(name, "sh")):
            print(f"this needs {NEEDS[name]}, which tools/install-deps --packages installs")
            sys.exit(77)
    unittest.main()
