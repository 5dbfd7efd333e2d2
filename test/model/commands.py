#!/usr/bin/env python3
"""plait's explain, info, topo, tune and bench, and mpirun --map-by gpu, as a user calls them."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

SOURCE = Path(__file__).resolve().parents[2]
SIMULATE = f"{SOURCE}/tools/simulate-gpus"
AWKWARD = "<b>&amp; \"é\" 'x' \\ ]]> 😀"


def run(command, *more, **variables):
    words = [*command.split(), *more]
    environment = os.environ | variables
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=250)


def texts_in(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def output(self, command, *more, **variables):
        done = run(command, *more, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def explain(self, words, **variables):
        """The winner's row, and all rows by algorithm, the fastest protocol's for each."""
        text = self.output(f"plait explain {words}", **variables)
        table = text.split("Predicted, not measured:\n")[1].split("\n\n")[0].splitlines()[1:]
        (winner,) = [line[2:].split() for line in table if line[0] == "*"]
        return winner, {line[2:].split()[0]: line[2:].split()[1:] for line in reversed(table)}


class Host(Case):
    def test_a_prediction_is_the_textbook_formula(self):
        network = "--network-latency 2000 --network-bandwidth 1000000000"
        _, rows = self.explain(f"allgather --bytes 16000 --hosts 16 --ranks-per-host 1 {network}")
        self.assertEqual((float(rows["ring"][0]), rows["ring"][2]), (15 * (2 + 1), "2"))
        self.assertEqual((float(rows["doubling"][0]), rows["doubling"][2]), (4 * 2 + 15, "4"))

    def test_a_job_chooses_what_explain_says(self):
        for size in "8", "1M":
            winner, _ = self.explain(f"scan --bytes {size} --ranks-per-host 3")
            command = f"mpirun -n 3 plait bench scan --min {size} --max {size} --iterations 1"
            self.assertIn(f"scan: algorithm {winner[0]},", run(command, PLAIT_DEBUG="info").stderr)

    def test_the_largest_clusters_are_explained(self):
        winner, rows = self.explain("allreduce --bytes 64M --hosts 2048 --gpus-per-host 8")
        self.assertEqual(rows["ring"][-2], "2")
        self.assertNotIn("two_shot", rows)
        self.assertEqual(float(winner[4]), min(float(row[3]) for row in rows.values()))
        self.assertEqual(self.explain("alltoall --hosts 8192")[1]["linear"][2], "65535")

    def test_settings_apply(self):
        self.assertEqual(self.explain("bcast", PLAIT_COLL_ALGORITHM="ring")[0][0], "ring")
        self.assertNotIn("halving", self.explain("allreduce", PLAIT_REPRODUCIBLE="1")[1])

    def test_mistakes_are_named(self):
        for words, message in [
            ("explain", "name one collective"),
            ("explain alreduce", "no collective 'alreduce'; there are barrier, bcast"),
            ("explain bcast --hosts 8193", "from 2 to 65536 ranks, not 65544"),
            ("explain bcast --bytes 2T", "to 1T"),
            ("explain bcast --rails 2", "add --gpus-per-host"),
            ("explain bcast --gpus-per-host 9 --topology mesh", "at most 8 GPUs"),
            ("explain bcast --gpus-per-host 2 --topology torus", "'torus' is not nvswitch"),
            ("topo extra", "'extra' is not an option"),
            ("topo --svg /no/such/file", "cannot write /no/such/file"),
            ("bench all --svg /no/such/file", "cannot write /no/such/file"),
            ("tune", "start two or more"),
            ("info nonesuch", "no parameter mentions"),
        ]:
            done = run(f"plait {words}")
            self.assertIn(done.returncode, (1, 2))
            self.assertIn(message, done.stderr)

    def test_info_lists_every_parameter(self):
        table = "".join(path.read_text() for path in (SOURCE / "src/base/params").glob("*.def"))
        info = json.loads(self.output("plait info --json", PLAIT_COLL_ALGORITHM=AWKWARD))
        values = {entry["name"]: entry["value"] for entry in info["parameters"] if entry["help"]}
        names = re.findall(r"^PARAM\(\w+, \w+, (\w+),", table, re.M)
        self.assertCountEqual(values, [f"PLAIT_{name}" for name in names])
        self.assertEqual(values["PLAIT_COLL_ALGORITHM"], AWKWARD)
        self.assertRegex(self.output("plait info"), r"\nGPU support +(on|off): \w")

    def test_what_tune_writes_is_read_and_must_agree(self):
        path = self.folder / "tuning"
        self.output(f"mpirun -n 2 plait tune --max 64K --output {path}")
        latency = re.search(r"^HOST_LATENCY = (\d+)", path.read_text(), re.M)[1]
        info = self.output("plait info host_latency", PLAIT_TUNING_FILE=str(path))
        self.assertIn(f"PLAIT_HOST_LATENCY={latency} ", info)
        bench = "plait bench barrier --iterations 1"
        done = run(f"mpirun -n 1 {bench} : -n 1 env PLAIT_TUNING_FILE={path} {bench}")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("All must have the same", done.stderr)

    def test_bench_checks_every_collective(self):
        plot = self.folder / "plot.svg"
        for ranks in 1, 3:
            command = f"mpirun -n {ranks} plait bench all --max 32K --factor 64 -n 1 --json --svg"
            report = json.loads(self.output(command, plot, "--label", AWKWARD + "\x01\udcff"))
            self.assertEqual(report["label"], AWKWARD + "\x01\ufffd")
            self.assertEqual([row["wrong"] for row in report["results"]], [0] * (1 + 12 * 3))
            self.assertIn(AWKWARD + "\ufffd\ufffd", texts_in(plot))
            self.assertNotRegex(plot.read_text(), r"\b(nan|inf)\b")

    def test_ranks_get_their_local_rank_by_both_names(self):
        script = "echo $PLAIT_LOCAL_RANK$OMPI_COMM_WORLD_LOCAL_RANK"
        self.assertCountEqual(self.output("mpirun -n 2 sh -c", script).split(), ["00", "11"])


def pci_tree():
    """hwloc's XML for two CPUs, with the simulator's first GPUs and a NIC at each distance."""

    def sets(mask):
        names = "cpuset", "complete_cpuset", "nodeset", "complete_nodeset"
        return " ".join(f'{name}="0x{mask}"' for name in names)

    def bridge(*children, kind="1-1"):
        bus = 'bridge_pci="0000:[00-ff]" depth="0"'
        return f'<object type="Bridge" bridge_type="{kind}" {bus}>{"".join(children)}</object>'

    def device(bus, inside=""):
        facts = f'pci_busid="0000:{bus:02x}:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"'
        return f'<object type="PCIDev" {facts}>{inside}</object>'

    def nic(bus, name):
        return device(bus, f'<object type="OSDev" name="{name}" osdev_type="3"/>')

    def switch(*children):
        return bridge(*map(bridge, children))

    def package(index, *ports):
        own = f'os_index="{index}" {sets(1 << index)}'
        inside = f'<object type="NUMANode" {own}/><object type="PU" {own}/>'
        root = bridge(*map(bridge, ports), kind="0-1")
        return f'<object type="Package" {own}>{inside}{root}</object>'

    first = switch(switch(device(1), nic(32, "near")), switch(device(2), nic(33, "a&lt;b")))
    packages = package(0, first, nic(34, "cpu")) + package(1, nic(35, "far"))
    allowed = 'allowed_cpuset="0x3" allowed_nodeset="0x3"'
    machine = f'<object type="Machine" os_index="0" {sets(3)} {allowed}>{packages}</object>'
    return f'<?xml version="1.0"?>\n<topology version="2.0">{machine}</topology>\n'


class Simulated(Case):
    def topo(self, options, **variables):
        text = self.output(f"{SIMULATE} {options} plait topo --svg {self.folder}/svg", **variables)
        table = text.split("\n\n")[2].splitlines()[1:]
        return text, {line.split()[0]: line.split()[1:] for line in table}

    def test_rings_follow_the_mesh(self):
        text, paths = self.topo("--gpus 8 --topology mesh")
        self.assertEqual(" ".join(paths["GPU0"]), "X NV1 NV1 NV2 NV2 SYS* SYS* SYS*")
        rings = [ring.split() for ring in re.findall(r"^ring \d \(NVL\): (.*)", text, re.M)]
        self.assertEqual(len(rings), 6)
        for ring in rings:
            for a, b in zip(ring, ring[1:] + ring[:1], strict=True):
                self.assertRegex(paths[f"GPU{a}"][int(b)], "NV")
        self.assertIn("ring 5", texts_in(self.folder / "svg"))

    def test_switches_levels_and_visible_devices(self):
        _, paths = self.topo("--gpus 4 env CUDA_VISIBLE_DEVICES=3,1")
        self.assertEqual((paths["GPU3"], paths["GPU1"]), (["X", "NV18"], ["NV18", "X"]))
        _, paths = self.topo("--gpus 5 --topology pcie", PLAIT_P2P_LEVEL="phb")
        self.assertEqual(paths["GPU0"], ["X", "PIX", "PHB", "PHB", "SYS*"])

    def test_a_link_that_is_down_is_named(self):
        text, _ = self.topo("--gpus 2 --link-down 1:4")
        self.assertIn("GPU1 has 1 of its 18 NVLinks down", text)

    def test_each_gpu_finds_its_nearest_nic(self):
        (self.folder / "xml").write_text(pci_tree())
        text, paths = self.topo("--gpus 2", HWLOC_XMLFILE=f"{self.folder}/xml")
        found = [paths[name] for name in ("near", "a<b", "cpu", "far")]
        self.assertEqual(found, [["PIX", "PXB"], ["PXB", "PIX"], ["PHB"] * 2, ["SYS"] * 2])
        self.assertIn("GPU0 is nearest near\nGPU1 is nearest a<b\n", text)
        self.assertIn("a<b", texts_in(self.folder / "svg"))

    def test_info_says_why_support_is_off(self):
        self.assertIn(" on: 2 GPUs", self.output(f"{SIMULATE} --gpus 2 plait info"))
        hidden = self.output(f"{SIMULATE} --gpus 2 env CUDA_VISIBLE_DEVICES=-1 plait info")
        self.assertIn("off: the driver answers CUDA_ERROR_NO_DEVICE, with CUDA_VISIBLE", hidden)

    def test_ranks_are_bound_near_their_gpus(self):
        job = "mpirun -n 2 --map-by gpu -x CUDA_VISIBLE_DEVICES=7,0 --report-bindings true"
        near = re.findall(r"^GPU\d .*CPUs (.*)", self.topo("--gpus 8")[0], re.M)
        if near[0] == near[7] or len(os.sched_getaffinity(0)) < os.cpu_count():
            self.skipTest("this process lacks some CPUs")
        bound = re.findall(r"bound to CPUs (.*)", run(f"{SIMULATE} --gpus 8 {job}").stderr)
        self.assertEqual(bound, [near[7], near[0]])
        self.assertIn("has no effect", run(f"{SIMULATE} --no-nvml {job}").stderr)

    def test_the_kernel_runs_what_explain_says(self):
        for topology, size in ("nvswitch", "8"), ("mesh", "64K"):
            shape = f"--gpus-per-host 6 --topology {topology}"
            winner, _ = self.explain(f"allreduce --bytes {size} {shape}")
            job = f"{SIMULATE} --gpus 6 --topology {topology} mpirun -n 6"
            command = f"{job} plait bench allreduce --device -b {size} -e {size} -n 1"
            log = run(command, PLAIT_DEBUG="info").stderr
            self.assertRegex(log, f"allreduce: algorithm {winner[0]},.*executor cuda")

    def test_bench_and_tune_take_device_memory(self):
        job = f"{SIMULATE} --gpus 2 mpirun -n 2 plait"
        report = json.loads(self.output(f"{job} bench all --device -b 1K -e 1K -n 1 --json"))
        self.assertEqual([row["wrong"] for row in report["results"]], [0] * 13)
        path = f"{self.folder}/tuning"
        self.output(f"{job} tune --device --max 1K --output {path}")
        info = self.output("plait info nvlink_bandwidth", PLAIT_TUNING_FILE=path)
        self.assertRegex(info, "PLAIT_NVLINK_BANDWIDTH=[1-9]")


if __name__ == "__main__":
    unittest.main()
