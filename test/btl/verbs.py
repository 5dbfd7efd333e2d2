#!/usr/bin/env python3
"""Real verbs. Runs only inside test/testbeds/verbs-guest, whose devices it changes."""

import os
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from jobs import GREET, NETWORK, Case, paths, providers

INFO = "PLAIT_DEBUG=info"
EITHER = "mpirun --btl ofi:verbs,ofi:tcp"
AS_USER = "setpriv --bounding-set -ipc_lock prlimit --memlock="  # root may lock any amount
# Two "hosts" that share the guest's kernel.
HOSTS = f"mpirun --launch-agent {os.environ.get('SOURCE')}/test/launcher/local-agent"


class Suites(Case):
    def test_point_to_point_and_the_registration_cache(self):
        log = self.passes(f"{INFO} {HOSTS} -H a,b {NETWORK}")
        self.assertEqual(providers(log), {"verbs"})
        self.assertRegex(log, "found pinned [1-9]")

    def test_the_point_to_point_suite(self):
        self.passes("mpirun -n 2 --btl ofi:verbs test/mpi/p2p/p2p")

    def test_the_collective_suite(self):
        self.passes(
            "mpirun -n 3 --btl ofi:verbs test/mpi/coll/collectives short_blocks medium_blocks"
        )


class Limits(Case):
    def test_verbs_on_only_some_ranks(self):
        test = f"{NETWORK} mixed_traffic_keeps_its_order"
        log = self.passes(f"{INFO} {EITHER} -n 2 {test} : -n 1 env FI_PROVIDER=^verbs {test}")
        chosen = {(rank, peer): provider for rank, provider, _, peer in paths(log) if rank < peer}
        self.assertEqual(chosen, {(0, 1): "verbs", (0, 2): "tcp", (1, 2): "tcp"})
        self.assertNotIn("although", log)

    def test_8_mib_of_lockable_memory_are_enough(self):
        test = f"{NETWORK} every_size_arrives_whole"
        errors = self.passes(f"{AS_USER}{8 << 20} mpirun -n 2 --btl ofi:verbs {test}")
        self.assertRegex(errors, "are copied, which is slower.*ulimit -l")

    def test_too_little_lockable_memory_is_named(self):
        errors = self.passes(f"{AS_USER}{64 << 10} {EITHER} -n 2 {GREET}")
        self.assertRegex(errors, r"use ofi:tcp, although(.|\n)*64 KiB may be locked")

    def test_a_port_that_is_down_is_one_warning_or_an_error(self):
        for device in ("d0", "d1"):
            subprocess.run(["ip", "link", "set", device, "down"], check=True)
            self.addCleanup(subprocess.run, ["ip", "link", "set", device, "up"], check=True)
        errors = self.passes(f"{EITHER} -n 3 {GREET}")
        self.assertEqual(errors.count("use ofi:tcp, although"), 1, errors)
        self.assertRegex(errors, r"the port of rxe\d is DOWN")
        errors = self.fails(f"{EITHER} --require-btl ofi:verbs -n 2 {GREET}")
        self.assertRegex(errors, r"ofi:verbs cannot be met(.|\n)*is DOWN")

    def test_without_userfaultfd_nothing_is_cached(self):
        test = f"{NETWORK} memory_may_be_mapped_anew_at_the_same_address"
        errors = self.passes(f"test/btl/confine mpirun -n 2 --btl ofi:verbs {test}")
        self.assertRegex(errors, "registers each large message anew.*userfaultfd")

    def test_a_job_runs_on_half_a_cpu(self):
        group = Path("/sys/fs/cgroup/half")
        (group.parent / "cgroup.subtree_control").write_text("+cpu")
        group.mkdir()
        (group / "cpu.max").write_text("50000 100000")
        job = "mpirun -n 4 examples/solver/solver --poisson 20"
        self.passes_quietly(f"sh -c 'echo $$ >{group}/cgroup.procs && exec {job}'")
        self.assertRegex((group / "cpu.stat").read_text(), "nr_throttled [1-9]")


if __name__ == "__main__":
    if socket.gethostname() != "guest":
        sys.exit("run this under test/testbeds/verbs-guest")
    os.environ["PLAIT_NET_TIMEOUT"] = "600"  # emulation is slow
    unittest.main()
