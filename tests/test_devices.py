"""What can be known of a GPU without one, and the int8 precision."""

from functools import cache

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from simkt.data.scenes import draw_scene
from simkt.engine.processes import threaded
from simkt.engine.runtime import Runtime
from simkt.features import owl, patches
from simkt.owl.regions import PRESETS, RegionExtractor, Source
from simkt.owl.windows import Window
from tests.simulated_gpu import DEVICE, simulated_gpu

SCENES = [draw_scene(things, 1)[0] for things in (["dog", "pear"], ["bus"])]
WHOLE = Window(0, 0, 0, *SCENES[0].size)


@pytest.fixture(autouse=True)
def few_patches(monkeypatch):
    monkeypatch.setitem(PRESETS, "default", (54, 64))


def extractor_on(device):
    return RegionExtractor("dinov2-small", "default", Runtime(torch.device(device)), torch.eye(3, 512))


def small(scene):
    pixels, tokens = (torch.tensor(np.array(scene.resize((side, side)))) for side in (192, 8))
    return pixels, tokens / 255


def test_a_batch_gives_each_window_what_it_gets_alone(monkeypatch):
    monkeypatch.setenv("SIMKT_PRECISION", "float32")
    extractor, windows = extractor_on("cpu"), list(map(small, SCENES))
    for together, window in zip(extractor.batch(windows), windows, strict=True):
        torch.testing.assert_close(together, extractor.batch([window])[0], atol=0.01, rtol=0)


def test_int8_stays_close_and_has_keys_of_its_own(monkeypatch):
    extractor, regions, keys = extractor_on("cpu"), [], set()
    for precision in ("float32", "int8"):
        monkeypatch.setenv("SIMKT_PRECISION", precision)
        regions.append(extractor(Source.of(SCENES[0], False), WHOLE))
        keys |= {extractor.entry("image", WHOLE), extractor.patches.entry("image", (6, 8))}
    for part in ("embeddings", "looks"):
        assert 0.95 < F.cosine_similarity(*(getattr(one, part) for one in regions)).mean() < 0.99999
    assert len(keys) == 4


def test_the_simulated_gpu_objects_to_what_a_real_one_would():
    with simulated_gpu() as faults:
        there = torch.ones(2).to(DEVICE)
        assert (there[torch.tensor([0])] * torch.tensor(2)).cpu().numpy() == 2 and not faults
        there + torch.ones(2), there.numpy(), there.double()
    assert sorted(fault.split(": ")[1].split()[0] for fault in faults) == ["add", "float64,", "numpy()"]


def test_the_networks_run_on_a_simulated_gpu(monkeypatch):
    monkeypatch.setenv("SIMKT_PRECISION", "float32")
    for module, name in ((owl, "load_owl"), (patches, "load_dino")):  # the copies on the device are not kept
        monkeypatch.setattr(module, name, cache(getattr(module, name).__wrapped__))
    with simulated_gpu() as faults:
        extractor = extractor_on(DEVICE)
        found = list(threaded(lambda scene: extractor(Source.of(scene, False), WHOLE), SCENES, workers=2))
        assert (
            not faults
            and found[0].boxes.is_cpu
            and owl.load_owl(torch.float32, DEVICE)["layer_norm.bias"].device == DEVICE
        )
    assert not torch.equal(found[0].boxes, found[1].boxes)
