"""The paper's method finds categories of which it was given no box."""

from dataclasses import replace

import torch

import simkt
from simkt.data.scenes import WEAK
from tests.fixtures.paper import BRIEF, SMALL
from tests.simulated_gpu import DEVICE, simulated_gpu
from simkt.engine.runtime import Runtime
from simkt.paper.network import ImageSet, Network
from simkt.paper.visual import classify


def test_weak_categories_are_found_and_not_by_the_proposals_alone(drawn):
    detector = simkt.fit(drawn, split="train", weak=WEAK, method="visual", settings=BRIEF)
    learnt = detector.evaluate(drawn, split="val")
    assert learnt.mean("strong") > 30 and learnt.mean("weak") > 30

    layer = detector.method.layer
    detector.method.layer = replace(layer, fc8=torch.zeros_like(layer.fc8))
    assert detector.evaluate(drawn, split="val").mean("weak") < learnt.mean("weak") - 15


def test_visual_similarity_keeps_float64_off_the_gpu(drawn, monkeypatch):
    monkeypatch.setenv("SIMKT_PRECISION", "float32")
    data = simkt.read(drawn).subset(range(12)).withhold(WEAK)
    with simulated_gpu() as faults:
        network = Network(len(data.categories), SMALL, Runtime(DEVICE))
        assert network.fc8.weight.device == DEVICE
        probabilities = classify(network, ImageSet(data), [0])
    assert not faults and probabilities.dtype == torch.float64
