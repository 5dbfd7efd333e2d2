"""One run: what its seed decides, and how it goes."""

import shlex
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from bed import HOSTS, RAILS, Bed
from faults import FAULTS, Fault
from job import SETUPS, Job, JobEnded, Shape
from judge import DEADLINE, Expectation, Outcome, judge


@dataclass(frozen=True)
class Plan:
    fault: Fault
    shape: Shape
    phase: str  # "start", "middle" or "end"
    round: int  # in the middle, the one to wait for
    delay: float  # seconds from there, from the first rank's start or from the last round


@dataclass(frozen=True)
class Result:
    seed: int
    fault: str
    setup: str
    phase: str
    struck: bool  # or else the job had ended by then
    ending: str
    complaint: str
    seconds: float  # from the fault until nothing was left
    log: str


def make_plan(seed: int, random: Random) -> Plan:
    """Consecutive seeds take the faults in turn."""
    fault = FAULTS[seed % len(FAULTS)]
    setup = random.choice([each for each in SETUPS if each.hosts == 2 or 0 in fault.rails])
    rails = RAILS[: random.choice([n for n in fault.rails if bool(n) == (setup.hosts == 2)])]
    ranks = random.randint(2, 3 if setup.gpus else 4)
    on_first = random.randint(1, ranks - 1) if rails else ranks
    host_of = tuple(HOSTS[rank >= on_first] for rank in range(ranks))
    survives = fault.survivable and random.random() < 0.4
    phase = random.choices(["start", "middle", "end"], [fault.early, 0.9 - fault.early, 0.1])[0]
    longest = {"start": 0.6 if rails else 0.03, "middle": 0.01, "end": 0.004}[phase]
    shape = Shape(setup, host_of, rails, survives, fault.options)
    return Plan(fault, shape, phase, random.randrange(6), random.uniform(0, longest))


def await_moment(job: Job, plan: Plan) -> None:
    if plan.phase == "start":
        job.launcher()
    elif plan.phase == "middle":
        job.wait_for_output(f"^round {plan.round}$")
    else:
        job.let_finish()
        job.wait_for_output("was the last")
    job.last_found = "the links"
    job.was_under_way = plan.phase != "start"
    time.sleep(plan.delay)


def run_trial(bed: Bed, seed: int) -> Result:
    random = Random(seed)
    plan = make_plan(seed, random)
    job = Job(bed, plan.shape)
    expected = None
    began = time.monotonic()
    # A victim may be gone by the time that it is struck.
    with suppress(JobEnded, TimeoutError, ProcessLookupError, FileNotFoundError):
        await_moment(job, plan)
        began = time.monotonic()
        job.deadline = began + DEADLINE
        expected = plan.fault.strike(job, random)
    job.let_finish()

    with suppress(subprocess.TimeoutExpired):
        job.mpirun.wait(max(job.deadline - time.monotonic(), 0))
    while (leftovers := bed.leftovers()) and time.monotonic() < job.deadline:
        time.sleep(0.05)
    seconds = time.monotonic() - began
    ranks = len(plan.shape.host_of)
    outcome = Outcome(ranks, job.mpirun.poll(), job.output(), job.errors(), leftovers)
    verdict = judge(expected or Expectation(), outcome)
    bed.clear()
    job.mpirun.wait()

    last_words = "".join(outcome.output.splitlines(keepends=True)[-ranks - 1 :])
    log = f"$ {shlex.join(plan.shape.command())}\n(the fault hit {job.last_found})\n"
    return Result(
        seed,
        plan.fault.name,
        plan.shape.setup.name + " --with-ft" * plan.shape.survives,
        plan.phase,
        expected is not None,
        verdict.ending,
        verdict.complaint,
        seconds,
        log + f"{last_words}{outcome.errors}status {outcome.status}",
    )
