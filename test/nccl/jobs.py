#!/usr/bin/env python3
"""Programs written for NCCL: the scenes of scenes.c and troubles.c, started as torchrun would."""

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
SCENES = os.path.abspath("test/nccl/scenes")
REAL_GPUS = int(os.environ.get("TEST_REAL_GPUS", 0))
SMALL = {"PLAIT_GPU_SLOT_SIZE": "512", "NCCL_MAX_NCHANNELS": "2", "NCCL_DEBUG": "INFO"}
CALLS = "every_collective", "layouts", "premultiplied_sums", "messages", "graphs"
LIFETIME = "split", "shrink", "without_blocking", "revoke_and_split", "memory_and_questions", "sum"
KERNEL = "allreduce: algorithm \\w+, executor cuda"


class Job(unittest.TestCase):
    network = {"NCCL_SOCKET_IFNAME": "=lo"}

    def launch(self, command, gpus, env, host=None):
        if not REAL_GPUS:
            command = [str(SOURCE / "tools/simulate-gpus"), "--gpus", str(gpus), *command]
        if REAL_GPUS:  # a bundle has only the installed library
            command = ["plait", "with-nccl", *command]
        env = SMALL | self.network | {"PLAIT_BUILD": os.getcwd()} | env
        command = ["env", *(f"{name}={value}" for name, value in env.items()), *command]
        if host:
            command = ["ssh", host, shlex.join(command)]
        process = subprocess.Popen(command, stdout=self.output, stderr=subprocess.STDOUT)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def start(self, size, *scenes, ranks=None, gpus=None, hosts=(), launcher=None, **env):
        """`ranks` are those with a process. `launcher` makes it one process, or one mpirun."""
        folder = Path(tempfile.mkdtemp(dir=os.getcwd()))
        self.addCleanup(shutil.rmtree, folder)
        self.log_file, self.release = folder / "log", folder / "id"
        env |= {"WORLD_SIZE": size, "ID_FILE": self.release}
        with self.log_file.open("a") as self.output:
            if launcher is not None:
                return [self.launch([*launcher, SCENES, *scenes], gpus or size, env)]
            return [
                self.launch(
                    [SCENES, *scenes], gpus or size, env | {"RANK": rank}, hosts and hosts[rank]
                )
                for rank in ranks or range(size)
            ]

    def finish(self, processes, statuses=None):
        ends = []
        for process in processes:
            try:
                ends.append(process.wait(120))
            except subprocess.TimeoutExpired:
                self.fail(self.log_file.read_text())
        log = self.log_file.read_text()
        self.assertEqual(ends, statuses or [0] * len(ends), log[-3000:])
        self.assertNotIn("gpusim:", log)
        return log

    def play(self, *what, statuses=None, **how):
        return self.finish(self.start(*what, **how), statuses)

    def await_log(self, pattern):
        deadline = time.monotonic() + 100
        while not re.search(pattern, self.log_file.read_text()):
            self.assertLess(time.monotonic(), deadline, self.log_file.read_text())
            time.sleep(0.05)

    def assert_kernels(self, log, way="peer to peer"):
        self.assertNotIn("have failed", log)
        if not REAL_GPUS:
            self.assertRegex(log, KERNEL)
            self.assertIn(f"is reached {way}", log)

    def check_late_rank(self, **how):
        job = self.start(3, "sum", "last_rank_is_late", PLAIT_STALL_SECONDS=1, **how)
        self.await_log(r"rank 2, which is process \d+ .* has not come to ncclAllReduce #2")
        self.await_log("stall: no progress")
        status = subprocess.check_output(["plait", "status", str(job[0].pid)], text=True)
        self.assertRegex(status, r"job nccl-\w+: scenes, 3 ranks")
        self.assertRegex(status, r"rank 2: outside NCCL since ncclAllReduce #1")
        self.assertRegex(status, r"ranks 0-1: .*its GPU in ncclAllReduce #2")
        self.release.touch()
        self.finish(job)


class Calls(Job):
    def test_processes(self):
        self.assert_kernels(self.play(3, *CALLS))

    def test_one_process(self):
        self.assert_kernels(self.play(3, *CALLS, launcher=[]))

    def test_types_and_operators(self):
        self.assert_kernels(self.play(2, "every_type_and_operator"))

    def test_ranks_share_a_gpu(self):
        log = self.play(3, "every_type_and_operator", *CALLS, gpus=1)
        self.assertNotIn("have failed", log)
        self.play(2, *CALLS, gpus=1, launcher=[])

    def test_one_rank(self):
        self.play(1, *CALLS, "bad_arguments", "sum")

    def test_processes_with_two_gpus_each(self):
        self.assert_kernels(self.play(4, "layouts", "split", "sum", ranks=[0, 2], OWN_RANKS=2))


class Lifetime(Job):
    def test_processes(self):
        self.assert_kernels(self.play(3, *LIFETIME))

    def test_one_process(self):
        self.assert_kernels(self.play(3, *LIFETIME, launcher=[]))

    def test_in_an_mpi_program(self):
        self.assert_kernels(self.play(3, "messages", *LIFETIME, launcher=["mpirun", "-n", "3"]))


class Settings(Job):
    def test_paths(self):
        log = self.play(
            2, "sum", "graphs", NCCL_P2P_DISABLE=1, NCCL_SHM_DISABLE=1, NCCL_IB_DISABLE=1
        )
        self.assert_kernels(log, "through a proxy")
        self.assertIn("is reached by ofi:tcp", log)
        self.assert_kernels(self.play(2, "sum", launcher=[], NCCL_P2P_LEVEL="LOC"), "through")

    def test_kernels(self):
        log = self.play(2, "sum", NCCL_ALGO="^Ring", NCCL_PROTO="Simple", NCCL_NVLS_ENABLE=0)
        self.assertIn("allreduce: algorithm tree, executor cuda (bulk)", log)
        self.assertIn("these mean nothing to Plait: NCCL_NVLS_ENABLE\n", log)
        log = self.play(2, "sum", NCCL_ALGO="Tree", NCCL_PROTO="LL", PLAIT_COLL_ALGORITHM="ring")
        self.assertIn("allreduce: algorithm ring, executor cuda (flagged)", log)

    def test_an_interface_that_is_not_there(self):
        log = self.play(1, "sum", NCCL_SOCKET_IFNAME="nosuch", statuses=[99])
        self.assertIn("no network interface is up that matches", log)

    def test_it_is_quiet_by_default(self):
        self.assertEqual(self.play(2, "sum", NCCL_DEBUG="", NCCL_NVLS_ENABLE=0), "")


class Troubles(Job):
    def test_bad_arguments(self):
        log = self.play(2, "bad_arguments", "sum")
        self.assertIn("ncclDevCommCreate: Plait does not offer", log)

    def test_a_rank_that_never_comes_is_named(self):
        log = self.play(3, "init_fails", ranks=[0, 2], PLAIT_MEETING_TIMEOUT=3)
        self.assertIn("in vain for rank 1 of 3", log)

    def test_a_late_rank_is_named(self):
        self.check_late_rank()

    def test_a_mismatch_is_an_error_on_all(self):
        for gpus in 3, 1:
            log = self.play(3, "mismatch", gpus=gpus)
            self.assertEqual(len(re.findall(r"async error: .*(mismatch|bytes)", log)), 3, log)

    def test_the_others_go_on_after_a_death(self):
        log = self.play(3, "sum", "last_rank_dies", statuses=[0, 0, -9])
        self.assertRegex(log, r"async error: .*process \d+ \(\S+\) is lost")

    def test_a_rank_that_leaves_early_is_named(self):
        self.assertRegex(self.play(3, "last_rank_leaves"), "rank 2 has ended the communicator")

    def test_abort_returns(self):
        self.play(1, "abort_an_init", "sum")
        self.assertIn("rank 0 has aborted", self.play(2, "abort_while_waiting"))


class Installed(Job):
    def test_names(self):
        def names(library):
            listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
            return {line.split()[-1] for line in listing.splitlines()}

        ours = names("stage/lib/plait/nccl/libnccl.so.2")
        self.assertEqual({name for name in ours if not re.match("p?nccl", name)}, set())
        self.assertLessEqual({"ncclCommGrow", "pncclTeamLsa", "ncclWinGetUserPtr"}, ours)
        self.assertEqual(list(Path("stage/lib").glob("libnccl*")), [])
        for theirs in Path("/usr/local/cuda/lib64").glob("libnccl.so.2"):
            public = {name for name in names(theirs) if re.match("p?nccl", name)}
            self.assertEqual(public - ours, set())

    def test_the_example_runs_on_plait_despite_its_rpath(self):
        nvcc = re.search(r"^NVCC = (.*)", Path("Makefile").read_text(), re.M)[1]
        with tempfile.TemporaryDirectory(dir=os.getcwd()) as folder:
            stub = ["-x", "c", "/dev/null", "-shared", "-Wl,-soname,libnccl.so.2"]
            subprocess.check_call(["cc", *stub, "-o", f"{folder}/libnccl.so.2"])
            flags = ["-ccbin", "mpicxx", "-arch=sm_80", "--cudart", "shared", "--no-compress"]
            flags += ["-Istage/include/plait", "-Lstage/lib/plait/nccl", "-lnccl"]
            flags += ["-Xlinker", f"--disable-new-dtags,-rpath,{folder}"]
            subprocess.check_call(
                [nvcc, SOURCE / "examples/buckets.cu", *flags, "-o", f"{folder}/b"]
            )
            self.log_file = Path(folder, "log")
            with self.log_file.open("a") as self.output:
                job = self.launch(["plait", "with-nccl", "mpirun", "-n", "2", f"{folder}/b"], 2, {})
            log = self.finish([job])
        self.assert_kernels(log)
        self.assertIn("every weight is right", log)


class Hosts(Job):
    network = {}
    PLACES = None, None, "h2", "h2"

    def test_calls(self):
        log = self.play(4, *CALLS, *LIFETIME, hosts=self.PLACES)
        self.assert_kernels(log, "through a proxy")

    def test_a_late_rank_is_named(self):
        self.check_late_rank(hosts=self.PLACES)

    def test_a_host_vanishes(self):
        job = self.start(2, "sum", "host_vanishes", hosts=(None, "h3"))
        self.await_log(r"(?s)waiting to be released.*waiting to be released")
        subprocess.check_call(["ip", "-n", "switch", "link", "set", "v3", "down"])
        self.release.touch()
        self.assertRegex(self.finish(job[:1]), r"async error: .*process \d+ \(h3\) is lost")


if __name__ == "__main__":
    unittest.main()
