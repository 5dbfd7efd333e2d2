#!/usr/bin/env python3
"""usage: mismatches.py shm|ofi:tcp|gpu [FORM...]

Ranks that disagree, in each way and each form, with and without PLAIT_CHECK. No job may hang or
write past a buffer, and some rank's error must name both sides. Ranks that agree get no error,
however late one is.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

LARGE = 300_000
FORMS = ["blocking", "nonblocking", "persistent"]
WHERE = sys.argv[1]
SIMULATE = [os.environ["SOURCE"] + "/tools/simulate-gpus", "--gpus", "3"]
LAUNCH = [*SIMULATE, "mpirun"] if WHERE == "gpu" else ["mpirun", "--btl", WHERE]


@dataclass
class Case:
    """Ranks 0 and 1 make the call `most`, and rank 2 `last`."""

    most: str
    last: str
    named: list[str]  # what PLAIT_CHECK must print; empty if the ranks agree
    silent_in: str = ""  # without it, the forms in which all ranks may finish: b, n, p
    groups: str = "one"


def call(name: str, root: int = 0, op: str = "sum", count: int = 2, kind: str = "int") -> str:
    return f"{name} FORM {root} {op} {count} {kind}"


def sizes(name: str, most: int, last: int, silent_in: str = "") -> Case:
    scale = 12 if name in ("allgatherv", "reduce_scatter") else 4
    named = [rf"\b{scale * most}\b", rf"\b{scale * last}\b"]
    return Case(call(name, count=most), call(name, count=last), named, silent_in)


def roots(name: str, most: int, last: int, silent_in: str = "", count: int = 2) -> Case:
    named = [f"root {most}", f"root {last}"]
    return Case(call(name, most, count=count), call(name, last, count=count), named, silent_in)


def calls(most: str, last: str, silent_in: str = "", root: int = 0) -> Case:
    return Case(call(most, root), call(last, root), [rf" {most}\b", rf" {last}\b"], silent_in)


BOTH = "+" + call("bcast", 2)
CASES = [
    calls("barrier", "allreduce"),
    calls("barrier", "bcast"),
    calls("bcast", "barrier"),
    calls("bcast", "gather", root=2),
    calls("allgather", "allgatherv", "np"),
    calls("alltoall", "scan"),
    Case(call("barrier"), call("dup"), ["barrier", "makes a communicator"]),
    # Both only send, and so leave the call. What follows must not pay for that.
    Case(call("gather", 2) + BOTH, call("bcast", 2) + BOTH, ["gather", "bcast"], "bnp"),
    roots("bcast", 2, 0),
    roots("bcast", 0, 1, "np"),
    roots("bcast", 0, 2, "bnp"),
    roots("bcast", 0, 2, "b", count=LARGE),
    Case(call("barrier"), call("bcast", 2, count=LARGE), ["barrier", "bcast"]),
    roots("reduce", 0, 2),
    roots("gatherv", 0, 1),
    roots("scatterv", 2, 0),
    Case(call("bcast"), call("bcast"), ["sends nothing", "expects data"], groups="two"),
    Case(call("allreduce"), call("allreduce", op="max"), ["MPI_SUM", "MPI_MAX"], "np"),
    Case(call("reduce"), call("reduce", op="max"), ["MPI_SUM", "MPI_MAX"], "np"),
    sizes("bcast", 3, 2),
    sizes("bcast", 2, LARGE),
    sizes("allreduce", 2, LARGE),
    sizes("allreduce", LARGE, 0),
    sizes("gather", 2, LARGE),
    sizes("alltoall", LARGE, 2),
    sizes("gatherv", 3, 2, "bnp"),
    sizes("scatterv", LARGE, 2),
    sizes("allgatherv", 2, LARGE),
    sizes("reduce_scatter", LARGE, 2),
    sizes("alltoallv", 2, 0),
    sizes("alltoallv", 0, LARGE),
    sizes("alltoallv_in_place", LARGE, 2),
]
FORM_CASES = [
    Case(call("barrier"), call("barrier").replace("FORM", "nonblocking"), ["nonblocking barrier"]),
    Case(call("bcast", 2), call("bcast", 2).replace("FORM", "persistent"), ["persistent bcast"]),
]
# Only the direct path tells these apart.
TYPE_CASE = Case(call("allreduce"), call("allreduce", kind="derived"), ["datatypes"])
NAP = call("nap", count=350) + "+"
EVERYTHING = "+".join(
    call(name, 2, count=count)
    for name in ("barrier", "bcast", "reduce", "gatherv", "alltoallv", "allreduce")
    for count in (2, 5000)
)
AGREED = [Case(EVERYTHING, NAP + EVERYTHING, []), Case(NAP + EVERYTHING, EVERYTHING, [])]


def on_gpu(case: Case, most: bool = True) -> Case:
    first = case.most.replace(" int", " gpu") if most else case.most
    return Case(first, case.last.replace(" int", " gpu"), case.named, case.silent_in)


def in_form(form: str) -> str:
    return call("allreduce").replace("FORM", form)


GPU_CASES = [
    on_gpu(calls("allreduce", "bcast")),
    on_gpu(roots("reduce", 0, 2)),
    on_gpu(sizes("allreduce", 2, LARGE)),
    on_gpu(sizes("allreduce", 2, 0)),
    on_gpu(sizes("allgather", 2, 3), most=False),
    on_gpu(Case(call("allreduce"), call("allreduce", op="max"), ["MPI_SUM", "MPI_MAX"], "np")),
    on_gpu(calls("allreduce", "scan")),
]
GPU_FORM_CASES = [
    # The last rank leaves its call at once, so only the others' vote is left waiting.
    on_gpu(
        Case(call("bcast", 2), call("bcast", 2).replace("FORM", "nonblocking"), ["nonblocking"])
    ),
    on_gpu(Case(call("allreduce"), in_form("stream"), ["stream-ordered allreduce"])),
]
GPU_AGREED = [on_gpu(Case(call("allreduce"), NAP + call("allreduce"), []))]


def run(cases: list[Case], form: str, check: bool) -> list[list[str]]:
    """Each case's errors. Some end the job, and then another goes on."""
    errors: list[list[str]] = []
    while rest := cases[len(errors) :]:
        words = [w.replace("FORM", form) for c in rest for w in (c.groups, c.most, c.last)]
        job = subprocess.run(
            [*LAUNCH, "-n", "3", "--timeout", "200", "test/coll/disagree", *words],
            env={**os.environ, "PLAIT_CHECK": str(int(check))},
            capture_output=True,
            text=True,
            check=False,
        )
        ended = job.stdout.count(" ended\n")
        for trial in range(ended + (job.returncode != 0)):
            errors.append(re.findall(rf"^{trial}: (.*)", job.stdout, re.MULTILINE))
        if job.returncode != 0:
            assert "mismatch" in job.stderr and "deadlock" not in job.stderr, (rest[ended], job)
            errors[-1] += job.stderr.splitlines()
    return errors


def names_both(error: str) -> bool:
    ranks = re.findall(r"rank (\d)(?! \()( of the other group)?", error)
    return len(set(ranks)) == 2 and bool(re.search("mismatch|that rank . expects", error))


def judge(cases: list[Case], form: str, check: bool) -> list[str]:
    faults = []
    for case, errors in zip(cases, run(cases, form, check), strict=True):
        wanted = case.named if check else []
        good = any(names_both(e) and all(re.search(w, e) for w in wanted) for e in errors)
        if not case.named:
            good = not errors
        elif not errors and not check:
            good = form[0] in case.silent_in
        if not good:
            faults.append(f"{form}, check={check}: {case}: {errors}")
    return faults


def cases_for(form: str) -> list[Case]:
    if WHERE == "gpu":
        return GPU_AGREED + GPU_CASES + GPU_FORM_CASES * (form == "blocking")
    if form == "blocking":
        return AGREED + CASES + FORM_CASES + [TYPE_CASE] * (WHERE == "shm")
    return AGREED + [case for case in CASES if "dup" not in case.last]


def main() -> None:
    forms = sys.argv[2:] or FORMS
    jobs = [(cases_for(form), form, check) for form in forms for check in (False, True)]
    jobs = [(cases[part::2], form, check) for cases, form, check in jobs for part in (0, 1)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        faults = [fault for found in pool.map(lambda job: judge(*job), jobs) for fault in found]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
