"""One job of test/faults/workload, as its seed has planned it."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bed import HOSTS, STATE, Bed, Process

SOURCE = Path(__file__).resolve().parent.parent.parent
STRUCK, OUTPUT, ERRORS = STATE / "struck", STATE / "output", STATE / "errors"
ROUNDS_AFTER_FAULT = 4
PATIENCE = 3  # seconds, for both --host-timeout and PLAIT_NET_TIMEOUT
LONGEST_START = 60  # seconds

T = TypeVar("T")


class JobEnded(Exception):
    """Before what was awaited."""


@dataclass(frozen=True)
class Setup:
    name: str
    hosts: int
    gpus: bool


SETUPS = (
    Setup("shm", 1, gpus=False),
    Setup("tcp", 2, gpus=False),
    Setup("gpu", 1, gpus=True),
    Setup("gpu+tcp", 2, gpus=True),
)


@dataclass(frozen=True)
class Shape:
    setup: Setup
    host_of: tuple[str, ...]  # by rank
    rails: tuple[str, ...]
    survives: bool
    options: tuple[str, ...]

    def command(self) -> list[str]:
        hosts = ",".join(f"{host}:{self.host_of.count(host)}" for host in HOSTS[: self.setup.hosts])
        words = ["mpirun", "-H", hosts, "--host-timeout", str(PATIENCE), *self.options]
        words += ["-x", f"PLAIT_NET_TIMEOUT={PATIENCE}"]
        words += ["-x", f"PLAIT_NET_INTERFACES={','.join(self.rails)}"] * bool(self.rails)
        words += ["--with-ft"] * self.survives
        if self.setup.gpus:
            words = [str(SOURCE / "tools/simulate-gpus"), "--gpus", str(len(self.host_of)), *words]
            words += ["-x", "PLAIT_GPU_SLOT_SIZE=2K", "-x", "PLAIT_GPU_CHANNELS=2"]
        words += ["test/faults/workload", str(ROUNDS_AFTER_FAULT), "--after", str(STRUCK)]
        return words + ["--gpu"] * self.setup.gpus + ["--survive"] * self.survives


class Job:
    def __init__(self, bed: Bed, shape: Shape) -> None:
        self.bed, self.shape = bed, shape
        self.was_under_way = False  # when the fault struck
        self.last_found = ""
        self.deadline = time.monotonic() + LONGEST_START
        STRUCK.unlink(missing_ok=True)
        with OUTPUT.open("w") as output, ERRORS.open("w") as errors:
            self.mpirun = subprocess.Popen(
                shape.command(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,  # a stopped group that loses its shell gets SIGHUP
            )

    def output(self) -> str:
        return OUTPUT.read_text(errors="replace")

    def errors(self) -> str:
        return ERRORS.read_text(errors="replace")

    def let_finish(self) -> None:
        STRUCK.touch()

    def wait_for(self, find: Callable[[], T | None], interval: float = 0.003) -> T:
        while (found := find()) is None:
            if self.mpirun.poll() is not None:
                raise JobEnded
            if time.monotonic() > self.deadline:
                raise TimeoutError
            time.sleep(interval)
        return found

    def wait_for_output(self, pattern: str) -> None:
        self.wait_for(lambda: re.search(pattern, self.output(), re.MULTILINE))

    def process(self, fits: Callable[[Process], bool]) -> int:
        found = self.wait_for(lambda: next(filter(fits, self.bed.visitors()), None))
        rank = found.rank()
        self.last_found = f"{found.name if rank is None else f'rank {rank}'} on {found.host}"
        return found.pid

    def launcher(self) -> int:
        return self.process(lambda each: each.name == "mpirun" and each.parent == os.getpid())

    def guardian(self, host: str) -> int:
        return self.process(lambda each: each.name == "plait-guardian" and each.host == host)

    def daemon(self, host: str) -> int:
        guardian = self.guardian(host)
        return self.process(lambda each: each.name == "plait-daemon" and each.parent == guardian)

    def rank(self, rank: int) -> int:
        return self.process(lambda each: each.name == "workload" and each.rank() == rank)
