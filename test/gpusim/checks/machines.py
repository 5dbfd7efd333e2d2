#!/usr/bin/env python3
"""The machines and faults of tools/simulate-gpus, as a process sees them."""

import ast
import os
import subprocess
import sys
import tempfile
import unittest

SIMULATE = os.path.join(os.environ["SOURCE"], "tools/simulate-gpus")
PRELUDE = """
from ctypes import *
cuda, nvml = CDLL("libcuda.so.1"), CDLL("libnvidia-ml.so.1")
started = cuda.cuInit(0), nvml.nvmlInit_v2()
def ask(function, *arguments, first=False):
    answer = c_uint64()
    arguments = (byref(answer), *arguments) if first else (*arguments, byref(answer))
    return -function(*arguments) or answer.value
def gpu(index): return c_void_p(ask(nvml.nvmlDeviceGetHandleByIndex_v2, index))
def count(): return ask(cuda.cuDeviceGetCount)
def peers(a):
    return [b for b in range(count()) if ask(cuda.cuDeviceCanAccessPeer, a, b, first=True)]
def end(a, link):
    pci = (c_uint * 17)()
    nvml.nvmlDeviceGetNvLinkRemotePciInfo_v2(gpu(a), link, pci)
    return "switch" if ask(nvml.nvmlDeviceGetNvLinkRemoteDeviceType, gpu(a), link) else pci[5] - 1
def ends(a):
    return [end(a, n) for n in range(18) if ask(nvml.nvmlDeviceGetNvLinkState, gpu(a), n) == 1]
def bus(device):
    return ask(cuda.cuDeviceGetAttribute, 33, device, first=True)
def allocate(device):
    cuda.cuCtxSetCurrent(c_void_p(ask(cuda.cuDevicePrimaryCtxRetain, device, first=True)))
    return ask(cuda.cuMemAlloc_v2, 1000, first=True)
def copy(to, source, size):
    return cuda.cuMemcpy(c_uint64(to), c_uint64(source), size) or cuda.cuCtxSynchronize()
"""
UUID = "GPU-67707573-696d-0000-0000-0000000000"


def see(options, expression, visible=None):
    program = f"{PRELUDE}\nprint(({expression}))"
    env = ["env", f"CUDA_VISIBLE_DEVICES={visible}"] if visible else []
    command = [SIMULATE, *options.split(), *env, sys.executable, "-S", "-c", program]
    return ast.literal_eval(subprocess.check_output(command, text=True))


class Machines(unittest.TestCase):
    def test_a_switch_joins_all(self):
        self.assertEqual(
            see("--gpus 8", "ends(3), peers(3)"), (["switch"] * 18, [0, 1, 2, 4, 5, 6, 7])
        )

    def test_the_links_of_a_mesh_have_two_ends(self):
        ends, peers = see("--gpus 8 --topology mesh", "[ends(a) for a in range(8)], peers(0)")
        for a in range(8):
            self.assertEqual(len(ends[a]), 6)
            self.assertEqual([ends[a].count(b) for b in range(8)], [e.count(a) for e in ends])
        self.assertEqual(peers, [1, 2, 3, 4])

    def test_pcie_peers_share_a_host_bridge(self):
        levels = "[ask(nvml.nvmlDeviceGetTopologyCommonAncestor, gpu(0), gpu(b)) for b in (1,2,4)]"
        seen = see("--gpus 8 --topology pcie", f"ends(0), peers(5), {levels}")
        self.assertEqual(seen, ([], [4, 6, 7], [10, 30, 50]))

    def test_a_link_is_down_at_both_ends(self):
        seen = see("--gpus 8 --topology mesh --link-down 2:5", "ends(2), ends(6), peers(6)")
        self.assertEqual(seen, ([0, 1, 1, 3, 3], [4, 5, 5, 7, 7], [4, 5, 7]))

    def test_a_gpu_without_links_has_its_pcie_peers(self):
        self.assertEqual(see("--gpus 8 --link-down 5", "ends(5), peers(5)"), ([], [4, 6, 7]))

    def test_only_the_driver_heeds_the_list_of_visible_devices(self):
        seen = "[bus(d) for d in range(count())], ask(nvml.nvmlDeviceGetCount_v2)"
        self.assertEqual(see("--gpus 4", seen, f"3,{UUID}01,9,0"), ([4, 2], 4))

    def test_a_process_gets_one_slice(self):
        seen = "count(), bus(0), ends(0), ask(nvml.nvmlDeviceGetCount_v2)"
        self.assertEqual(see("--gpus 4 --mig", seen, "3,0"), (1, 2, [], 2))

    def test_injected_failures(self):
        options = "--no-nvml --fail cuMemAlloc:OUT_OF_MEMORY:3"
        seen = see(options, "started, [min(allocate(0), 0) for _ in range(4)]")
        self.assertEqual(seen, ((0, 9), [0, 0, -2, -2]))

    def test_bytes_are_counted_on_their_links(self):
        with tempfile.NamedTemporaryFile("r") as traffic:
            copies = "[copy(allocate(d), allocate(0), 100 + d) for d in (0, 4, 4, 5)]"
            see(f"--gpus 8 --topology mesh --traffic {traffic.name}", copies)
            self.assertEqual(traffic.read(), "gpu0 gpu4 nvlink 208\ngpu0 gpu5 pcie 105\n")

    def test_bad_options_are_refused(self):
        for options, complaint in (
            ("--topology ring", "nvswitch, mesh or pcie"),
            ("--topology mesh --gpus 9", "at most 8"),
            ("--gpus 2 --link-down 2", "GPU 2 of 2"),
            ("--fail malloc", "FUNCTION"),
        ):
            run = subprocess.run([SIMULATE, *options.split(), "true"], capture_output=True)
            self.assertEqual(run.returncode, 2)
            self.assertIn(complaint, run.stderr.decode())


if __name__ == "__main__":
    unittest.main()
