"""Plait alone: when idle, when it must share its cores, and with many ranks."""

import os
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mpis import Figures, JobFailed, Mpis, Setup, run_job
from scenarios import keep_best
from tables import number, table

TRANSPORTS = {"shared memory": False, "TCP": True}
PERIOD = 100_000  # of a CPU quota, in microseconds, as Docker and Kubernetes set it


def plait(mpis: Mpis, tcp: bool = False) -> Setup:
    return mpis.setups(2, tcp)[-1]


def idle(mpis: Mpis, rounds: int) -> str:
    cases = ["idle:101", "idle:1000"]
    rows = []
    for name, tcp in TRANSPORTS.items():
        jobs = [mpis.run(plait(mpis, tcp), 2, ["pingpong:8", *cases]) for _ in range(rounds)]
        rows.append([name, *(f"{statistics.median(job[c] for job in jobs):.2f}%" for c in cases)])
    return table(["share of a core", "blocked for 101 ms", "for 1 s"], rows)


@contextmanager
def cpu_quota(cpus: float) -> Iterator[list[str]]:
    """Gives the words that run a command in a new cgroup."""
    unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    group = Path("/sys/fs/cgroup", "" if unified else "cpu", f"compare-mpis.{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        raise JobFailed(
            f"cannot make a cgroup for the CPU quota, which takes root: {error}"
        ) from None
    try:
        limit = group / ("cpu.max" if unified else "cpu.cfs_quota_us")
        limit.write_text(f"{int(cpus * PERIOD)}")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', f"{group}/cgroup.procs"]
    finally:
        group.rmdir()


def share(mpis: Mpis, rounds: int) -> str:
    """A batch outlasts time slices and the quota's period, or its median would miss the waits."""
    mpis = replace(mpis, batch_seconds=30 * mpis.batch_seconds)
    case = "step:8192"
    rows = []
    for name, tcp in TRANSPORTS.items():
        command = mpis.command(plait(mpis, tcp), 2, [case], threads=False)
        best: Figures = {}
        for _ in range(rounds):
            keep_best(best, {"alone": run_job(command)[case]})
            with ThreadPoolExecutor() as pool:
                keep_best(best, {"two": max(job[case] for job in pool.map(run_job, [command] * 2))})
            with cpu_quota(1) as confined:
                keep_best(best, {"quota": run_job(confined + command)[case]})
        slower = [f"{best[key] / best['alone']:.1f} times that" for key in ("two", "quota")]
        rows.append([name, f"{number(best['alone'])} µs", *slower])
    return table(
        ["a step of 2 ranks", "alone", "beside a second job", "with a quota of 1 CPU"], rows
    )


def scale(mpis: Mpis, rounds: int) -> str:
    rows = []
    for ranks in 2, 32, 256:
        best: Figures = {}
        for _ in range(rounds):
            keep_best(best, mpis.run(plait(mpis), ranks, ["memory"]))
            # The first case gives the other ranks the time to fall asleep.
            latency = mpis.run(plait(mpis), ranks, ["alltoall:8", "idle:300", "pingpong:8"])
            keep_best(best, {"latency": latency["pingpong:8"]})
        figures = best["job"] / ranks, best["memory"], best["latency"]
        rows.append([str(ranks), *map(number, figures)])
    return table(["ranks", "ms of a job per rank", "MiB per rank", "ping-pong of two, µs"], rows)


# With their titles and rounds.
STUDIES: dict[str, tuple[str, Callable[[Mpis, int], str], int]] = {
    "idle": ("A blocked rank", idle, 3),
    "share": ("Shared cores", share, 1),
    "scale": ("Many ranks on one host", scale, 3),
}
