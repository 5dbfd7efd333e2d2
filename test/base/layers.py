#!/usr/bin/env python3
"""A folder of src includes only itself and folders in lower rows of docs/architecture.md."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = (".c", ".h", ".cu", ".cuh", ".def")
LAUNCHER_MAY_USE = {"launcher", "base", "record", "topo"}


def read_rows():
    table = (ROOT / "docs/architecture.md").read_text()
    return {name: int(row) for row, name in re.findall(r"^\| (\d+) \| `src/(\S+)` \|", table, re.M)}


def layer_of(path, rows):
    folders = [name for name in rows if path.startswith(name + "/")]
    return max(folders, key=len, default=None)


def violations(path, text, rows):
    layer = layer_of(path, rows)
    if layer is None:
        return [f"{path} is in no layer"]
    found = []
    for header in re.findall(r'^\s*#\s*include\s*"([^"]*/[^"]*)"', text, re.M):
        used = layer_of(header, rows)
        if used is None or (used != layer and rows[used] >= rows[layer]):
            found.append(f"{path} includes {header}")
        elif layer == "launcher" and used not in LAUNCHER_MAY_USE:
            found.append(f"{path} includes {header}, which mpirun does not link")
    return found


class Layers(unittest.TestCase):
    rows = read_rows()

    def test_every_file_includes_downward(self):
        files = [path for path in (ROOT / "src").rglob("*") if path.suffix in SOURCES]
        self.assertGreater(len(files), 100)
        found = [
            violation
            for path in files
            for violation in violations(
                str(path.relative_to(ROOT / "src")), path.read_text(), self.rows
            )
        ]
        self.assertEqual(found, [])

    def test_every_layer_exists(self):
        self.assertEqual([name for name in self.rows if not (ROOT / "src" / name).is_dir()], [])

    def test_other_directions_are_caught(self):
        for path, header in [
            ("base/x.c", "pml/pml.h"),
            ("boot/x.c", "topo/cpus.h"),
            ("coll/x.c", "coll/cuda/x.h"),
            ("pml/x.c", "../coll/coll.h"),
            ("launcher/x.c", "boot/boot.h"),
            ("unlisted/x.c", "base/list.h"),
        ]:
            with self.subTest(path=path):
                self.assertEqual(len(violations(path, f'#include "{header}"', self.rows)), 1)


if __name__ == "__main__":
    unittest.main()
