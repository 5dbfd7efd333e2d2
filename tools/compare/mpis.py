"""The MPIs under comparison: how each is installed, built against and launched."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
TITLES = {"openmpi": "Open MPI", "mpich": "MPICH", "intel": "Intel MPI", "plait": "Plait"}
PACKAGES = {"openmpi": "openmpi=5.0.11", "mpich": "mpich=5.0.2", "intel": "impi_rt=2021.17"}
JOB_SECONDS = 120

Figures = dict[str, float]  # by case; lower is better


@dataclass
class Setup:
    """One way to run an MPI."""

    mpi: str
    launcher: list[str]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class Mpis:
    prefixes: dict[str, Path]  # of all four
    chosen: list[str]
    scratch: Path
    batch_seconds: float

    def build(self) -> None:
        for mpi in self.chosen:
            prefix = self.prefixes[mpi]
            words = ["-O2", "-w", "-o", f"{self.scratch / mpi}", f"-Wl,-rpath,{prefix}/lib"]
            words += [f"{HERE}/bench.c", f"{HERE}/cases.c", f"{HERE}/files.c"]
            command = [f"{prefix}/bin/mpicc", *words]
            if mpi == "intel":  # its package has no headers, but its ABI is MPICH's
                headers = f"-I{self.prefixes['mpich']}/include"
                command = ["cc", headers, *words, f"{prefix}/lib/libmpi.so.12"]
            compilers = {"OMPI_CC": "cc", "MPICH_CC": "cc"}
            subprocess.run(command, env=os.environ | compilers, check=True)

    def setups(self, ranks: int, tcp: bool = False, timed: bool = True) -> list[Setup]:
        """Plait's defaults, and each peer in the settings in which it does best. Those that only
        speed up messages are left out unless messages are `timed`."""
        crowded = ranks > len(os.sched_getaffinity(0))
        found = [
            *open_mpi(self.prefixes["openmpi"], tcp, crowded, timed),
            *mpich(self.prefixes["mpich"], tcp, crowded, timed),
            intel_mpi(self.prefixes["intel"], tcp, crowded),
            Setup("plait", [f"{self.prefixes['plait']}/bin/mpirun", *["--btl", "ofi:tcp"] * tcp]),
        ]
        return [setup for setup in found if setup.mpi in self.chosen]

    def command(self, setup: Setup, ranks: int, cases: Sequence[str], threads: bool) -> list[str]:
        words = ["multiple" if threads else "single", str(self.batch_seconds), *cases]
        return [*setup.launcher, "-n", str(ranks), str(self.scratch / setup.mpi), *words]

    def run(self, setup: Setup, ranks: int, cases: Sequence[str], threads: bool = False) -> Figures:
        return run_job(self.command(setup, ranks, cases, threads), setup.variables)


# Without this, UCX spends about 400 ms of each start on hooks that only RDMA needs.
NO_UCX_HOOKS = {"UCX_MEM_EVENTS": "no"}


def open_mpi(prefix: Path, tcp: bool, crowded: bool, timed: bool) -> list[Setup]:
    def setup(**components: str) -> Setup:
        launcher = [f"{prefix}/bin/mpirun", "--allow-run-as-root", *["--oversubscribe"] * crowded]
        variables = {f"OMPI_MCA_{name}": value for name, value in components.items()}
        return Setup("openmpi", launcher, NO_UCX_HOOKS | variables)

    ucx = setup(pml="ucx", opal_common_ucx_tls="any", opal_common_ucx_devices="any")
    if tcp:
        ucx.variables["UCX_TLS"] = "tcp,self"
        return [setup(pml="ob1", btl="self,tcp", btl_tcp_if_include="lo"), ucx]
    return [setup(pml="ob1", btl="self,sm"), *[ucx] * timed]


def mpich(prefix: Path, tcp: bool, crowded: bool, timed: bool) -> list[Setup]:
    if crowded and timed:  # it never yields, so each barrier takes several time slices
        return []
    network = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
    launcher = [f"{prefix}/bin/mpirun", *["-bind-to", "core"] * (not crowded)]
    return [Setup("mpich", launcher, NO_UCX_HOOKS | (network if tcp else {}))]


def intel_mpi(prefix: Path, tcp: bool, crowded: bool) -> Setup:
    variables = {"I_MPI_ROOT": str(prefix), "I_MPI_FABRICS": "ofi" if tcp else "shm"}
    if tcp:
        variables |= {"FI_PROVIDER": "tcp", "FI_PROVIDER_PATH": f"{prefix}/lib"}
        variables |= {"I_MPI_COLL_INTRANODE": "pt2pt"}
    if crowded:
        variables |= {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
    launcher = [f"{prefix}/bin/mpiexec.hydra", "-bootstrap", "fork", "-hosts", "localhost"]
    return Setup("intel", launcher, variables)


def install(mpi: str, prefix: Path) -> None:
    if (prefix / "bin/mpirun").exists():
        return
    if mpi == "plait":
        sys.exit(f"compare-mpis: {prefix} has no bin/mpirun. Run tools/build, or pass --prefix.")
    if not shutil.which("micromamba"):
        sys.exit(f"compare-mpis: {prefix} has no bin/mpirun, and micromamba is not on PATH.")
    print(f"installing {PACKAGES[mpi]} in {prefix}", file=sys.stderr)
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", prefix, PACKAGES[mpi]], stdout=sys.stderr, check=True)


class JobFailed(Exception):
    pass


def run_job(command: list[str], variables: dict[str, str] | None = None) -> Figures:
    """The results that it prints, and as "job" its milliseconds from start to end."""
    began = time.perf_counter()
    with subprocess.Popen(
        command,
        env=os.environ | (variables or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as job:
        # A wait with a timeout would poll, and so blur the times of short jobs.
        signal_later = threading.Timer(JOB_SECONDS, os.killpg, (job.pid, signal.SIGKILL))
        signal_later.start()
        try:
            output = job.communicate()[0]
        except KeyboardInterrupt:
            os.killpg(job.pid, signal.SIGTERM)
            raise
        finally:
            signal_later.cancel()
    figures = {"job": 1e3 * (time.perf_counter() - began)}
    if job.returncode != 0:
        raise JobFailed(
            f"{' '.join(command[:8])} ... ended with {job.returncode}:\n{output[-600:]}"
        )
    rows = [line.split() for line in output.splitlines() if line.startswith("result ")]
    return figures | {case: float(value) for _, case, value in rows}
