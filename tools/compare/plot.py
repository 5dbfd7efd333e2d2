"""usage: plot.py FILE.svg <RESULTS.json

Plots latency, bandwidth and Plait's speed-up over size, in one row for each sweep. It is a program
of its own because it needs Matplotlib, which compare-mpis installs apart."""

import json
import sys
from importlib import import_module
from typing import Any

from mpis import TITLES, Figures
from scenarios import SCENARIOS, Results
from tables import size_text, speedups

COLOURS = {"openmpi": "#0072b2", "mpich": "#009e73", "intel": "#cc79a7", "plait": "#d55e00"}
TICKS = [2**power for power in range(0, 29, 4)]


def curve(figures: Figures, pattern: str) -> tuple[list[int], list[float]]:
    chosen = [case for case in figures if case.startswith(f"{pattern}:")]
    return [int(case.split(":")[1]) for case in chosen], [figures[case] for case in chosen]


def draw_row(panels: Any, title: str, results: Results) -> None:
    latency, bandwidth, gain = panels
    for mpi in filter(results.get, TITLES):
        style = {"color": COLOURS[mpi], "label": TITLES[mpi], "linewidth": 1 + (mpi == "plait")}
        latency.plot(*curve(results[mpi], "pingpong"), **style)
        sizes, times = curve(results[mpi], "stream")
        rates = [size / time / 1e3 for size, time in zip(sizes, times, strict=True)]
        bandwidth.plot(sizes, rates, **style)
    gain.axhspan(0.25, 1, color="#f6e0dc")
    for pattern, label, dashes in ("pingpong", "ping-pong", "-"), ("stream", "stream", "--"):
        gain.plot(*curve(speedups(results), pattern), dashes, color=COLOURS["plait"], label=label)

    latency.set(title=f"{title}: ping-pong, one way (µs)", yscale="log")
    latency.yaxis.set_major_formatter("{x:,g}")
    bandwidth.set(title="stream (GB/s)", ylim=(0, None))
    gain.set_yscale("log", base=2)
    gain.set(title="speed-up over the best peer; shaded: a loss")
    gain.yaxis.set_major_formatter("{x:g}")
    for panel in panels:
        panel.set_xscale("log", base=2)
        panel.set_xticks(TICKS, [size_text(size) for size in TICKS], rotation=30)
        panel.minorticks_off()
        panel.grid(color="#e4e4e4")
    latency.legend()
    gain.legend()


def main() -> None:
    sweeps: dict[str, Results] = json.load(sys.stdin)
    settings = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "axes.titlesize": 10}
    import_module("matplotlib").rcParams.update(settings)
    figure = import_module("matplotlib.figure").Figure((12, 3.6 * len(sweeps)), layout="tight")
    rows = figure.subplots(len(sweeps), 3, squeeze=False)
    for panels, (name, results) in zip(rows, sweeps.items(), strict=True):
        draw_row(panels, "TCP" if SCENARIOS[name].tcp else "Shared memory", results)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
