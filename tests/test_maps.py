"""The situations that `maps` must cope with, on drawn scenes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

import simkt
from simkt.core.boxes import iou
from simkt.data.dataset import Status
from simkt.data.scenes import WEAK, draw_scene

fit = partial(simkt.fit, method="maps")


def overlap_with(detector, name, seed):
    """How well the best box for `name` fits it, in a new scene."""
    scene, (instance, *_) = draw_scene([name], seed)
    (found,) = detector.detect(scene, min_score=0)
    return iou(found[np.array(found.names) == name].boxes[:1], np.array([instance.box])).max(initial=0)


def test_tags_alone_start_from_the_shipped_localiser_and_say_so(tag_folders, capsys):
    detector = fit(tags=tag_folders, preset="fast", effort=0.3)
    assert "no boxes: starting from the shipped localiser" in capsys.readouterr().err
    assert np.mean([overlap_with(detector, name, 900) > 0.5 for name in WEAK]) >= 0.75
    assert len(detector.detect(draw_scene([], 901)[0])[0]) == 0


def test_enough_boxes_never_load_the_shipped_localiser(drawn, quick, monkeypatch):
    monkeypatch.setattr("simkt.maps.method.shipped_prior", None)
    assert len(fit(drawn, weak=WEAK, settings=quick() | {"rounds": 0, "effort": 0.01}).categories) == 12


def test_the_base_backbone_without_boxes_is_refused(tag_folders):
    with pytest.raises(simkt.SimktError, match="needs --backbone dinov2-small"):
        fit(tags=tag_folders, backbone="dinov2-base")


def test_a_few_boxes_and_the_tags_of_one_category_both_count(drawn, quick, monkeypatch):
    from simkt.maps import recipe

    boxed = simkt.read(drawn)
    row = int(np.argmax(boxed.status[:, boxed.index["dog"]] == Status.BOXES))
    samples = list(boxed.withhold(["dog"]).samples)
    samples[row], targets = boxed.samples[row], []
    train = recipe.train_localiser
    monkeypatch.setattr(recipe, "train_localiser", lambda *given: (targets.append(given[2]), train(*given)))
    fit(replace(boxed, samples=tuple(samples)), settings=quick() | {"effort": 0.01}, mix=True)
    dogs = [target for target in targets[-1] if target.category == boxed.index["dog"]]
    assert [target.row for target in dogs if not target.mined] == [row]
    assert sum(target.mined for target in dogs) == sum("dog" in sample.tags for sample in samples) > 0


def test_small_boxes_in_large_images_raise_the_resolution(drawn, tmp_path):
    data, samples = simkt.read(drawn), []
    for sample in data.samples[:2]:
        canvas = Image.new("RGB", (2400, 1200), "grey")
        canvas.paste(Image.open(sample.path))
        canvas.save(tmp_path / sample.path.name)
        samples.append(replace(sample, path=tmp_path / sample.path.name, size=canvas.size))
    method = fit(replace(data, samples=tuple(samples)), preset="fast", effort=0.01).method
    assert np.prod(method.extractor.shape((2400, 1200))) > 2500
    assert np.prod(method.extractor.shape((320, 240))) < 400


def test_adding_only_known_categories_is_refused(fitted, tag_folders):
    with pytest.raises(simkt.SimktError, match="already knows dog"):
        fitted("maps").add(tag_folders / "dog")


def test_one_folder_from_an_unfamiliar_world_is_not_boxed_whole(tag_folders):
    detector = fit(tags=tag_folders / "truck", preset="fast", effort=0.3)
    assert overlap_with(detector, "truck", 900) > 0.4


def test_folders_added_to_drawn_boxes_cannot_overrule_them(drawn, tag_folders, quick, photos):
    boxed = simkt.read(drawn, split="val").restricted(WEAK)
    alone, both = (fit(boxed, tags, settings=quick()) for tags in ((), tag_folders))
    assert set(alone.categories) == set(WEAK)
    first, second = (each.detect(photos[0], min_score=0)[0] for each in (alone, both))
    assert len(first) and np.array_equal(first.boxes, second.boxes)
