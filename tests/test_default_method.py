"""The situations that the default method must cope with, on drawn scenes."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import simkt
from simkt.core.boxes import iou
from simkt.data.dataset import Sample
from simkt.data.scenes import SIZE, WEAK, draw_scene
from simkt.data.sprites import draw_object
from simkt.features import patches
from simkt.owl import regions
from simkt.use import model_file
from simkt.use.methods import DEFAULT

fit = partial(simkt.fit, preset="coarse")


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Six scenes of a truck and six of a pear, with their boxes."""
    root, samples = tmp_path_factory.mktemp("folders"), []
    for seed, name in enumerate(["truck", "pear"] * 6):
        image, instances = draw_scene([name], seed)
        (root / name).mkdir(exist_ok=True)
        image.save(path := root / name / f"{seed}.png")
        samples.append(Sample(path, SIZE, tuple(instances), complete=frozenset({"truck", "pear"})))
    return simkt.Dataset(tuple(samples), ("truck", "pear"))


@pytest.fixture(scope="module")
def folders(scenes):
    return scenes.samples[0].path.parents[1]


@pytest.fixture(scope="module")
def first(folders):
    return fit(tags=folders)


def overlap(detector, thing, name=None, change=lambda box: box):
    """How well the box shown for a new scene of `thing` fits it; 0 unless there is just one, of `name`."""
    scene, (instance,) = draw_scene([thing], 100)
    (found,) = detector.detect(scene)
    right = list(found.names) == [name or thing]
    return float(iou(found.boxes, np.array([change(instance.box)]))[0, 0]) if right else 0


def test_weak_categories_are_found_beside_boxed_ones(fitted, drawn):
    assert fitted(DEFAULT).evaluate(drawn).mean(WEAK) > 70


def test_fit_ends_with_a_line_for_each_category_and_a_sheet(cli, folders, first):
    said = cli("fit", "--tags", folders, "--preset", "coarse", "--out", "m.safetensors").stderr
    assert said.count("0 boxed and 6 tagged images. No sign of failure.") == 2 and "m.boxes.jpg" in said
    assert Image.open("m.boxes.jpg").size == first.sheet().size
    assert Path("m.safetensors").read_bytes() == first.save("python").read_bytes()
    cli("label", "m.safetensors", "--tags", folders, "--out", "draft")
    assert all(sample.guesses for sample in simkt.read("draft").samples)


def test_a_folder_with_no_object_is_distrusted(folders, tmp_path, capsys):
    (tmp_path / "flaw").mkdir()
    for seed in range(4):
        noise = np.random.default_rng(seed).integers(100, 140, (240, 320), np.uint8)
        Image.fromarray(noise).save(tmp_path / f"flaw/{seed}.png")
    detector = simkt.load(fit(tags=[folders, tmp_path]).save(tmp_path / "model"))
    assert list(detector.distrusted) == ["flaw"] and "Box a few images of it" in capsys.readouterr().err


def test_one_folder_is_enough_and_strangers_are_not_boxed(folders):
    detector = fit(tags=folders / "truck")
    assert overlap(detector, "truck") > 0.7
    assert not any(detector.detect([draw_scene(things, 100)[0] for things in (["horse"], ["pear"], [])]))


@pytest.mark.parametrize("name", ["IMG class 2", "梨", "truck stop"])
def test_a_meaningless_foreign_or_misleading_name_works(folders, name):
    assert overlap(fit(tags=folders, rename={"pear": name}), "pear", name) > 0.7


def test_names_and_descriptions_need_no_images(cli, first):
    cli("fit", "--name", "x1", "--describe", "x1=bus", "--preset", "coarse", "--out", "named")
    assert overlap(simkt.load("named"), "bus", "x1") > 0.7
    assert overlap(first.add(names=["bus"]), "bus") > 0.7
    assert "'x2'" in cli("fit", "--name", "x1", "--describe", "x2=bus", "--out", "m", status=1).stderr
    assert "--method maps" in cli("fit", "--name", "x1", "--set", "cues=false", "--out", "m", status=1).stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda b: (b[0], b[1], b[2], 0.6 * b[1] + 0.4 * b[3]),
        lambda b: tuple(np.add(b, 0.25 * np.array([b[0] - b[2], b[1] - b[3], b[2] - b[0], b[3] - b[1]]))),
    ],
    ids=["upper part", "loose"],
)
def test_the_way_of_drawing_is_learned(scenes, first, change):
    def redrawn(box):
        return tuple(np.clip(change(box), 0, SIZE * 2).tolist())

    samples = [
        replace(s, instances=tuple(i._replace(box=redrawn(i.box)) for i in s.instances))
        for s in scenes.samples
    ]
    detector = fit(replace(scenes, samples=tuple(samples)))
    assert overlap(detector, "pear", change=redrawn) > 0.75 > overlap(first, "pear", change=redrawn)


def test_a_crowd_in_a_large_image_is_counted(folders):
    rng, image = np.random.default_rng(0), Image.new("RGB", (1200, 900), "tan")
    for i in range(48):
        pear = draw_object("pear", 90, rng)
        image.paste(pear, (i % 8 * 150 + 30, i // 8 * 150 + 30), pear)
    assert 44 <= len(fit(tags=folders).detect(image, only="pear")[0]) <= 52


def test_add_refines_one_category_and_leaves_the_others(first, scenes):
    pears = scenes.subset(range(1, 12, 2)).restricted(["pear"])
    better, image = first.add(boxes=pears), draw_scene(["truck"], 100)[0]
    assert (
        better.categories == first.categories and better.weak == ("truck",) and overlap(better, "pear") > 0.7
    )
    before, after = (each.detect(image, only="truck")[0] for each in (first, better))
    assert (
        len(before)
        and np.allclose(before.boxes, after.boxes, atol=1e-3)
        and np.allclose(before.scores, after.scores)
    )


def test_edit_renames_merges_and_removes(cli, first):
    first.save("model")
    cli("edit", "model", "--rename", "truck=thing", "--rename", "pear=Thing", "--out", "merged")
    merged = simkt.load("merged")
    assert (
        merged.categories == ("thing",) and min(overlap(merged, x, "thing") for x in ("truck", "pear")) > 0.7
    )
    assert first.edit(remove="pear").categories == ("truck",)
    assert "every category" in cli("edit", "model", "--remove", "pear,truck", "--out", "m", status=1).stderr


def test_the_fast_preset_is_a_student_that_needs_no_teacher(cli, folders, tmp_path, monkeypatch):
    monkeypatch.setitem(regions.PRESETS, "fast", regions.PRESETS["coarse"])  # whose regions are stored
    names = ["--name", "truck", "--name", "pear", "--preset", "fast"]
    assert "not fast" in cli("fit", *names, "--out", "named").stderr
    assert "no such file" in cli("fit", *names, "--untagged", "nowhere", "--out", "m", status=1).stderr
    cli("fit", *names, "--untagged", folders, "--set", "effort=0.2", "--out", "fast")
    assert folders.name.encode() not in Path("fast").read_bytes()
    grown = simkt.load("fast").add(tags=folders / "pear").edit(rename={"truck": "lorry"})
    monkeypatch.setattr(regions.RegionExtractor, "compute", None)
    assert overlap(grown, "truck", "lorry") > 0.6 and overlap(grown, "pear") > 0.6


def test_a_student_alone_starts_without_torchvision(first, scenes, tmp_path):
    teacher = replace(first.method.teacher, settings=replace(first.method.settings, preset="fast"))
    path = replace(first, method=replace(first.method, teacher=teacher)).save(tmp_path / "fast")
    code = "import sys; sys.modules['torchvision'] = None; from simkt.use.cli import main; main()"
    command = [sys.executable, "-c", code, "detect", path, scenes.samples[0].path]
    assert "truck" in subprocess.check_output(command, text=True).replace(str(command[-1]), "")


def test_teacher_and_student_share_one_pass_of_dinov2(scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMKT_CACHE", str(tmp_path))
    monkeypatch.setattr(patches, "tiled", passes := Mock(wraps=patches.tiled))
    detector = fit(scenes.subset(range(2)), effort=0.1, without=["zoom"])
    assert detector.method.student and passes.call_count == 2
    detector.detect(draw_scene(["pear"], 100)[0])
    assert passes.call_count == 3


def test_a_format_2_model_is_a_teacher_alone(first, tmp_path, monkeypatch):
    teacher, scene = first.method.teacher, draw_scene(["pear"], 100)[0]
    monkeypatch.setattr(model_file, "FORMAT", 2)
    old = replace(teacher, settings=replace(teacher.settings, preset="fast"))  # that format's name for coarse
    loaded = simkt.load(replace(first, method=old).save(tmp_path / "old"))
    (expected,), (found,) = teacher.predict([scene]), loaded.detect(scene, min_score=0)
    assert np.array_equal(found.boxes, expected.boxes) and np.array_equal(found.scores, expected.scores)
