"""What every registered method must do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import simkt
from simkt.data.scenes import CATEGORIES, SIZE, WEAK
from simkt.engine.method import Method
from simkt.use.methods import DEFAULT, METHODS, method_class


@pytest.fixture(params=METHODS)
def detector(request, fitted):
    return fitted(request.param)


def supports(name, call):
    return getattr(method_class(name), call) is not getattr(Method, call)


def assert_same(first, second):
    assert len(first) == len(second) and sum(map(len, first)) > 0
    for a, b in zip(first, second):
        assert a.names == b.names and np.array_equal(a.scores, b.scores) and np.array_equal(a.boxes, b.boxes)


def test_each_image_gets_scored_boxes_inside_it(detector, photos):
    assert sorted(detector.categories) == list(CATEGORIES) and sorted(detector.weak) == list(WEAK)
    awkward = [Image.new("L", (1, 1)), Image.new("RGB", (900, 12), "red")]
    results = detector.detect(photos + awkward, min_score=0)
    assert [found.size for found in results] == [SIZE] * 3 + [(1, 1), (900, 12)]
    assert [found.path for found in results[:3]] == photos and all(results[:3])
    for found in results:
        assert ((found.scores >= 0) & (found.scores <= 1)).all() and (np.diff(found.scores) <= 0).all()
        assert (found.boxes[:, :2] >= 0).all() and (found.boxes[:, 2:] <= found.size).all()
        assert (found.boxes[:, :2] <= found.boxes[:, 2:]).all()
    assert detector.detect([]) == []


def test_a_saved_model_gives_the_same_result(detector, photos, tmp_path):
    again = simkt.load(detector.save(tmp_path / "first"))
    assert_same(detector.detect(photos[:2], min_score=0), again.detect(photos[:2], min_score=0))
    assert (again.weak, again.method.settings) == (detector.weak, detector.method.settings)
    assert again.method.threshold == detector.method.threshold
    assert again.save(tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_files_pictures_arrays_and_tensors_agree(detector, photos, tmp_path):
    picture = Image.open(photos[0])
    picture.save(tmp_path / "lossless.png")
    expected = detector.detect(tmp_path / "lossless.png", min_score=0)
    for image in (picture, np.array(picture), torch.tensor(np.array(picture)).permute(2, 0, 1) / 255):
        assert_same(detector.detect(image, min_score=0), expected)


def test_a_corrupt_image_is_named_and_the_rest_are_answered(detector, photos, tmp_path, capsys):
    (tmp_path / "cut.jpg").write_bytes(photos[0].read_bytes()[:3000])
    results = detector.detect([photos[0], tmp_path / "cut.jpg", photos[1]])
    assert [found.path for found in results] == photos[:2] and "cut.jpg" in capsys.readouterr().err


def test_add_gives_a_new_detector_or_a_refusal(detector, tag_folders, photos, tmp_path):
    options = {"tags": tag_folders / "dog", "rename": {"dog": "hound"}}
    if not supports(detector.name, "add"):
        with pytest.raises(simkt.SimktError, match="default method"):
            detector.add(**options)
        return
    before = detector.detect(photos, min_score=0)
    grown = detector.add(**options)
    assert grown.categories == (*detector.categories, "hound") and "hound" in grown.weak
    assert_same(detector.detect(photos, min_score=0), before)
    again = simkt.load(grown.save(tmp_path / "grown"))
    assert_same(again.detect(photos, min_score=0), grown.detect(photos, min_score=0))


def test_a_method_that_cannot_be_exported_says_so(detector, tmp_path):
    if not supports(detector.name, "export"):  # the others are in test_export.py
        with pytest.raises(simkt.SimktError, match="default method"):
            detector.export(tmp_path / "model.onnx")
        assert not list(tmp_path.iterdir())


def scrambled(data, names):
    """Other boxes for `names`, and another number of them."""
    rng = np.random.default_rng(0)

    def others(one):
        if one.name not in names:
            return [one]
        corners = rng.uniform(0, 150, (rng.integers(1, 4), 2)).tolist()
        return [one._replace(box=(x, y, x + 60, y + 50), difficult=x < y) for x, y in corners]

    samples = [
        replace(s, instances=tuple(new for one in s.instances for new in others(one))) for s in data.samples
    ]
    return replace(data, samples=tuple(samples))


@pytest.mark.parametrize("method", [DEFAULT, "maps", "mixture"])
def test_withheld_boxes_change_nothing_in_the_model(method, fitted, drawn, quick, tmp_path, monkeypatch):
    expected = fitted(method).save(tmp_path / "expected").read_bytes()
    if method == "mixture":  # the others store nothing that was trained
        monkeypatch.setenv("SIMKT_CACHE", str(tmp_path / "empty cache"))

    def model_with_scrambled(names):
        data = scrambled(simkt.read(drawn), names)
        return (
            simkt.fit(data, weak=WEAK, method=method, settings=quick(method))
            .save(tmp_path / "m")
            .read_bytes()
        )

    assert model_with_scrambled(WEAK) == expected
    assert model_with_scrambled(["bus"]) != expected  # boxes that are not withheld do matter
