"""C signatures: the ABI's, from functions.tsv, and the bodies', from the sources."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

DEFINITION = re.compile(
    r"^(enum status|int|double|MPI_\w+|void \*)\s*(mpix?_\w+)\(([^(){};]*)\)\s*\{", re.MULTILINE
)
DECLARATOR = re.compile(r"(.*?)(\w+)((?:\[\d*\])*)")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # spelled as in the table: "const int[]", "struct comm*"

    def __str__(self) -> str:
        if self.type == "...":
            return self.type
        # GCC warns when MPI_UNWEIGHTED, a small constant address, is passed for an array.
        c_type = self.type.replace("[]", "*") if self.name.endswith("weights") else self.type
        base, bracket, bounds = c_type.partition("[")
        plain = base.rstrip("*")
        return f"{plain} {base[len(plain) :]}{self.name}{bracket}{bounds}"


@dataclass(frozen=True)
class Signature:
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    origin: str  # a function's group, or a body's file

    def declare(self, prefix: str = "") -> str:
        parameters = ", ".join(map(str, self.parameters)) or "void"
        return f"{self.result} {prefix}{self.name}({parameters})"


def read_functions(table: Path) -> list[Signature]:
    functions = []
    for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
        fields = [field for field in (row["parameters"] or "").split(";") if field]
        parameters = tuple(Parameter(*field.split(":")) for field in fields)
        functions.append(Signature(row["name"], row["return_type"], parameters, row["group"]))
    return functions


def parse_parameter(text: str) -> Parameter:
    parts = DECLARATOR.fullmatch(" ".join(text.split()))
    if not parts:
        raise ValueError(f"cannot read the parameter `{text.strip()}`")
    return Parameter(parts[2], re.sub(r" ?\* ?", "*", parts[1]).strip() + parts[3])


def read_bodies(source: Path) -> list[Signature]:
    """Every public mpi_* function that the file defines, whether or not the ABI has its name."""
    code = re.sub(r"/\*.*?\*/", "", source.read_text(), flags=re.DOTALL)
    bodies = []
    for result, name, declared in DEFINITION.findall(code):
        fields = [] if declared.strip() == "void" else declared.split(",")
        bodies.append(Signature(name, result, tuple(map(parse_parameter, fields)), str(source)))
    return bodies
