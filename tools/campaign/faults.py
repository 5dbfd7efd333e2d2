"""The faults. Each finds its victim, strikes, and says what may come of it."""

import os
import re
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from random import Random

from bed import HOSTS
from job import PATIENCE, Job
from judge import Expectation

UNREACHABLE = r"(lost touch with|could not reach|lost the connection to) rank \d+"
NO_MEMORY = r"(?i)out.of.(dynamic )?memory|cannot allocate memory|failed to map segment"
NO_DESCRIPTORS = r"Too many open files|ulimit -n"

Strike = Callable[[Job, Random], Expectation]


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Strike
    rails: tuple[int, ...] = (0, 1, 2)  # how many the job may have; 0: it has one host
    options: tuple[str, ...] = ()  # for mpirun
    survivable: bool = False  # with --with-ft
    early: float = 0.3  # how often it strikes during start-up


def any_rank(job: Job, random: Random) -> int:
    return random.randrange(len(job.shape.host_of))


def any_host(job: Job, random: Random) -> str:
    return random.choice(HOSTS[: job.shape.setup.hosts])


def ranks_on(job: Job, *hosts: str) -> set[int]:
    return {rank for rank, host in enumerate(job.shape.host_of) if host in hosts}


def loss(job: Job, cause: str, victims: set[int]) -> Expectation:
    """Even with --with-ft, a job ends if it loses all ranks, or one that has yet to start."""
    if not job.shape.survives:
        return Expectation(cause)
    goes_on = job.was_under_way and len(victims) < len(job.shape.host_of)
    return Expectation(cause, losable=frozenset(victims), must_go_on=goes_on)


def lost(host: str) -> str:
    return rf"(lost|cannot start on) host {host}: "


def pause(pid: int, seconds: float) -> None:
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def kill_rank(job: Job, random: Random) -> Expectation:
    rank = any_rank(job, random)
    number = random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
    os.kill(job.rank(rank), number)
    return loss(job, rf"rank {rank} \({job.shape.host_of[rank]}\).* signal {int(number)}\b", {rank})


def stopped(rank: int) -> str:
    return rf"rank {rank}\b.*stopped"


def stop_rank(job: Job, random: Random) -> Expectation:
    rank = any_rank(job, random)
    os.kill(job.rank(rank), signal.SIGSTOP)
    return Expectation(stopped(rank))


def pause_rank(job: Job, random: Random) -> Expectation:
    """Until the job has named it."""
    rank = any_rank(job, random)
    pid = job.rank(rank)
    os.kill(pid, signal.SIGSTOP)
    with suppress(TimeoutError):
        job.wait_for(lambda: re.search(stopped(rank), job.errors()), interval=0.05)
    os.kill(pid, signal.SIGCONT)
    return Expectation(report=stopped(rank))


def kill_daemon(job: Job, random: Random) -> Expectation:
    host = any_host(job, random)
    if random.random() < 0.6:
        os.kill(job.daemon(host), signal.SIGKILL)
        return loss(job, lost(host), ranks_on(job, host))
    # Both of these reach the daemon as a request to end the job.
    victim, number = random.choice([(job.daemon, signal.SIGTERM), (job.guardian, signal.SIGKILL)])
    os.kill(victim(host), number)
    return Expectation(rf"{lost(host)}|the daemon on host {host} received signal")


def stop_daemon(job: Job, random: Random) -> Expectation:
    host = any_host(job, random)
    os.kill(job.daemon(host), signal.SIGSTOP)
    return loss(job, lost(host) + "no answer", ranks_on(job, host))


def kill_mpirun(job: Job, random: Random) -> Expectation:
    number = random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    os.kill(job.launcher(), number)
    return Expectation(f"mpirun received signal {int(number)}", silent_status=-number)


def stop_mpirun(job: Job, random: Random) -> Expectation:
    """Other hosts cannot tell a long stop from the loss of mpirun's."""
    is_long = random.random() < 0.5
    pause(job.launcher(), PATIENCE + 2.5 if is_long else random.uniform(0.1, 1))
    return Expectation("mpirun was stopped for" if is_long and job.shape.rails else None)


def break_link(job: Job, random: Random, device: str) -> None:
    host = random.choice(HOSTS)
    way = random.choice(["down", "one way", "both ways"])
    if way == "down":
        job.bed.take_down(host, device)
    else:
        for end in HOSTS if way == "both ways" else [host]:
            job.bed.lose_packets(end, device, 1)


def drop_one_rail(job: Job, random: Random) -> Expectation:
    rail = random.choice(job.shape.rails)
    break_link(job, random, rail)
    if random.random() < 0.5:
        time.sleep(random.uniform(0.2, 2.5))
        job.bed.mend_links()
        time.sleep(random.uniform(0, 2))  # the job is still at work when old packets arrive
    return Expectation(rails=(rail,))


def drop_all_rails(job: Job, random: Random) -> Expectation:
    """A rank that starts with none of them up says that instead."""
    for rail in job.shape.rails:
        break_link(job, random, rail)
    cause = rf"{UNREACHABLE}(.*\n)+.* from rail|no interface that is up matches"
    expected = loss(job, cause, ranks_on(job, *HOSTS))  # mpirun chooses which
    goes_on = job.shape.survives and job.was_under_way
    return replace(expected, must_go_on=goes_on, rails=job.shape.rails)


def partition(job: Job, random: Random) -> Expectation:
    for device in random.sample(["eth0", *job.shape.rails], 1 + len(job.shape.rails)):
        for host in HOSTS:
            job.bed.lose_packets(host, device, 1)
    expected = loss(job, f"{lost('h2')}|{UNREACHABLE}", ranks_on(job, "h2"))
    return replace(expected, rails=job.shape.rails)


def lose_packets(job: Job, random: Random) -> Expectation:
    rail = random.choice(job.shape.rails)
    job.bed.lose_packets(random.choice(HOSTS), rail, random.uniform(0.01, 0.1))
    return Expectation(rails=(rail,))


def any_process(job: Job, random: Random) -> int:
    kind = random.choice(["rank", "rank", "rank", "daemon", "mpirun"])
    if kind == "rank":
        return job.rank(any_rank(job, random))
    return job.daemon(any_host(job, random)) if kind == "daemon" else job.launcher()


def exhaust_memory(job: Job, random: Random) -> Expectation:
    pid = any_process(job, random)
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[0])
    limit = pages * resource.getpagesize() + random.choice([0, 0, 1 << 18, 1 << 22, 1 << 25])
    resource.prlimit(pid, resource.RLIMIT_AS, (limit, limit))
    return Expectation(NO_MEMORY)


def exhaust_descriptors(job: Job, random: Random) -> Expectation:
    pid = any_process(job, random)
    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    limit = next(fd for fd in count() if fd not in used) + random.choice([0, 0, 1, 2, 4, 8, 16])
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
    return Expectation(NO_DESCRIPTORS, rails=job.shape.rails)


FAULTS = (
    Fault("kill-rank", kill_rank, survivable=True),
    Fault("stop-rank", stop_rank, options=("--timeout", "8")),
    Fault("pause-rank", pause_rank, options=("-x", "PLAIT_STALL_SECONDS=2")),
    Fault("kill-daemon", kill_daemon, survivable=True),
    Fault("stop-daemon", stop_daemon, survivable=True),
    Fault("kill-mpirun", kill_mpirun),
    Fault("stop-mpirun", stop_mpirun),
    Fault("drop-one-rail", drop_one_rail, rails=(2,)),
    Fault("drop-all-rails", drop_all_rails, rails=(1, 2), survivable=True),
    Fault("partition", partition, (1, 2), ("--launch-timeout", "10"), survivable=True),
    Fault("lose-packets", lose_packets, rails=(1, 2)),
    # A job takes nearly all that it needs as it starts.
    Fault("exhaust-memory", exhaust_memory, early=0.8),
    Fault("exhaust-descriptors", exhaust_descriptors, early=0.8),
)
