"""The inside of test/testbeds/hosts: two hosts, joined by two rails besides the launcher's eth0.

The bed has its own processes, /tmp and /dev/shm, so all that appears in them belongs to the job.
"""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

STATE = Path("/run/testbed")
HOSTS = "h1", "h2"
RAILS = "rail0", "rail1"


def run(command: str, *more: str) -> str:
    return subprocess.check_output([*command.split(), *more], text=True)


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    host: str

    def rank(self) -> int | None:
        with suppress(OSError):
            for setting in Path(f"/proc/{self.pid}/environ").read_bytes().split(b"\0"):
                if setting.startswith(b"PLAIT_RANK="):
                    return int(setting.split(b"=")[1])
        return None


class Bed:
    def __init__(self) -> None:
        self.host_of = {os.stat(f"/run/netns/{host}").st_ino: host for host in HOSTS}
        self.undo: list[str] = []
        for number, rail in enumerate(RAILS):
            run(f"ip -n h1 link add {rail} type veth peer name {rail} netns h2")
            for host in HOSTS:
                run(f"ip -n {host} address add 10.8{number}.0.{host[1]}/24 dev {rail}")
                run(f"ip -n {host} link set {rail} up")
        self.await_rails()
        residents = self.processes()
        self.residents = {process.pid for process in residents}
        self.folders = [STATE / "tmp"] + [
            Path(f"/proc/{process.pid}/root/{folder}")
            for process in residents
            if process.name == "sshd"
            for folder in ("dev/shm", "run/tmp")
        ]

    def await_rails(self) -> None:
        for host in HOSTS:
            for rail in RAILS:
                while json.loads(run(f"ip -n {host} -j link show {rail}"))[0]["operstate"] != "UP":
                    time.sleep(0.05)

    def processes(self) -> list[Process]:
        """Those that live."""
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                name, rest = Path(f"/proc/{pid}/stat").read_text().split("(", 1)[1].rsplit(")", 1)
                state, parent = rest.split()[:2]
                host = self.host_of.get(os.stat(f"/proc/{pid}/ns/net").st_ino, "")
                if state != "Z":
                    found.append(Process(int(pid), name, int(parent), host))
        return found

    def visitors(self) -> list[Process]:
        """An sshd that waits for a client beyond a dead link is not the job's."""
        return [
            process
            for process in self.processes()
            if process.pid not in self.residents and not process.name.startswith("sshd")
        ]

    def files(self) -> list[Path]:
        return [path for folder in self.folders for path in folder.iterdir()]

    def leftovers(self) -> list[str]:
        processes = [f"process {each.name} on {each.host}" for each in self.visitors()]
        return processes + [f"file {path}" for path in self.files()]

    def lose_packets(self, host: str, device: str, share: float) -> None:
        """Of those that arrive there, so that the sender is told nothing."""
        # Classic BPF, since many kernels lack netem: drop unless a random word is above the bar.
        program = f"4,32 0 0 4294963256,37 1 0 {int(share * (2**32 - 1))},6 0 0 2,6 0 0 0"
        run(f"tc -n {host} qdisc add dev {device} ingress")
        self.undo.append(f"tc -n {host} qdisc del dev {device} ingress")
        run(f"tc -n {host} filter add dev {device} ingress bpf da bytecode", program)

    def take_down(self, host: str, device: str) -> None:
        run(f"ip -n {host} link set {device} down")
        self.undo.append(f"ip -n {host} link set {device} up")

    def mend_links(self) -> None:
        if not self.undo:
            return
        while self.undo:
            run(self.undo.pop())
        for host in HOSTS:
            run(f"ip -n {host} neighbour flush all")
        self.await_rails()

    def clear(self) -> None:
        while visitors := self.visitors():
            for process in visitors:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
            time.sleep(0.05)
        for path in self.files():
            if path.parent == STATE / "tmp":  # an overlay must be changed from above
                path = Path("/tmp", path.name)
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.mend_links()
