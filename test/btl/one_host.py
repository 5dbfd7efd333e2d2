#!/usr/bin/env python3
"""The transport over libfabric, on loopback: its settings, and what may happen to a job."""

import os
import random
import signal
import socket
import unittest
from contextlib import suppress
from itertools import product
from pathlib import Path

from jobs import GREET, NETWORK, Case, paths, providers

TCP = "mpirun --btl ofi:tcp"
INFO = "PLAIT_DEBUG=info mpirun -n 2"


def listening_ports(process):
    """(address as /proc spells it, port) for each TCP listener of the process."""
    links = {os.readlink(fd) for fd in Path(f"/proc/{process}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    ours = [row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in links]
    return [(address, int(port, 16)) for address, port in ours]


class Settings(Case):
    def test_one_host_keeps_to_loopback(self):
        log = self.passes(f"{INFO} --btl ofi:tcp {GREET}")
        self.assertEqual(paths(log), {(0, "tcp", "lo", 1), (1, "tcp", "lo", 0)})

    def test_libfabric_is_loaded_only_when_needed(self):
        missing = "PLAIT_NET_LIBRARY=/no/libfabric.so"
        self.passes_quietly(f"{missing} mpirun -n 2 {GREET}")
        self.assertIn("cannot load libfabric: /no/", self.fails(f"{missing} {TCP} -n 2 {GREET}"))
        self.assertIn(
            "not libfabric", self.fails(f"PLAIT_NET_LIBRARY=libm.so.6 {TCP} -n 2 {GREET}")
        )

    def test_fi_provider_is_respected(self):
        self.assertEqual(
            providers(self.passes(f"FI_PROVIDER=tcp {INFO} --btl ofi {GREET}")), {"tcp"}
        )
        errors = self.fails(f"FI_PROVIDER=^shm mpirun -n 2 --btl ofi:shm {GREET}")
        self.assertIn("FI_PROVIDER=^shm rules it out", errors)

    def test_each_pair_takes_the_best_that_both_have(self):
        log = self.passes(f"{INFO} --btl ofi {GREET} : -n 1 env PLAIT_BTL=ofi:tcp {GREET}")
        chosen = {(rank, peer): provider for rank, provider, _, peer in paths(log) if rank < peer}
        self.assertEqual(chosen, {(0, 1): "shm", (0, 2): "tcp", (1, 2): "tcp"})

    def test_a_pair_with_nothing_in_common(self):
        errors = self.fails(f"{TCP} -n 1 {GREET} : -n 1 env PLAIT_BTL=ofi:shm {GREET}")
        self.assertRegex(errors, r"has ofi:tcp on lo 127\.0\.0\.1:\d+")
        self.assertIn("has ofi:shm", errors)

    def test_mistakes_are_named(self):
        for settings, message in [
            ("PLAIT_BTL=ofi:vrebs", "ofi:vrebs: libfabric finds no device"),
            (
                "PLAIT_BTL=ofi PLAIT_REQUIRE_BTL=ofi:absent",
                "--require-btl ofi:absent cannot be met",
            ),
            ("PLAIT_REQUIRE_BTL=verbs", "name one provider"),
            ("PLAIT_BTL=ofi:tcp PLAIT_REQUIRE_BTL=ofi:verbs", "contradicts --btl ofi:tcp"),
            ("PLAIT_BTL=ofi:tcp PLAIT_NET_INTERFACES=nic9", "matches PLAIT_NET_INTERFACES=nic9"),
            ("PLAIT_NET_INTERFACES=127.0.0.0/40", "127.0.0.0/40 is not a subnet"),
        ]:
            with self.subTest(settings):
                self.assertEqual(self.fails(f"{settings} mpirun -n 2 {GREET}").count(message), 1)


class Mishaps(Case):
    def test_garbage_harms_no_job(self):
        job, processes = self.start_talking(f"PLAIT_DEBUG=info {TCP}")
        listeners = listening_ports(processes[1])
        self.assertEqual({address for address, _ in listeners}, {"0100007F"})
        main = next(line for line in job.stderr if "to rank 1 at" in line).split(":")[-1]
        noise = random.Random(1)
        sizes = [0, 1, 3, 7, 8, 9, 16, 100, 5000, 200000] * 3
        for size, (_, port) in product(sizes, listeners):
            # Some hang up, and some stay and say no more.
            connection = self.enterContext(socket.create_connection(("127.0.0.1", port), 60))
            with suppress(ConnectionError):
                connection.sendall(noise.randbytes(size))
            if noise.random() < 0.5:
                connection.close()
        stranger = self.start(f"test/btl/stranger {main}")
        self.assertEqual(stranger.stdout.read(), "200 messages were taken\n")
        self.finish(stranger)
        self.stop_talking(job)

    def test_a_stopped_rank_is_named_and_waited_for(self):
        job, processes = self.start_talking(f"PLAIT_NET_TIMEOUT=2 {TCP}", "pause_until_stopped")
        os.kill(processes[1], signal.SIGSTOP)
        threads = list(Path(f"/proc/{processes[1]}/task").glob("*/status"))
        self.wait_until(lambda: all("T (stopped)" in thread.read_text() for thread in threads))
        (self.folder / "stop").touch()
        self.assertRegex(job.stderr.readline(), "rank 1 .* may be stopped")
        os.kill(processes[1], signal.SIGCONT)
        self.finish(job)

    def test_a_death_is_the_launchers_to_report(self):
        for btl, number in (("tcp", signal.SIGKILL), ("shm", signal.SIGTERM)):
            job, processes = self.start_talking(f"mpirun --btl ofi:{btl}")
            os.kill(processes[1], number)
            self.assertNotIn("connection", self.finish(job, succeeds=False))
            self.assertEqual(job.returncode, 128 + number)

    def test_the_shm_provider_leaves_no_file_after_sigkill(self):
        job, processes = self.start_talking("mpirun --btl ofi:shm")
        maps = Path(f"/proc/{processes[0]}/maps").read_text().split()
        files = {Path(word) for word in maps if word.startswith("/dev/shm/")}
        self.assertGreaterEqual(len([file for file in files if file.exists()]), 2)
        job.kill()
        self.wait_until(lambda: not any(file.exists() for file in files))

    def test_a_peer_may_compute_past_the_deadline(self):
        self.passes_quietly(
            f"PLAIT_NET_TIMEOUT=2 {TCP} -n 2 {NETWORK} a_peer_may_compute_past_the_deadline"
        )


if __name__ == "__main__":
    unittest.main()
