"""Results as Markdown."""

import statistics
from collections.abc import Iterable

from mpis import TITLES, Figures
from scenarios import Results

MOST_WEIGHT = 3  # of one speed-up in a mean, so that no single case carries it
NAMES = {
    "job": "a whole job, ms",
    "memory": "memory per rank (PSS), MiB",
    "pingpong": "ping-pong, {}",
    "fresh": "ping-pong of fresh data, {}",
    "strided": "ping-pong of every other double, {}",
    "halo": "halo exchange, {}",
    "write_new": "write a new file, blocks of {}",
    "rewrite": "overwrite, blocks of {}",
    "read": "read, blocks of {}",
    "match": "a match among 4,096 receives",
    "barrier": "barrier",
    "split": "split, allreduce and free",
}
FLOORS = {
    "line": "a cache line to the other core",
    "exchange": "both cores exchange a line",
    "yield": "`sched_yield` to another process",
    "tcp": "8 bytes over loopback TCP",
}


def size_text(size: int) -> str:
    for unit, name in (2**20, "MiB"), (2**10, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def case_text(case: str) -> str:
    pattern, _, size = case.partition(":")
    return NAMES.get(pattern, pattern + ", {}").format(size and size_text(int(size)))


def number(value: float) -> str:
    """With three digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def speedups(results: Results) -> Figures:
    """The best peer's figure over Plait's. Empty if either is missing."""
    peers = [figures for mpi, figures in results.items() if mpi != "plait"]
    ours = results.get("plait", {}) if peers else {}
    return {case: min(peer[case] for peer in peers) / value for case, value in ours.items()}


def comparison(results: Results) -> str:
    mpis = [mpi for mpi in TITLES if mpi in results]
    gains = speedups(results)
    rows = [
        [case_text(case), *(number(results[mpi][case]) for mpi in mpis)]
        + ([f"{gains[case]:.2f}"] if gains else [])
        for case in results[mpis[0]]
    ]
    return table(["case", *(TITLES[mpi] for mpi in mpis), *["speed-up"] * bool(gains)], rows)


def summary(results: dict[str, Results]) -> str:
    rows = []
    for name, result in results.items():
        if gains := speedups(result):
            mean = statistics.geometric_mean(min(gain, MOST_WEIGHT) for gain in gains.values())
            worst = min(gains, key=lambda case: gains[case])
            rows.append([f"`{name}`", f"{mean:.2f}", f"{gains[worst]:.2f}", case_text(worst)])
    return table(["scenario", "mean speed-up", "worst", "worst case"], rows) if rows else ""


def floor(figures: Figures) -> str:
    return table(["floor", "µs"], ([text, number(figures[name])] for name, text in FLOORS.items()))
