#!/usr/bin/env python3
"""GPUs on several hosts: which NICs carry their data, and GPUDirect RDMA.

The classes Loads and Failover run only inside test/testbeds/hosts.
"""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest

from jobs import KINDS, PINNED, SIMULATOR, Job, two_hosts

FABRIC = os.path.abspath("test/gpu/.libs/libgpufabric.so")
DIRECT = "is reached by GPUDirect RDMA"
HOSTS = "h1", "h2"
RAILS = "rail0", "rail1"
SETS = "cpuset", "nodeset"


def pci_tree(*switches):
    """hwloc's XML for PCIe switches, each with these simulated GPUs and a NIC of this name."""
    sets = " ".join(f'{kind}{name}="0x1"' for kind in ("", "complete_") for name in SETS)

    def bridge(*children, kind="1-1"):
        bus = 'bridge_pci="0000:[00-ff]" depth="0"'
        return f'<object type="Bridge" bridge_type="{kind}" {bus}>{"".join(children)}</object>'

    def port(bus, inside=""):
        facts = f'pci_busid="0000:{bus:02x}:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"'
        return bridge(f'<object type="PCIDev" {facts}>{inside}</object>')

    def switch(index, gpus, nic):
        name = f'<object type="OSDev" name="{nic}" osdev_type="2"/>'
        return bridge(bridge(*(port(gpu + 1) for gpu in gpus), port(32 + index, name)))

    root = bridge(*(switch(index, *each) for index, each in enumerate(switches)), kind="0-1")
    cpu = "".join(f'<object type="{kind}" os_index="0" {sets}/>' for kind in ("NUMANode", "PU"))
    allowed = 'allowed_cpuset="0x1" allowed_nodeset="0x1"'
    machine = f'<object type="Machine" os_index="0" {sets} {allowed}>{cpu}{root}</object>'
    return f'<?xml version="1.0"?>\n<topology version="2.0">{machine}</topology>\n'


class Direct(Job):
    """On test/gpu/fabric.c, which holds back what it writes to a GPU until that is flushed."""

    def run_direct(self, *tests, **env):
        env = {"PLAIT_NET_LIBRARY": FABRIC, "PLAIT_GPU_DIRECT": "always"} | env
        exports = [word for name in env for word in ("-x", name)]
        log = self.run_job(
            4, *tests, simulator=["--topology", "nvswitch"], mpirun=[*two_hosts(2), *exports], **env
        )
        tallies = re.findall(r"fabric: (\d+) registered, (\d+) at most, (\d+) bytes read", log)
        self.assertEqual(len(tallies), 4, log)
        return log, [max(map(int, column)) for column in zip(*tallies, strict=True)]

    def test_the_proxy_moves_slots_that_lie_on_the_gpu(self):
        log, (registered, _, read) = self.run_direct(
            "every_collective", "every_collective_in_streams", "graphs_replay"
        )
        for kind in KINDS:
            self.assert_kernel_ran(log, 4, kind=kind)
        self.assertIn(DIRECT, log)
        self.assertNotIn(PINNED, log)
        self.assertGreater(read, 10000)
        self.assertLessEqual(registered, 12)  # each way, once for each of 2 links of 3 stations

    def test_messages_go_from_buffer_to_buffer(self):
        tests = "point_to_point", "every_kind_of_memory_to_every_other", "types_with_gaps"
        self.assertGreater(self.run_direct(*tests, "a_long_message_is_truncated")[1][2], 10**7)

    def test_freed_buffers_do_not_stay_registered(self):
        test = "buffers_come_and_go_and_memory_stays_flat"
        registered, most, _ = self.run_direct(test, PLAIT_GPU_KERNELS="never")[1]
        self.assertGreaterEqual(registered, 12)
        self.assertLessEqual(most, 2)

    def test_it_can_be_switched_off(self):
        log, tallies = self.run_direct("a_long_vector", "point_to_point", PLAIT_GPU_DIRECT="never")
        self.assertIn(PINNED, log)
        self.assertEqual(tallies, [0, 0, 0])

    def test_a_provider_that_cannot_register_the_memory(self):
        log, tallies = self.run_direct("a_long_vector", "point_to_point", TEST_FABRIC_REFUSES="1")
        self.assertEqual(len(re.findall("cannot register .* of device memory", log)), 1, log)
        self.assertEqual(tallies, [0, 0, 0])


class Rails(Job):
    """Joins the test hosts h1 and h2 by two cables."""

    def setUp(self):
        for number, rail in enumerate(RAILS):
            self.ip("h1", f"link add {rail} type veth peer name {rail} netns h2")
            self.addCleanup(self.ip, "h1", f"link del {rail}")
            for host in 1, 2:
                self.ip(f"h{host}", f"address add 10.8{number}.0.{host}/24 dev {rail}")
                self.ip(f"h{host}", f"link set {rail} up")
        while any(self.link(host, rail)["operstate"] != "UP" for host in HOSTS for rail in RAILS):
            time.sleep(0.02)

    def ip(self, host, command):
        return subprocess.check_output(["ip", "-n", host, *command.split()])

    def link(self, host, rail):
        return json.loads(self.ip(host, f"-j -s link show {rail}"))[0]

    def launch(self, ranks_each):
        return [
            "-H",
            f"h1:{ranks_each},h2:{ranks_each}",
            *SIMULATOR,
            "-x",
            "PLAIT_NET_INTERFACES=rail*",
        ]


class Loads(Rails):
    def shares(self, ranks_each, *wrapper, **env):
        """Of what h1 sends in a hierarchical allreduce, on each rail."""
        before = [self.link("h1", rail)["stats64"]["tx"]["bytes"] for rail in RAILS]
        log = self.run_job(
            2 * ranks_each,
            "counts_that_leave_chunks_short_or_empty",  # until both rails have answered
            "one_large_allreduce",
            "a_vector_for_every_block",
            gpus=4,
            mpirun=self.launch(ranks_each),
            wrapper=wrapper,
            PLAIT_COLL_ALGORITHM="hierarchical",
            PLAIT_GPU_PROTOCOL="bulk",
            PLAIT_GPU_SLOT_SIZE="32K",
            **env,
        )
        self.assert_only_kernel_ran(log, 2 * ranks_each, "hierarchical")
        after = [self.link("h1", rail)["stats64"]["tx"]["bytes"] for rail in RAILS]
        sent = [end - start for start, end in zip(before, after, strict=True)]
        print(f"the rails carried {sent} bytes", flush=True)
        return [count / sum(sent) for count in sent]

    def test_a_hierarchical_allreduce_loads_both_rails_evenly(self):
        self.assertAlmostEqual(self.shares(4)[0], 0.5, delta=0.05)

    def test_a_channel_leaves_by_the_nic_nearest_its_gpu(self):
        """Ranks 0 and 1 have GPUs 0 and 1, and ranks 2 and 3, on h2, GPUs 2 and 3."""
        for near, far in RAILS, RAILS[::-1]:
            with self.subTest(near), tempfile.NamedTemporaryFile("w", dir=".") as xml:
                xml.write(pci_tree(([0, 1], near), ([2, 3], far)))
                xml.flush()
                shares = self.shares(2, "env", f"HWLOC_XMLFILE={os.path.abspath(xml.name)}")
                self.assertGreater(shares[RAILS.index(near)], 0.9)


class Failover(Rails):
    def lose(self, rail, *tests, **env):
        """What h1 sends on the rail is dropped once it has sent 20 KB."""
        qdisc = f"tc -n h1 qdisc replace dev {rail} root tbf rate 8bit burst 20kb limit 20kb"
        subprocess.run(qdisc.split(), check=True)
        exports = [word for name in env for word in ("-x", name)]
        log = self.run_job(
            2, *tests, mpirun=[*self.launch(1), *exports], PLAIT_NET_TIMEOUT="3", **env
        )
        self.assertEqual(log.count("a rail has failed"), 1, log)
        self.assertRegex(log, f"nothing was lost.\n  ofi:tcp from {rail} ")
        self.assert_kernel_ran(log, 2)
        return log

    def test_slots_on_the_gpu(self):
        env = {"PLAIT_NET_LIBRARY": FABRIC, "PLAIT_GPU_DIRECT": "always"}
        self.assertIn(DIRECT, self.lose("rail0", "a_long_vector", **env))

    def test_slots_in_pinned_memory(self):
        self.assertIn(PINNED, self.lose("rail1", "a_long_vector", "every_collective_in_streams"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
