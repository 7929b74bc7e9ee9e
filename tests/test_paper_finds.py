"""The paper's method finds categories of which it was given no box."""

from dataclasses import replace

import torch

import simkt
from simkt.data.scenes import WEAK
from tests.fixtures.paper import BRIEF


def test_weak_categories_are_found_and_not_by_the_proposals_alone(drawn):
    detector = simkt.fit(drawn, split="train", weak=WEAK, method="visual", settings=BRIEF)
    learnt = detector.evaluate(drawn, split="val")
    assert learnt.mean("strong") > 30 and learnt.mean("weak") > 30

    layer = detector.method.layer
    detector.method.layer = replace(layer, fc8=torch.zeros_like(layer.fc8))
    assert detector.evaluate(drawn, split="val").mean("weak") < learnt.mean("weak") - 15
