#!/usr/bin/env python3
"""PyTorch's DistributedDataParallel on Plait's libnccl, against one process with the whole batch.

It uses the first Python that has PyTorch: $TEST_TORCH_PYTHON, or a python3 on PATH.
"""

import os
import subprocess
import sys
import tempfile

RANKS = max(2, int(os.environ.get("TEST_REAL_GPUS", 0)))


def train(rank, store):
    import torch
    from torch import distributed, nn

    def run(wrap, part):
        torch.manual_seed(1)
        model = nn.Sequential(nn.Linear(64, 512), nn.Tanh(), nn.Linear(512, 8)).double().cuda()
        inputs, targets = (torch.randn(RANKS, 32, n).double().cuda() for n in (64, 8))
        wrapped, optimiser = wrap(model), torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(20):
            optimiser.zero_grad()
            nn.functional.mse_loss(wrapped(inputs[part]), targets[part]).backward()
            optimiser.step()
        return nn.utils.parameters_to_vector(model.parameters())

    torch.cuda.set_device(rank % torch.cuda.device_count())
    distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=RANKS)
    shared = run(lambda model: nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.05), rank)
    torch.testing.assert_close(shared, run(lambda model: model, slice(None)))
    distributed.destroy_process_group()


def find_python():
    places = [os.path.join(folder, "python3") for folder in os.get_exec_path()]
    for python in filter(os.path.exists, [os.environ.get("TEST_TORCH_PYTHON", ""), *places]):
        if subprocess.run([python, "-c", "import torch"], capture_output=True).returncode == 0:
            return python
    print("needs a real GPU and PyTorch")
    sys.exit(77)


def main():
    env = os.environ | {"NCCL_DEBUG": "INFO", "NCCL_SOCKET_IFNAME": "=lo"}
    command = ["plait", "with-nccl", find_python(), __file__]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "a+") as log:
        ranks = [
            subprocess.Popen([*command, str(rank), f"{folder}/store"], env=env, stderr=log)
            for rank in range(RANKS)
        ]
        statuses = [rank.wait() for rank in ranks]
        log.seek(0)
        text = log.read()
    print(text)
    assert statuses == [0] * RANKS, statuses
    assert "allreduce: algorithm" in text, "PyTorch has NCCL linked into it, and did not use Plait"


if __name__ == "__main__":
    train(int(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else main()
