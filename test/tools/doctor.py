#!/usr/bin/env python3
"""Each finding of `plait doctor`, provoked; and the warning for a misspelt variable.

Hosts runs inside test/testbeds/hosts, and Slurm inside test/testbeds/slurm.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])
SIMULATE = f"{SOURCE}/tools/simulate-gpus"
NO_NETWORK = "PLAIT_BTL=shm"  # loading libfabric would take most of the time
TWO_NAMES = f"mpirun --launch-agent {SOURCE}/test/launcher/local-agent"
EXPECTED_STATUS = {"ERROR": 1, "WARNING": 3}


def run(command):
    words = ["env", *shlex.split(command)]
    return subprocess.run(words, capture_output=True, text=True, timeout=250, check=False)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))

    def doctor(self, launcher=""):
        """A line for each finding. The status must be that of the worst."""
        job = run(f"{launcher} plait doctor")
        report = re.sub(r" +", " ", re.sub(r"\n +", " ", job.stdout))
        statuses = [n for word, n in EXPECTED_STATUS.items() if f"\n{word} " in report]
        self.assertEqual(job.returncode, min(statuses, default=0), job)
        self.assertRegex(report, r"\n\n(Nothing is wrong|\d+ errors? and \d+ warnings?)\.\n$", job)
        self.assertEqual(report.count("plait doctor: "), 1, report)
        return report

    def assert_finds(self, report, *findings):
        for finding in findings:
            self.assertRegex(report, f"\n{finding}")

    def script(self, name, text):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path


class Settings(Case):
    def test_a_sound_host(self):
        report = self.doctor(f"{NO_NETWORK} mpirun -n 3")
        self.assert_finds(
            report,
            r"ok versions Plait \d.*PMIx \d",
            "ok settings alike on all ranks",
            "ok results .* right in host memory",
            r"(ok|WARNING) links within hosts, .* [\d.]+ GB/s",  # a busy machine may earn a warning
        )
        self.assertNotRegex(report, "ERROR|WARNING (?!links)")

    def test_misspelt_variables_get_the_nearest_name_once(self):
        slips = {"DEBGU": "DEBUG", "check": "CHECK", "TIMEOUT": "NET_TIMEOUT", "BLT": "BTL"}
        settings = " ".join(f"PLAIT_{slip}=1" for slip in slips)
        for command in "mpirun -n 3 examples/hello", "plait info", f"{NO_NETWORK} plait doctor":
            job = run(f"{settings} {command}")
            self.assertEqual(job.returncode, 3 * ("doctor" in command), job)
            text = job.stdout if "doctor" in command else job.stderr
            found = re.findall(r"PLAIT_(\w+) is ignored\. Did you mean PLAIT_(\w+)\?", text)
            self.assertCountEqual(found, slips.items())
        self.assertEqual(run("PLAIT_CC=cc mpirun -n 2 examples/hello").stderr, "")

    def test_malformed_variables_are_errors(self):
        for command in "mpirun -n 2 examples/hello", "plait info":
            job = run(f"PLAIT_NET_CACHE=lots {command}")
            self.assertNotEqual(job.returncode, 0)
            self.assertEqual(job.stderr.count("PLAIT_NET_CACHE=lots is not valid"), 1, job)
        self.assert_finds(
            self.doctor(
                "PLAIT_DEBUG=loud PLAIT_NET_CACHE=lots PLAIT_BTL=smh PLAIT_TUNING_FILE=/no"
            ),
            "ERROR settings PLAIT_DEBUG=loud is not valid.* -> ",
            "ERROR settings PLAIT_NET_CACHE=lots is not valid",
            "ERROR settings there is no transport named 'smh'",
            "ERROR settings cannot open PLAIT_TUNING_FILE",
            "note results MPI was not tried",
        )

    def test_settings_and_versions_that_differ(self):
        plait = Path(shutil.which("plait"))
        version = run("plait --version").stdout.split()[-1]
        other = "9" + version[1:]
        copy = self.script("plait", "")
        copy.write_bytes(plait.read_bytes().replace(f"{version}\0".encode(), f"{other}\0".encode()))
        odd = f"LD_LIBRARY_PATH={plait.parents[1]}/lib PLAIT_CHECK=1 PLAIT_NET_TIMEOUT=5 FI_X=1"
        launcher = f'if [ $PLAIT_RANK = 2 ]; then exec env {odd} {copy} doctor; fi; exec "$@"'
        wrapper = self.script("wrapper", launcher)
        self.assert_finds(
            self.doctor(f"{NO_NETWORK} {TWO_NAMES} -H a,b,c {wrapper}"),
            f"ERROR versions Plait differs: {version} on a, b {other} on c -> Install",
            "ERROR settings PLAIT_CHECK differs: 0 on a, b 1 on c -> ",
            "WARNING settings PLAIT_NET_TIMEOUT differs: 30 on a, b 5 on c",
            r"WARNING settings the set of FI_\* variables differs: .*FI_X=1.* on c",
            "ERROR network all hosts: --btl or PLAIT_BTL rules out the network",
        )
        report = self.doctor(f"{NO_NETWORK} mpirun -n 3 {wrapper}")
        self.assertIn("PLAIT_CHECK differs: 0 on rank 0, rank 1 1 on rank 2", report)

    def test_no_libfabric(self):
        report = self.doctor(f"PLAIT_NET_LIBRARY=/no {TWO_NAMES} -H a,b")
        self.assert_finds(report, "ERROR network all hosts: cannot load libfabric")
        report = self.doctor("PLAIT_NET_LIBRARY=/no")
        self.assert_finds(report, "WARNING network cannot load libfabric", "ok results")

    def test_slurm_without_its_plug_in(self):
        in_slurm = f"{NO_NETWORK} SLURM_JOB_ID=1 PATH={self.folder}:{os.environ['PATH']}"
        for script, finding in [
            (r"printf 'MPI plugin types are...\n\tnone\n\tpmi2\n'", "WARNING launcher .* no PMIx"),
            (r"printf 'srun: none\nsrun: pmix_v3\n' >&2", "ok launcher Slurm has its PMIx"),
            ("echo no such cluster; exit 1", "WARNING launcher .* fails: no such cluster"),
        ]:
            self.script("srun", script)
            self.assert_finds(self.doctor(in_slurm), finding)


class Results(Case):
    def test_a_wrong_sum(self):
        library = self.folder / "faulty.so"
        built = run(f"mpicc -shared -fPIC {SOURCE}/test/tools/faulty.c -o {library}")
        self.assertEqual(built.returncode, 0, built)
        report = self.doctor(f"{NO_NETWORK} mpirun -n 2 -x LD_PRELOAD={library}")
        self.assert_finds(report, "ERROR results .* allreduce of 4 bytes: 2 wrong")
        self.assertNotIn("bcast of", report)


class Gpus(Case):
    def on(self, options, launcher=""):
        return self.doctor(f"{NO_NETWORK} {SIMULATE} {options} {launcher}")

    def test_sound_gpus(self):
        report = self.on("--gpus 2 --link-errors 1:0:2:7", "mpirun -n 2")
        self.assert_finds(
            report,
            "ok GPUs all NVLinks are up",
            "ok GPUs the NVLinks have had few errors",
            "ok GPUs peer access for 1 of 1 pair",
            "ok GPUs processes can share device memory",
            "ok results .* right in GPU memory",
            "(ok|WARNING) links between GPUs",
        )
        self.assertNotRegex(report, "ERROR|WARNING (?!links)")

    def test_faults(self):
        for options, finding in [
            ("--link-down 2:5", "GPU 2 has 1 of its 18 NVLinks down"),
            ("--link-errors 3:4:3:5000", "NVLink 4 of GPU 3 has had errors: 5000 bad checksums"),
            ("--link-errors 0:9:1:1", "NVLink 9 of GPU 0 .* 1 recoveries"),
            ("--no-peer-access", r"peer access is denied to 6 of 6 .* GPUs 0 and 1 \(NVL\)"),
            ("--no-ipc", "processes cannot share device memory.* cuIpcOpenMemHandle"),
            ("--no-nvml", "the links between the GPUs are unknown"),
            ("env CUDA_VISIBLE_DEVICES=-1", "none of the 4 can be used.* CUDA_VISIBLE_DEVICES"),
        ]:
            with self.subTest(options):
                report = self.on(f"--gpus 4 {options}")
                self.assert_finds(report, f"WARNING GPUs {finding}.* -> ", "0 errors and 1 warning")

    def test_a_gpu_that_cannot_be_opened(self):
        report = self.on("--fail cuDevicePrimaryCtxRetain")
        self.assert_finds(report, "ERROR GPUs the first GPU cannot be opened")

    def test_far_gpus_need_no_peer_access(self):
        report = self.on("--gpus 8 --topology pcie")
        self.assert_finds(report, "ok GPUs peer access for 4 of 28 pairs", "Nothing is wrong")


class Hosts(Case):
    def change(self, command, undo):
        subprocess.run(command.split(), check=True)
        self.addCleanup(subprocess.run, undo.split(), check=True)

    def add_dead_end(self, host, address, state):
        self.change(
            f"ip -n {host} link add dead0 type veth peer name dead1", f"ip -n {host} link del dead0"
        )
        for words in (
            f"address add {address} dev dead0",
            f"link set dead1 {state}",
            "link set dead0 up",
        ):
            subprocess.run(f"ip -n {host} {words}".split(), check=True)
        while state == "up" and "state UP" not in run(f"ip -n {host} link show dead0").stdout:
            time.sleep(0.02)

    def test_a_slow_host_and_a_downed_interface_are_named(self):
        self.add_dead_end("h2", "10.78.0.2/24", "down")
        shape = "tc -n switch qdisc add dev v3 root tbf rate 40mbit burst 16kb latency 200ms"
        self.change(shape, "tc -n switch qdisc del dev v3 root")
        report = self.doctor("mpirun -H h1,h2,h3")
        self.assert_finds(
            report,
            "ok network all hosts: ofi:tcp on eth0",
            "WARNING network h2: dead0 has an address, but is down -> ",
            r"WARNING links between hosts, .*: (h[12] to h3: 0\.00\d+ GB/s ){2}",
        )
        if "2 of 6 links" in report:  # a busy machine may slow down others too
            self.assertIn("all of them to or from h3", report)

    def test_hosts_that_cannot_reach_each_other(self):
        self.add_dead_end("h1", "10.78.0.1/24", "up")
        self.add_dead_end("h2", "10.78.0.1/24", "up")
        job = "PLAIT_NET_INTERFACES=dead0 PLAIT_NET_TIMEOUT=1 mpirun -H h1,h2"
        self.assert_finds(self.doctor(job), "ERROR network no network joins h1 and h2")
        for words in "flush dev dead0", "add 10.78.0.2/24 dev dead0":
            subprocess.run(f"ip -n h2 address {words}".split(), check=True)
        ended = run(f"{job} plait doctor")
        self.assertNotIn(ended.returncode, [0, 3])
        self.assertIn("all hosts: ofi:tcp on dead0", ended.stdout)
        self.assertRegex(ended.stderr, r"could not reach rank(.|\n)*10\.78\.0\.(.|\n)*firewalls")

    def test_ports_and_lockable_memory(self):
        states = {"h1": ["4: ACTIVE", "1: DOWN"], "h2": ["2: INIT", "1: DOWN"]}
        for host, ports in states.items():
            for number, state in enumerate(ports, 1):
                port = self.folder / f"{host}/infiniband/mlx5_0/ports/{number}"
                port.mkdir(parents=True)
                (port / "state").write_text(f"{state}\n")
                (port / "rate").write_text("200 Gb/sec (4X HDR)\n")
        inside = self.script(
            "inside",
            f"mount --bind {self.folder}/$(hostname) /sys/class\n"
            '[ "$(hostname)" = h1 ] || set -- prlimit --memlock=65536 '
            'setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock "$@"\nexec "$@"',
        )
        self.assert_finds(
            self.doctor(f"mpirun -H h1,h2 unshare --mount {inside}"),
            "note network h1: mlx5_0 port 2 is DOWN",
            "WARNING network h2: mlx5_0 port 2 is DOWN -> .* cable",
            "WARNING network h2: mlx5_0 port 1 is INIT -> .* subnet manager",
            "WARNING network h1: ofi:verbs is not in use: mlx5_0 is active, but",
            "WARNING network the set of active RDMA ports differs: .* 200 Gb/sec .* none on h2",
            "WARNING memory h2: only 64K may be locked.* -> .*ulimit -l",
        )


class Slurm(Case):
    def test_under_srun(self):
        report = self.doctor("srun --mpi=pmix --nodes=2 --ntasks-per-node=2")
        self.assertIn("4 ranks on 2 hosts", report)
        self.assert_finds(
            report, "ok launcher n1: Slurm has its PMIx", "ok results", r"\w+ links between hosts"
        )

    def test_under_srun_without_pmix(self):
        report = self.doctor(f"{NO_NETWORK} srun --ntasks=2")
        self.assert_finds(report, "ERROR launcher srun started 2 tasks without PMIx.*--mpi=pmix")


if __name__ == "__main__":
    unittest.main()
