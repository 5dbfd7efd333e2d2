#!/usr/bin/env python3
"""The installed header and libraries, as a compiler and a linker see them."""

import csv
import os
import re
import subprocess
import unittest
from pathlib import Path

STAGE = Path(os.environ["PLAIT_BUILD"]) / "stage"
HEADER = STAGE / "include/mpi.h"
FACE = STAGE / "lib/libmpi_abi.so.1"
TABLE = Path(os.environ["SOURCE"]) / "src/mpi/functions.tsv"


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def exports(library):
    """Each name, with any version that it has, and nm's letter for it."""
    lines = output("nm", "--dynamic", "--defined-only", library).splitlines()
    return {name: letter for _, letter, name in map(str.split, lines)}


class Library(unittest.TestCase):
    def test_header_declares_exactly_what_is_exported(self):
        headers = HEADER.read_text() + HEADER.with_name("mpi-ext.h").read_text()
        declared = re.findall(r"^(?!typedef)\w+ (P?MPIX?_\w+)\(", headers, re.MULTILINE)
        self.assertIn("MPI_Send", declared)
        self.assertEqual(set(declared), set(exports(FACE)))

    def test_each_function_is_weak_and_has_a_strong_twin(self):
        names = {name.removeprefix("P") for name in exports(FACE)}
        expected = {name: "W" for name in names} | {"P" + name: "T" for name in names}
        self.assertEqual(exports(FACE), expected)

    def test_all_of_mpi_is_there(self):
        rows = csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t")
        wanted = {row["name"] for row in rows}
        self.assertEqual(len(wanted), 662)
        self.assertEqual(wanted - set(exports(FACE)), set())

    def test_runtime_exports_only_its_own_prefix(self):
        names = exports(STAGE / "lib/libplait.so")
        self.assertEqual([name for name in names if not name.startswith("plait_")], [])

    def test_face_has_the_standard_name_and_can_be_moved(self):
        dynamic = re.findall(r"\((\w+)\).*\[(.*)\]", output("readelf", "--dynamic", FACE))
        self.assertIn(("SONAME", "libmpi_abi.so.1"), dynamic)
        self.assertIn(("NEEDED", "libplait.so"), dynamic)
        self.assertEqual(
            [entry for entry in dynamic if "PATH" in entry[0]], [("RUNPATH", "$ORIGIN")]
        )

    def test_header_suits_old_c_and_cxx(self):
        constants = re.findall(r"^#define (MPI_\w+) ", HEADER.read_text(), re.MULTILINE)
        uses = "".join(f"(void){name};\n" for name in constants)
        program = f"#include <mpi.h>\n#include <mpi.h>\nint main(void) {{ {uses} return 0; }}\n"
        strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-I", HEADER.parent]
        for compiler, language, standard in [
            ("cc", "c", "c89"),
            ("c++", "c++", "c++98"),
            ("c++", "c++", "c++20"),
        ]:
            command = [compiler, f"-std={standard}", *strict, "-x", language, "-"]
            subprocess.run(command, input=program, text=True, check=True)

    def test_special_addresses_draw_no_warning(self):
        program = """#include <mpi.h>
        void use(MPI_Comm comm, int *ranks, MPI_Request *requests) {
            MPI_Dist_graph_create(comm, 0, 0, 0, 0, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
            MPI_Dist_graph_create_adjacent(comm, 1, ranks, MPI_UNWEIGHTED, 1, ranks,
                                           MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
            MPI_Dist_graph_neighbors(comm, 1, ranks, MPI_UNWEIGHTED, 1, ranks, MPI_UNWEIGHTED);
            MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INT, MPI_SUM, comm);
            MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
            MPI_Waitall(1, requests, MPI_STATUSES_IGNORE);
        }"""
        command = ["cc", "-O2", "-Wall", "-Werror", "-I", HEADER.parent, "-S", "-o-", "-xc", "-"]
        subprocess.run(command, input=program, text=True, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    unittest.main()
