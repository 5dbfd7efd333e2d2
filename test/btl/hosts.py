#!/usr/bin/env python3
"""Networks as clusters have them. Runs only inside test/testbeds/hosts, whose links it changes."""

import json
import subprocess
import sys
import unittest
from pathlib import Path

from jobs import GREET, NETWORK, Case, paths

PAIR = "mpirun -H h1,h2"
INFO = "PLAIT_DEBUG=info"


def ip(host, commands):
    batch = commands.replace("; ", "\n")
    subprocess.run(["ip", "-n", host, "-batch", "-"], input=batch, text=True, check=True)


def link(host, device):
    shown = subprocess.check_output(["ip", "-n", host, "-j", "-s", "link", "show", device])
    return json.loads(shown)[0]


def drop_everything(device):
    for host in ("h1", "h2"):
        subprocess.run(
            f"tc -n {host} qdisc add dev {device} root pfifo limit 0".split(), check=True
        )


def bytes_sent(device):
    return link("h1", device)["stats64"]["tx"]["bytes"]


class Cabled(Case):
    def await_up(self, host, device):
        """The kernel takes up to a second to say so."""
        self.wait_until(lambda: link(host, device)["operstate"] == "UP")

    def add_dead_interface(self, host, name, address):
        """It is up, and leads nowhere."""
        ip(host, f"link add {name} up type veth peer name {name}x; link set {name}x up")
        ip(host, f"address add {address} dev {name}")
        self.addCleanup(ip, host, f"link del {name}")
        self.await_up(host, name)

    def add_cable(self, name, first, second, rate=None):
        ip("h1", f"link add {name} type veth peer name {name} netns h2")
        self.addCleanup(ip, "h1", f"link del {name}")
        for host, address in (("h1", first), ("h2", second)):
            ip(host, f"address add {address} dev {name} {'nodad' * (':' in address)}")
            ip(host, f"link set {name} up")
        self.await_up("h1", name)
        self.await_up("h2", name)
        if rate:
            shape = f"tc -n h1 qdisc add dev {name} root tbf rate {rate} burst 64kb latency 200ms"
            subprocess.run(shape.split(), check=True)


class Hosts(Cabled):
    def test_shared_memory_within_a_host_and_tcp_between(self):
        log = self.passes(f"{INFO} mpirun -H h1:2,h2,h3 --map-by node {NETWORK}")
        pairs = {(a, b) for a in range(4) for b in range(4) if a != b and {a, b} != {0, 3}}
        self.assertEqual(paths(log), {(a, "tcp", "eth0", b) for a, b in pairs})
        self.assertIn("rank 3 (h1) is reached by shm", log)

    def test_connections_open_on_first_use(self):
        job = "mpirun -H h1,h2,h3:6 --btl ofi:tcp examples/hello"
        log = self.passes(f"{INFO} PLAIT_COLL_ALGORITHM=ring {job}")
        steps = {(peer - rank) % 8 for rank, _, _, peer in paths(log)}
        self.assertEqual(steps, {1, 7})

    def test_docker0_and_dead_interfaces_are_passed_over(self):
        for number, host in ((1, "h1"), (2, "h2")):
            self.add_dead_interface(host, "docker0", "172.17.0.1/16")
            self.add_dead_interface(host, "dead0", f"10.78.0.{number}/24")
        self.add_dead_interface("h2", "alone0", "10.79.0.2/24")
        log = self.passes(f"{INFO} PLAIT_NET_TIMEOUT=0 {PAIR} {NETWORK}")
        self.assertEqual(paths(log), {(0, "tcp", "eth0", 1), (1, "tcp", "eth0", 0)})

    def test_hosts_on_different_subnets(self):
        self.add_cable("far0", "10.80.1.1/24", "10.80.2.1/24")
        for host, subnet in (("h1", "10.80.2.0/24"), ("h2", "10.80.1.0/24")):
            self.add_dead_interface(host, "docker0", "172.17.0.1/16")
            ip(host, f"route add {subnet} dev far0")
        log = self.passes(f"{INFO} PLAIT_NET_INTERFACES=^eth0 {PAIR} {GREET}")
        self.assertEqual(paths(log), {(0, "tcp", "far0", 1), (1, "tcp", "far0", 0)})

    @unittest.skipUnless(Path("/proc/net/if_inet6").exists(), "the kernel has no IPv6")
    def test_ipv6_alone(self):
        self.add_cable("six0", "fd77::1/64", "fd77::2/64")
        log = self.passes(f"{INFO} PLAIT_NET_INTERFACES=fd77::/64 {PAIR} {GREET}")
        self.assertIn("to rank 1 at six0 [fd77::2]:", log)

    def test_an_unreachable_peer_is_an_error_with_the_addresses(self):
        for number, host in ((1, "h1"), (2, "h2")):
            self.add_dead_interface(host, "dead0", f"10.78.0.{number}/24")
            self.add_dead_interface(host, "dead1", f"10.79.0.{number}/24")
        errors = self.fails(f"PLAIT_NET_TIMEOUT=1 PLAIT_NET_INTERFACES=dead? {PAIR} {GREET}")
        self.assertRegex(errors, r"could not reach rank \d \(h\d\) for 1 s")
        for subnet in (78, 79):
            self.assertRegex(
                errors, rf"ofi:tcp from dead\d \S+ to dead\d 10\.{subnet}\.0\.\d:\d+: "
            )

    def test_a_silent_provider_gives_way_with_one_warning_until_it_answers(self):
        rule = "ipproto udp blackhole"
        if subprocess.run(f"ip -n h2 rule add {rule}".split()).returncode:
            self.skipTest("the kernel has no routing rules")
        try:
            job = f"{PAIR} --btl ofi:udp,ofi:tcp"
            errors = self.passes(f"PLAIT_NET_TIMEOUT=6 {job} {GREET}")
            self.assertEqual(errors.count("use ofi:tcp, although"), 1, errors)
            self.assertRegex(errors, r"ofi:udp from \S+ 10\.77\.0\.")
            errors = self.fails(f"PLAIT_NET_TIMEOUT=1 {job} --require-btl ofi:udp {GREET}")
            self.assertRegex(errors, r"(could not reach|lost touch with) rank")
            talking, _ = self.start_talking(f"{INFO} PLAIT_NET_TIMEOUT=18 {job}")
        finally:
            ip("h2", f"rule del {rule}")
        next(line for line in talking.stderr if "rank 1 (h2): ofi:udp is up" in line)
        self.stop_talking(talking)

    def test_a_link_that_goes_dark_is_an_error(self):
        self.add_cable("rail0", "10.81.0.1/24", "10.81.0.2/24")
        job, _ = self.start_talking(f"PLAIT_NET_TIMEOUT=2 PLAIT_NET_INTERFACES=rail0 {PAIR}")
        drop_everything("rail0")
        self.assertRegex(
            self.finish(job, succeeds=False), r"lost touch with rank(.|\n)*10\.81\.0\."
        )

    def test_rails_carry_bytes_in_proportion_to_their_speed(self):
        self.add_cable("rail0", "10.81.0.1/24", "10.81.0.2/24", "20mbit")
        self.add_cable("rail1", "10.82.0.1/24", "10.82.0.2/24", "60mbit")
        self.passes_quietly(f"PLAIT_NET_INTERFACES=rail* {PAIR} {NETWORK} pass_sixteen_mebibytes")
        slow, fast = bytes_sent("rail0"), bytes_sent("rail1")
        self.assertAlmostEqual(fast / (slow + fast), 0.75, delta=0.1)

    def test_three_rails_keep_order_and_content(self):
        self.add_cable("rail0", "10.81.0.1/24", "10.81.0.2/24")
        self.add_cable("rail1", "10.82.0.1/24", "10.82.0.2/24")
        log = self.passes(f"{INFO} {PAIR} {NETWORK}")
        self.assertEqual({path[2] for path in paths(log)}, {"eth0", "rail0", "rail1"})


if __name__ == "__main__":
    if not Path("/run/testbed/hosts").exists():
        sys.exit("run this under test/testbeds/hosts")
    unittest.main()
