#!/usr/bin/env python3
"""Jobs run with no flag under the limits that containers set. Each test makes its own namespaces,
with no network but loopback. The CPU quota is tested in the guest, by verbs.py."""

import os
import shlex
import shutil
import subprocess
import sys
import unittest

from jobs import NETWORK, Case, providers

BENCH = "plait bench allreduce --max 32M --factor 32 --iterations 1"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
SMALL_SHM = "mount -t tmpfs -o size=64M tmpfs /dev/shm"
NO_SHM = """mkdir -p $TEST_FOLDER/dev; mount -t tmpfs tmpfs $TEST_FOLDER/dev
    cp -a /dev/null /dev/zero /dev/urandom $TEST_FOLDER/dev; mount --move $TEST_FOLDER/dev /dev"""
TWO_HOSTS = f"--launch-agent {os.environ.get('SOURCE')}/test/launcher/local-agent -H a:2,b"


def inside(setup, command):
    script = f"ip link set lo up; {setup}; exec env {command}"
    return f"unshare --net --mount sh -ec {shlex.quote(script)}"


class Containers(Case):
    def assert_jobs_run(self, setup, prefix=""):
        self.passes_quietly(inside(setup, f"{prefix} mpirun -n 8 {BENCH}"))
        self.passes_quietly(inside(setup, f"{prefix} mpirun {TWO_HOSTS} {NETWORK}"))

    def test_a_small_dev_shm(self):
        self.assert_jobs_run(SMALL_SHM)

    def test_no_dev_shm(self):
        self.assert_jobs_run(NO_SHM)
        log = self.passes(inside(NO_SHM, "PLAIT_DEBUG=info mpirun -n 2 --btl ofi examples/hello"))
        self.assertEqual(providers(log), {"tcp"})

    def test_process_vm_readv_is_denied(self):
        self.assert_jobs_run("true", "test/btl/confine")
        for btl in ("shm", "ofi:shm"):
            self.passes(
                f"PLAIT_SINGLE_COPY=always test/btl/confine mpirun -n 2 --btl {btl} {NETWORK}"
            )

    def test_an_ordinary_user_with_no_home(self):
        shutil.copytree("stage", self.folder / "plait", symlinks=True)
        shutil.copy(NETWORK, self.folder)
        shutil.copy(f"{os.environ['SOURCE']}/test/launcher/local-agent", self.folder)
        self.folder.chmod(0o777)
        prefix = (
            f"-C {self.folder} HOME=/nowhere PATH={self.folder}/plait/bin:/usr/bin:/bin "
            f"LD_LIBRARY_PATH={self.folder}/plait/lib {NOBODY}"
        )
        self.passes_quietly(inside(SMALL_SHM, f"{prefix} mpirun -n 8 {BENCH}"))
        hosts = "--launch-agent ./local-agent -H a:2,b"
        self.passes_quietly(inside(SMALL_SHM, f"{prefix} mpirun {hosts} ./network"))


if __name__ == "__main__":
    if not shutil.which("ip") or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        print("these tests need iproute2, and root to make namespaces")
        sys.exit(77)
    unittest.main()
