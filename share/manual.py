#!/usr/bin/env python3
"""Write a man page, or docs/parameters.md, from what the built programs say of themselves.

A program's help is paragraphs. The first begins with `usage:`. A line that begins with two blanks
is a row of a table: a term, two or more blanks, and its meaning.
"""

import argparse
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent.parent
TITLES = {
    "mpirun": "mpirun, mpiexec \\- start the ranks of an MPI job",
    "mpicc": "mpicc, mpicxx, mpic++ \\- compile and link MPI programs",
    "plait": "plait \\- measure, check and explain MPI jobs",
}
ABOUT_PARAMETERS = (
    "Each parameter is an environment variable, read at start-up. Ranks inherit the variables of "
    "`mpirun`. An empty one counts as unset, and a size takes a suffix K, M or G. `plait info "
    "[WORD]` prints the values in force."
)


def ask(program: Path, *words: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
    # Leaks are for the tests to find; the search for them fails under a debugger or a tracer.
    env["ASAN_OPTIONS"] = "detect_leaks=0"
    return subprocess.check_output([program, *words], env=env, text=True)


def parameters(programs: Path) -> list[dict[str, Any]]:
    # With a word, it does not look for GPUs.
    return list(json.loads(ask(programs / "plait", "info", "--json", "PLAIT_"))["parameters"])


def roff(text: str) -> str:
    text = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return "\\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def row(term: str, meaning: str) -> str:
    return f".TP\n\\fB{roff(term)}\\fR\n{roff(meaning)}"


def synopsis(help_text: str) -> Iterator[str]:
    for line in help_text.split("\n\n")[0].removeprefix("usage:").splitlines():
        yield f"{roff(line.strip())}\n.br"


def description(help_text: str) -> Iterator[str]:
    for paragraph in help_text.strip().split("\n\n")[1:]:
        for piece in re.split(r"^(  \S.*(?:\n   .*)*)", paragraph, flags=re.MULTILINE):
            term, _, meaning = piece.strip().partition("  ")
            if piece.startswith("  ") and meaning:
                yield row(term, " ".join(meaning.split()))
            elif piece.strip():
                yield ".PP\n" + roff(" ".join(piece.split()))


def plait_sections(programs: Path, help_text: str) -> Iterator[str]:
    yield ".SH COMMANDS"
    for command in re.findall(r"^  (\S+)", help_text, re.MULTILINE):
        own_help = ask(programs / "plait", command, "--help")
        yield f".SS {roff(command)}"
        yield from synopsis(own_help)
        yield from description(own_help)
    yield ".SH ENVIRONMENT\n" + roff(ABOUT_PARAMETERS)
    for each in parameters(programs):
        alike = " It must be alike on all ranks." if each["shared"] else ""
        name = each["name"] + (f"={each['choices']}" if each["choices"] else "")
        yield row(name, f"{each['help']} The default is {each['default'] or 'empty'}.{alike}")


def man_page(programs: Path, name: str) -> Iterator[str]:
    help_text = ask(programs / name, "-showme:help" if name == "mpicc" else "--help")
    version = ask(programs / "plait", "--version").strip()
    yield f'.TH {name.upper()} 1 "" "{version}"\n.nh\n.ad l\n.SH NAME\n{TITLES[name]}\n.SH SYNOPSIS'
    yield from synopsis(help_text)
    yield ".SH DESCRIPTION"
    yield from description(help_text)
    if name == "plait":
        yield from plait_sections(programs, help_text)
    elif name == "mpirun":
        yield ".SH ENVIRONMENT\n" + roff("`plait`(1) lists the variables that a job reads.")
    yield ".SH SEE ALSO\n" + roff(", ".join(f"`{each}`(1)" for each in TITLES if each != name))
    yield ".PP\n" + roff("The whole manual is installed in `share/doc/plait`.")


def parameters_page(programs: Path) -> Iterator[str]:
    """A section for each file of the table, named by the start of its first comment."""
    topics = {}
    for table in (SOURCE / "src/base/params").glob("*.def"):
        text = table.read_text()
        for name in re.findall(r"^PARAM\(\s*\w+,\s*\w+,\s*(\w+)", text, re.MULTILINE):
            topics[f"PLAIT_{name}"] = re.split(r"[.:]", text.removeprefix("/* "))[0]
    yield "<!-- Generated from src/base/params by `make -C build update-docs`. -->\n"
    yield f"# Parameters\n\n{ABOUT_PARAMETERS}\n\nThose marked * must be alike on all ranks."
    topic = None
    for each in parameters(programs):
        if topics[each["name"]] != topic:
            topic = topics[each["name"]]
            yield f"\n## {topic}\n\n| name | default | meaning |\n| --- | --- | --- |"
        choices = ", ".join(f"`{word}`" for word in each["choices"].split("|") if word)
        cells = [
            f"`{each['name']}`" + (" *" if each["shared"] else ""),
            f"`{each['default']}`" if each["default"] else "",
            each["help"] + (f" One of {choices}." if choices else ""),
        ]
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder that has them")
    parser.add_argument("page", choices=[*TITLES, "parameters"])
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    programs = args.programs.resolve()
    lines = man_page(programs, args.page) if args.page in TITLES else parameters_page(programs)
    args.output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
