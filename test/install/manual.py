#!/usr/bin/env python3
"""The man pages, the completion and docs/ agree with the programs and the tree."""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
STAGE = Path(shutil.which("mpicc")).resolve().parents[1]


def output(*words):
    return subprocess.check_output(words, text=True, stderr=subprocess.STDOUT)


def commands():
    return re.findall(r"^  (\S+)", output("plait", "--help"), re.MULTILINE)


class ManPages(unittest.TestCase):
    def assert_holds(self, page, *helps):
        file = STAGE / f"share/man/man1/{page}.1"
        self.assertEqual(output("groff", "-man", "-Tascii", "-ww", "-z", file), "")
        shown = " ".join(output("groff", "-man", "-Tascii", "-P-cbou", "-rLL=999n", file).split())
        for text in helps:
            for line in text.removeprefix("usage:").replace("`", "").splitlines():
                self.assertIn(" ".join(line.split()), shown)
        return shown

    def test_each_holds_its_programs_help(self):
        for name in ("mpirun", "mpiexec"):
            self.assert_holds(name, output(name, "--help"))
        for name in ("mpicc", "mpicxx", "mpic++"):
            self.assertIn("-showme:link", self.assert_holds(name, output(name, "-showme:help")))
        helps = [output("plait", command, "--help") for command in commands()]
        self.assertIn("PLAIT_DEBUG=warn|info|trace", self.assert_holds("plait", *helps))


class Completion(unittest.TestCase):
    def offers(self, line):
        script = """
            . "$0/${1%% *}"
            COMP_LINE=$1 COMP_POINT=${#1}
            read -ra COMP_WORDS <<<"${1//:/ : }."
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            COMP_WORDS[-1]=${COMP_WORDS[-1]%.}
            read -ra how < <(complete -p "${1%% *}")
            "${how[-2]}" "${1%% *}"
            echo "${COMPREPLY[*]}"
        """
        return output(
            "bash", "-c", script, STAGE / "share/bash-completion/completions", line
        ).split()

    def test_plait(self):
        self.assertEqual(self.offers("plait "), [*commands(), "--help", "--version"])
        self.assertEqual(self.offers("plait bench allg"), ["allgather"])
        self.assertEqual(self.offers("plait explain neighbor_allt"), ["neighbor_alltoall"])
        self.assertEqual(self.offers("plait bench scan --m"), ["--min", "--max"])
        self.assertEqual(self.offers("plait info --j"), ["--json"])
        self.assertEqual(self.offers("plait bench --svg a"), [])
        self.assertEqual(self.offers("plait nothing --"), [])

    def test_mpirun(self):
        self.assertEqual(self.offers("mpirun -n 2 --host a:2,b:2 --ta"), ["--tag-output"])
        self.assertEqual(self.offers("mpiexec -n"), ["-n", "-np"])
        self.assertIn("plait", self.offers("mpirun --profile -np 2 plai"))
        self.assertEqual(self.offers("mpirun --trace plai"), [])
        self.assertEqual(self.offers("mpirun -n 2 ./a --ta"), [])
        self.assertEqual(self.offers("mpirun ./a : -wd"), ["-wdir"])


class Docs(unittest.TestCase):
    def test_the_page_of_parameters_is_current(self):
        with tempfile.NamedTemporaryFile("r") as page:
            writer = SOURCE / "share/manual.py"
            output(sys.executable, writer, "--programs", STAGE / "bin", "parameters", page.name)
            current = page.read() == (SOURCE / "docs/parameters.md").read_text()
        self.assertTrue(current, "docs/parameters.md is stale: run `make -C build update-docs`")

    def test_links_lead_somewhere(self):
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]:
            for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(page=page.name, file=file, anchor=anchor):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    if anchor:
                        titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                        anchors = [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
                        self.assertIn(anchor, anchors)

    def test_the_readme_lists_every_page(self):
        readme = (SOURCE / "README.md").read_text()
        pages = [page.name for page in SOURCE.glob("docs/*.md")]
        self.assertEqual([name for name in pages if f"(docs/{name})" not in readme], [])


if __name__ == "__main__":
    if "ManPages" in sys.argv and not shutil.which("groff"):
        print("this needs groff, which tools/install-deps --packages installs")
        sys.exit(77)
    unittest.main()
