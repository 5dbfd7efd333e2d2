"""Whether a run has ended as it should."""

import re
from dataclasses import dataclass, field

DEADLINE = 20  # seconds from the fault until the job and all that it made are gone
RAIL_WARNING = r"a rail has failed .*\n  ofi:tcp from (\w+)"


@dataclass(frozen=True)
class Expectation:
    """What a fault allows. The right answer from all ranks is always allowed."""

    cause: str | None = None  # a pattern for the error with which the job may end instead
    silent_status: int | None = None  # how an mpirun ends that cannot say a word
    report: str | None = None  # a pattern that must be printed even if the job goes on
    losable: frozenset[int] = frozenset()  # ranks that it may go on without, naming the cause
    must_go_on: bool = False
    rails: tuple[str, ...] = ()  # those that it may warn of


@dataclass(frozen=True)
class Outcome:
    ranks: int
    status: int | None  # None: mpirun has not ended
    output: str
    errors: str
    leftovers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    ending: str  # "right", "survived", "named" or "failed"
    complaint: str = ""


def find_complaint(expected: Expectation, outcome: Outcome, missing: set[int]) -> str | None:
    errors = outcome.errors
    named = expected.cause is not None and re.search(expected.cause, errors)
    rails = re.findall(RAIL_WARNING, errors)
    if "WRONG DATA" in errors:
        return "wrong data"
    if outcome.status is None:
        return f"no end within {DEADLINE} s"
    if outcome.leftovers:
        return f"left behind: {', '.join(outcome.leftovers)}"
    if len(rails) > 1 or set(rails) - set(expected.rails):
        return f"warned of {' and '.join(rails)}"
    if expected.report and not re.search(expected.report, errors):
        return f"no report like {expected.report!r}"
    if outcome.status == 0 and (missing - expected.losable or len(missing) == outcome.ranks):
        return f"status 0 without an answer from ranks {sorted(missing)}"
    if outcome.status == expected.silent_status or (outcome.status == 0 and not missing):
        return None
    if outcome.status and expected.must_go_on:
        return f"status {outcome.status}, though the job should have gone on"
    if not named:
        return f"status {outcome.status}, and no cause like {expected.cause!r}"
    return None


def judge(expected: Expectation, outcome: Outcome) -> Verdict:
    right = re.findall(r"^rank (\d+) is right$", outcome.output, re.MULTILINE)
    missing = set(range(outcome.ranks)) - set(map(int, right))
    if complaint := find_complaint(expected, outcome, missing):
        return Verdict("failed", complaint)
    return Verdict("named" if outcome.status else "survived" if missing else "right")
