"""What is compared, and how the jobs take turns."""

import sys
from dataclasses import dataclass

from mpis import Figures, JobFailed, Mpis

Results = dict[str, Figures]  # by MPI
UNITS = {"K": 2**10, "M": 2**20}


def cases(text: str) -> list[str]:
    """From such as "barrier bcast:8,1M" to what bench.c takes."""
    found = []
    for word in text.split():
        pattern, _, sizes = word.partition(":")
        for size in (sizes or "8").split(","):
            found.append(f"{pattern}:{int(size.rstrip('KM')) * UNITS.get(size[-1], 1)}")
    return found


@dataclass
class Scenario:
    title: str
    cases: list[str]
    ranks: int = 2
    tcp: bool = False
    threads: bool = False
    rounds: int = 5


SWEEP = [f"{pattern}:{2**power}" for pattern in ("pingpong", "stream") for power in range(29)]
P2P = "pingpong:8,1K,16K,4M fresh:64K,1M stream:8,256K halo:8K match:8 strided:256K"
COLLECTIVES = """barrier allreduce:8,4K,256K,16M iallreduce:8 bcast:8,1M allgather:256K
    reduce_scatter:256K alltoall:64,256K split"""
CROWD = "barrier allreduce:8,256K bcast:1M alltoall:64 halo:8K"
RMA = "put_get:8,256K fetch_add accumulate:8,256K fence:8,64K"
FILES = "write_new:8,64,1K,16K,256K rewrite:64,4K,64K read:64,4K,64K"
TCP = "pingpong:8,16K fresh:1M stream:8,256K halo:8K allreduce:8,16M"

SCENARIOS = {
    "p2p": Scenario("Point to point", cases(P2P)),
    "coll": Scenario("Collectives", cases(COLLECTIVES)),
    "threads": Scenario("MPI_THREAD_MULTIPLE", cases("pingpong stream allreduce"), threads=True),
    "rma": Scenario("One-sided", cases(RMA)),
    "crowd": Scenario("8 ranks on 2 cores", cases(CROWD), ranks=8),
    "io": Scenario("Files, interleaved blocks", cases(FILES), rounds=3),
    "tcp": Scenario("TCP", cases(TCP), tcp=True),
    "start2": Scenario("Starting 2 ranks", ["memory"]),
    "start32": Scenario("Starting 32 ranks", ["memory"], ranks=32, rounds=3),
    "sweep": Scenario("Shared memory, by size", SWEEP, rounds=3),
    "sweep-tcp": Scenario("TCP, by size", SWEEP, tcp=True, rounds=2),
}


def keep_best(best: Figures, figures: Figures) -> None:
    for case, value in figures.items():
        best[case] = min(value, best.get(case, value))


def measure(mpis: Mpis, scenario: Scenario, rounds: int) -> Results:
    """Each MPI's best job, case by case. Plait runs twice in a round: it is held against the best
    of several peers, who together have more chances to find the cores close to each other."""
    starting = scenario.cases == ["memory"]
    setups = mpis.setups(scenario.ranks, scenario.tcp, timed=not starting)
    setups[:0] = [setup for setup in setups if setup.mpi == "plait"]
    results: Results = {setup.mpi: {} for setup in setups}
    for setup in setups * rounds:
        try:
            figures = mpis.run(setup, scenario.ranks, scenario.cases, scenario.threads)
        except JobFailed as failure:
            if setup.mpi == "plait":
                raise
            print(f"compare-mpis: {failure}", file=sys.stderr)
            continue
        if not starting:
            del figures["job"]
        keep_best(results[setup.mpi], figures)
    if not all(results.values()):
        raise JobFailed(f"{scenario.title}: one of the MPIs never ran")
    return results
