#!/usr/bin/env python3
"""Turn our mpi.h into one for MPICH's ABI, so that tests need no MPICH. binaries.py builds the same
tests with MPICH's own header.

usage: header.py constants.tsv mpi.h
"""

import re
import sys
from pathlib import Path

HANDLES = "Comm|Datatype|Errhandler|Group|Info|Message|Op|Request|Session|Win"
STATUS = "int count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR;"
VARIABLES = "extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;"

table, header = (Path(name).read_text() for name in sys.argv[1:])
header = re.sub(rf"struct MPI_ABI_({HANDLES}) \*", "int ", header)
header = re.sub(r"int MPI_SOURCE;.*?\[5\];", STATUS, header, count=1, flags=re.DOTALL)
header = re.sub(r"#define MPI_(UNWEIGHTED|WEIGHTS_EMPTY) .*", VARIABLES, header)
header = re.sub(r"(#define \w+_DUP_FN \(\(.*\))1\)", r"\1MPIR_Dup_fn)", header)
for name, _, value in (line.split("\t") for line in table.splitlines()[1:]):
    header = re.sub(rf"(#define {name} (\(\(.*?\))?).*", rf"\g<1>@{value}", header)
    header = re.sub(rf"(    {name} = )\d+", rf"\g<1>{value}", header)
header = re.sub(r"(?<=\))@(.*)", r"\1)", header)
print(re.sub(r" @(.*)", r" (\1)", header))
print("int MPIR_Dup_fn(MPI_Comm, int, void *, void *, void *, int *);")
