"""Training gives the same detector in two processes as in one, with workers as without, and after a kill."""

import os
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from simkt.engine.runtime import Runtime
from simkt.paper.network import Network
from simkt.paper.settings import Settings

FIT = """
import os, signal, sys
import torch
from safetensors.torch import save_file
from simkt.data.scenes import WEAK
from simkt.data.sources import read
from simkt.paper import adaptation, network
from simkt.paper.method import PaperDetector, Settings
from simkt.engine import training
from simkt.engine.processes import joined, position
from simkt.engine.runtime import Runtime, choose_device

if os.environ.get("KILL"):
    training.CHECKPOINT_SECONDS = 0
if os.environ.get("INLINE"):
    network.threaded = lambda function, items, *_, **__: (function(item) for item in items)
os.sched_getaffinity = lambda _: range(6)
steps, loss = [], adaptation.built_in_loss

def counted(*arguments):
    steps.append(1)
    if str(len(steps)) == os.environ.get("KILL"):
        os.kill(os.getpid(), signal.SIGKILL)
    return loss(*arguments)

adaptation.built_in_loss = counted
settings = Settings(
    variant="visual", regression="2-stage", optimiser="sgd", sides=(96,), grid=3, search=64, proposals=30,
    classifier_steps=3, classifier_batch=7, classifier_rate=1e-3, detector_steps=4, detector_batch=3,
    regions=24,
)
with joined(Runtime(choose_device("cpu"))) as runtime:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    detector = PaperDetector.fit(read(sys.argv[1]).subset(range(12)).withhold(WEAK), settings, runtime)
    if position()[0] == 0:
        save_file(detector.state()[0], sys.argv[2])
        print(position()[1], len(steps), threads)
"""


def fit(drawn, folder, *launcher, **variables):
    (folder / "fit.py").write_text(FIT)
    environment = os.environ | {
        "SIMKT_CACHE": str(folder),
        "SIMKT_PRECISION": "float32",
        "OMP_NUM_THREADS": "1",
    }
    environment |= variables
    command = [sys.executable, *launcher, folder / "fit.py", drawn, folder / "model"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def alone(drawn, tmp_path_factory):
    """Trained without workers: every batch is loaded in the main thread."""
    folder = tmp_path_factory.mktemp("alone")
    done = fit(drawn, folder, INLINE="1")
    assert done.stdout.split() == ["1", "4", "1"], done.stderr
    return load_file(folder / "model")


def test_two_processes_train_the_detector_of_one(drawn, alone, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    done = fit(drawn, tmp_path, *torchrun, "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0")
    assert done.stdout.split() == ["2", "4", "3"], done.stderr  # processes, steps, and half of the six cores
    together, start = load_file(tmp_path / "model"), Network(12, Settings(), Runtime(torch.device("cpu")))
    layer = "backbone.to_pool5.0.1.conv2.weight"
    learnt = alone[layer] - start.trained()[layer]
    assert (together[layer] - alone[layer]).norm() < 0.01 * learnt.norm()
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-3)


def test_a_killed_fit_with_workers_resumes_to_the_same_detector(drawn, alone, tmp_path):
    assert fit(drawn, tmp_path, KILL="4").returncode == -signal.SIGKILL
    resumed = fit(drawn, tmp_path)
    assert resumed.stdout.split() == ["1", "1", "1"], resumed.stderr
    torch.testing.assert_close(load_file(tmp_path / "model"), alone, atol=0, rtol=0)
