"""The paper's method on a simulated GPU."""

import torch

import simkt
from simkt.data.scenes import WEAK
from simkt.engine.runtime import Runtime
from simkt.paper.network import ImageSet, Network
from simkt.paper.visual import classify
from tests.fixtures.paper import SMALL
from tests.simulated_gpu import DEVICE, simulated_gpu


def test_visual_similarity_keeps_float64_off_the_gpu(drawn, monkeypatch):
    monkeypatch.setenv("SIMKT_PRECISION", "float32")
    data = simkt.read(drawn).subset(range(12)).withhold(WEAK)
    with simulated_gpu() as faults:
        network = Network(len(data.categories), SMALL, Runtime(DEVICE))
        assert network.fc8.weight.device == DEVICE
        probabilities = classify(network, ImageSet(data), [0])
    assert not faults and probabilities.dtype == torch.float64
