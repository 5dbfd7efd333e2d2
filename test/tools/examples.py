#!/usr/bin/env python3
"""The examples compute what a plain serial model does, whatever the ranks and the transport."""

import gzip
import math
import random
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
SOLVER = "examples/solver/solver"
BANNER = "%%MatrixMarket matrix coordinate real "


def run(command, *more):
    return subprocess.run([*command.split(), *more], capture_output=True, text=True, timeout=250)


def poisson(side):
    places = [(y, x) for y in range(side) for x in range(side)]
    weight = {0: 4.0, 1: -1.0}
    return {
        (i, j): weight[distance]
        for i, a in enumerate(places)
        for j, b in enumerate(places)
        if (distance := abs(a[0] - b[0]) + abs(a[1] - b[1])) in weight
    }


def scattered(order):
    """Symmetric and diagonally dominant, with entries all over."""
    numbers = random.Random(order)
    matrix = {(i, i): 1.0 + i for i in range(order)}
    for _ in range(3 * order):
        i, j = numbers.sample(range(order), 2)
        matrix[i, j] = matrix[j, i] = numbers.randint(-40, 40) / 4
        matrix[i, i] += 10
        matrix[j, j] += 10
    return matrix


def model_residual(matrix, iterations):
    """Conjugate gradients with Jacobi's preconditioner, from the textbook."""
    order = max(matrix)[0] + 1

    def times(x):
        y = [0.0] * order
        for (i, j), value in matrix.items():
            y[i] += value * x[j]
        return y

    def dot(x, y):
        return math.fsum(a * b for a, b in zip(x, y, strict=True))

    b = r = times([1.0] * order)
    p = z = [r[i] / matrix[i, i] for i in range(order)]
    for _ in range(iterations):
        ap, rz = times(p), dot(r, z)
        alpha = rz / dot(p, ap)
        r = [r[i] - alpha * ap[i] for i in range(order)]
        z = [r[i] / matrix[i, i] for i in range(order)]
        beta = dot(r, z) / rz
        p = [z[i] + beta * p[i] for i in range(order)]
    return math.sqrt(dot(r, r) / dot(b, b))


def market(matrix, symmetry="general", keep=lambda i, j: True, number=repr):
    lines = [f"{i + 1} {j + 1} {number(v)}\n" for (i, j), v in matrix.items() if keep(i, j)]
    order = max(matrix)[0] + 1
    return f"{BANNER}{symmetry}\n{order} {order} {len(lines)}\n{''.join(lines)}"


class Case(unittest.TestCase):
    def output(self, command, *more):
        done = run(command, *more)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def losses(self, command):
        return [float(loss) for loss in re.findall(r"loss (\S+)", self.output(command))]

    def assert_same_losses(self, command):
        for got, alone in zip(self.losses(command), self.losses(self.alone), strict=True):
            self.assertAlmostEqual(got, alone, delta=1e-3)


class Solver(Case):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "a.mtx"

    def save(self, content):
        self.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.path

    def assert_residual(self, expected, command, *more):
        residual = float(re.search(r"residual (\S+),", self.output(command, *more))[1])
        self.assertAlmostEqual(residual / expected, 1, places=7)

    def test_same_residual_on_any_ranks_and_transport(self):
        matrix = scattered(200)
        path, expected = self.save(market(matrix)), model_residual(matrix, 5)
        for btl in ("shm", "ofi:tcp", "ofi:shm"):
            for ranks in (1, 2, 3, 8):
                with self.subTest(btl=btl, ranks=ranks):
                    job = f"mpirun -n {ranks} --btl {btl} {SOLVER} --iterations 5"
                    self.assert_residual(expected, job, path)

    def test_poisson(self):
        expected = model_residual(poisson(13), 9)
        for ranks in (1, 2, 3, 8):
            self.assert_residual(
                expected, f"mpirun -n {ranks} {SOLVER} --poisson 13 --iterations 9"
            )

    def test_it_converges_even_with_more_ranks_than_rows(self):
        for side in (2, 40):
            output = self.output(f"mpirun -n 5 {SOLVER} --poisson {side}")
            self.assertLess(float(re.search(r"largest error (\S+)", output)[1]), 1e-7)

    def test_files_as_people_save_them(self):
        matrix = scattered(12)
        plain, columns = market(matrix), range(12)
        dense = [[f"{matrix.get((i, j), 0)}\n" for i in columns] for j in columns]
        array = "%%MatrixMarket matrix array real"
        head, sizes, first, rest = plain.split("\n", 3)
        row, column, value = first.split()
        halves = f"{row} {column} {float(value) / 2}\n" * 2
        forms = {
            "lower triangle": market(matrix, "symmetric", lambda i, j: i >= j),
            "upper triangle": market(matrix, "symmetric", lambda i, j: i <= j),
            "dense": f"{array} general\n12 12\n" + "".join(sum(dense, [])),
            "dense triangle": f"{array} symmetric\n12 12\n"
            + "".join(value for j in columns for value in dense[j][j:]),
            "repeated entry": f"{head}\n12 12 {len(matrix) + 1}\n{halves}{rest}",
            "integers": market(matrix, number=lambda v: int(4 * v)).replace("real", "integer"),
            "Fortran": market(matrix, number=lambda v: f"{v:+.8E}".replace("E", "D")),
            "Windows": "\ufeff" + plain.replace("\n", "\r\n"),
            "CR": plain.replace("\n", "\r"),
            "upper case": plain.upper(),
            "blanks": "\n" + plain.replace(" ", " \t").replace("\n", " \n\n  "),
            "no-break spaces": plain.replace(" ", "\xa0"),
            "comments": f"{head}\n%{'é' * 3000}\n{sizes} % sizes\n{first}\n% more\n{rest}% end",
            "no last newline": plain.strip(),
        }
        expected = model_residual(matrix, 3)
        for name, content in forms.items():
            with self.subTest(name):
                self.assert_residual(expected, f"{SOLVER} --iterations 3", self.save(content))

    def test_bad_files_get_one_message_with_the_line(self):
        general, symmetric = f"{BANNER}general\n", f"{BANNER}symmetric\n"
        for content, message in [
            ("", ":1: expected a banner"),
            ("2 2 2\n", ":1: expected a banner"),
            (general.encode("utf-16"), ":1: this is not plain text"),
            (gzip.compress(general.encode()), ":1: this is not plain text"),
            (general.replace("real", "complex"), ":1: the values are 'complex'"),
            (f"{BANNER}skew-symmetric\n", ":1: the matrix is 'skew-symmetric'"),
            (f"{general}%\n2 3 4\n", ":3: the matrix is 2 by 3"),
            (f"{general}3000000000 3000000000 1\n", ":2: the row count is '3000000000'"),
            (f"{general}2000000000 2000000000 2\n", ":2: 2 entries cannot fill"),
            (f"{general}2 2 2\r\n\r\n0 1 1\r\n", ":4: the row is '0'"),
            (f"{general}2 2 2\n1 1 1\n2 3 1\n", ":4: the column is '3'"),
            (f"{general}2 2 2\n1 1 1,5\n", ":3: the value is '1,5'"),
            (f"{general}2 2 2\n1 1 nan\n", ":3: the value is 'nan'"),
            (f"{general}2 2 2\n1 1\n", ":3: expected ROW COLUMN VALUE"),
            (f"{general}2 2 2\n1 1 {'1' * 2000}\n", ":3: the line is longer"),
            (f"{general}2 2 2\n1 1 1\n", ":3: the file ends after 1 of its 2"),
            (f"{general}1 1 1\n1 1 1\n1 1 1\n", ":4: the file goes on"),
            (f"{symmetric}2 2 4\n1 2 1\n2 1 1\n", ":4: a symmetric file lists one triangle"),
            (f"{general}2 2 3\n1 1 4\n2 2 4\n1 2 1\n", "not symmetric"),
            (f"{general}2 2 2\n1 1 4\n2 2 -1\n", "row 2 has -1 on the diagonal"),
            (f"{symmetric}2 2 3\n1 1 1\n2 2 2\n2 1 -9\n", "not positive definite"),
        ]:
            with self.subTest(message):
                done = run(f"mpirun -n 2 {SOLVER}", self.save(content))
                self.assertEqual((done.returncode, done.stdout), (1, ""))
                self.assertEqual(done.stderr.count(message), 1, done.stderr)

    def test_bad_arguments(self):
        self.assertIn("missing.mtx: No such file", run(f"{SOLVER} missing.mtx").stderr)
        self.assertIn("Is a directory", run(f"{SOLVER} .").stderr)
        self.assertIn("from 1 to 46340", run(f"{SOLVER} --poisson 50000").stderr)
        self.assertIn("--iterations takes", run(f"{SOLVER} --iterations").stderr)


class Host(Case):
    alone = "examples/train"

    def test_hello(self):
        lines = sorted(self.output("mpirun -n 4 examples/hello").splitlines())
        self.assertEqual(len(lines), 4)
        for rank, line in enumerate(lines):
            self.assertRegex(line, rf"rank {rank} of 4 on \S+ Our ranks add up to 6")

    def test_training_learns(self):
        losses = self.losses(self.alone)
        self.assertLess(losses[-1], losses[0] / 4)

    def test_training_does_not_depend_on_the_ranks(self):
        for ranks in (2, 3, 8):
            self.assert_same_losses(f"mpirun -n {ranks} examples/train")

    def test_training_does_not_depend_on_who_is_lost(self):
        job = "mpirun --with-ft -n 5 examples/survive"
        self.assert_same_losses(f"{job} --lose 0@1 --lose 3@90 --lose 1@90 --lose 4@200")
        self.assertIn("step    90  goes on with 4 ranks", self.output(f"{job} --lose 2@90"))
        for wrong in "--lose 5@1", "--lose 1", "--lose 1@0", "--steps x", "--steps":
            done = run(f"{job} {wrong}")
            self.assertEqual((done.returncode, done.stderr.count("usage: ")), (2, 1))


class Device(Case):
    alone = "examples/train --steps 20"
    job = f"{SOURCE}/tools/simulate-gpus --gpus 3 mpirun -n 3"

    def test_training(self):
        self.assert_same_losses(f"{self.job} {self.alone} --device")

    def test_training_survives(self):
        survive = "examples/survive --steps 20 --device --lose 0@7 --lose 2@15"
        self.assert_same_losses(f"{self.job} --with-ft {survive}")

    def test_benchmark(self):
        command = "-x PLAIT_DEBUG=info plait bench allreduce --device --max 32K --iterations 1"
        done = run(f"{self.job} {command}")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual([line.split()[-1] for line in done.stdout.splitlines()[2:]], ["0"] * 7)
        self.assertRegex(done.stderr, "allreduce.*executor (cuda|device)")


if __name__ == "__main__":
    unittest.main()
