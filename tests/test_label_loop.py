"""Label, correct, refit: nothing is lost, counted twice, or taken for truth unchecked."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import simkt
from simkt.data.dataset import Dataset, Instance, Sample, Status
from simkt.data.drafts import accept
from simkt.data.exports import FORMATS, write_dataset
from simkt.data.sources import survey
from tests.fixtures.files import miniature

SIZE, NAMES = (120, 90), ("sea lion", "猫", "no")
FILES = ("a/IMG 1.jpg", "b/IMG 1.jpg", "=café (2).png", "100%25.jpeg", "scan.tif")
every_format = pytest.mark.parametrize("format", FORMATS)


@st.composite
def datasets(draw, root):
    """Any state of each category in each image; the last image boxes them all, so that each is in use."""

    def box(name, column, **more):
        x, y, width, height = (draw(st.integers(low, 1900)) / 100 for low in (0, 0, 200, 200))
        return Instance(
            name,
            tuple(round(v, 2) for v in (40 * column + x, y, 40 * column + x + width, y + height)),
            **more,
        )

    samples = []
    for file in FILES:
        anywhere = st.sampled_from([Status.BOXES] if file == FILES[-1] else Status)
        states, instances, guesses = {name: draw(anywhere) for name in NAMES}, [], []
        for name, state in states.items():
            for column in range(draw(st.integers(state == Status.BOXES, 3))):
                if state == Status.BOXES:
                    instances.append(
                        box(name, column, difficult=draw(st.booleans()), crowd=draw(st.booleans()))
                    )
                elif state != Status.ABSENT:
                    guesses.append(box(name, column, score=draw(st.integers(0, 99)) / 100))
        tags, absent = (
            frozenset(n for n in NAMES if states[n] == one) for one in (Status.PRESENT, Status.ABSENT)
        )
        samples.append(Sample(root / file, SIZE, tuple(instances), tags, absent, tuple(guesses)))
    return Dataset(tuple(samples), NAMES)


def facts(data, rows=None):
    """For each image: the state of each category, the drawn boxes and the guesses."""
    return [
        (dict(zip(data.categories, data.status[row].tolist())), set(one.instances), set(one.guesses))
        for row in rows or range(len(data))
        for one in [data.samples[row]]
    ]


def written_and_read(data, format, keep_record=True):
    with tempfile.TemporaryDirectory() as scratch:
        images = write_dataset(data, format, Path(scratch, "new"))
        moved = Path(scratch, "new").rename(Path(scratch, "moved"))
        for name in () if keep_record else ("simkt.json", "review.csv"):
            (moved / name).unlink(missing_ok=True)
        back = simkt.read(moved)
    rows = {sample.path.name: row for row, sample in enumerate(back.samples)}
    assert len(back) == len(data)
    return facts(back, [rows[image.name] for image in images])


@pytest.fixture(scope="module")
def plain_images():
    return miniature(dict.fromkeys(FILES, SIZE))


@pytest.mark.parametrize(("format", "keep_record"), [*((name, True) for name in FORMATS), ("coco", False)])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_every_state_box_and_guess_is_read_back(plain_images, format, keep_record, source):
    data = source.draw(datasets(plain_images))
    assert written_and_read(data, format, keep_record) == facts(data)


@pytest.mark.parametrize("format", ["yolo", "voc", "label-studio"])
def test_without_the_record_these_formats_know_only_boxes_and_absent(plain_images, format):
    guess = Instance("no", (10, 10, 40, 40), score=0.5)
    boxed = Sample(plain_images / FILES[0], SIZE, (Instance("猫", (0, 0, 9, 9)),), guesses=(guess,))
    data = Dataset((boxed, Sample(plain_images / FILES[1], SIZE, tags=frozenset({"猫"}))), ("猫", "no"))
    states = [one[0] for one in written_and_read(data, format, keep_record=False)]
    assert states == [dict.fromkeys(data.categories, state) for state in (Status.BOXES, Status.ABSENT)]


GUESSES = [(10.25, 10.5, 50.75, 40.25), (60.5, 30.25, 110.25, 80.5)]
MOVED = (20, 20, 70, 60)


@pytest.fixture
def job(cli):
    """A boxed gull, four tagged photographs, and a model that sees two of everything."""
    own = "image,label,x1,y1,x2,y2\nshore.jpg,gull,5.5,5,30,30\n"
    photos = ["boxed/shore.jpg", "photos/owl/my owl.jpg", "photos/owl/IMG_1.jpg", "photos/fox/IMG_1.jpg"]
    miniature(dict.fromkeys(photos, SIZE) | {"boxed/boxes.csv": own}, Path())
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.effect_mandelbrot(SIZE[::-1], (-2, -1, 1, 1), 30).save("photos/fox/phone.jpg", exif=exif)
    names = ("gull", "owl", "fox")
    found = simkt.Detections(GUESSES * 3, [1, 0.6] * 3, [0, 0, 1, 1, 2, 2], names, SIZE)
    method = SimpleNamespace(find=lambda data: iter([found] * len(data)), categories=names, threshold=0.5)
    detector = simkt.Detector(method, "two", 0, {}, frozenset())
    return lambda format: detector.label("photos", boxes="boxed", out="draft", format=format)


def by_image(*boxes, tags="photos"):
    data = simkt.read(list(boxes), tags)
    names = ["/".join(one.path.parts[-2:]) for one in data.samples]
    assert len(set(names)) == len(names)
    return dict(zip(names, facts(data)))


def through_a_tool(labelled, edit=lambda name, boxes: boxes, quality=None):
    """Export the draft's images as a tool would: other names, whole pixels, and no scores or extra keys."""
    document = {"images": [], "annotations": []}
    document["categories"] = [{"id": i, "name": name} for i, name in enumerate(labelled.categories)]
    record = json.loads(Path("draft/simkt.json").read_text())["samples"]
    Path("export/images").mkdir(parents=True)
    for i, (entry, sample) in enumerate(zip(record, labelled.samples)):
        copy = Path("draft", entry["image"])
        target = Path("export/images", f"{i:x}f2a9c1e-{copy.name.replace(' ', '_')}")
        Image.open(copy).save(target, quality=quality) if quality else shutil.copy(copy, target)
        document["images"].append({"id": i, "file_name": f"images/{target.name}"})
        boxes = [(one.name, np.round(one.box).tolist()) for one in (*sample.instances, *sample.guesses)]
        for name, (x1, y1, x2, y2) in edit("/".join(sample.path.parts[-2:]), boxes):
            box = {"image_id": i, "category_id": labelled.index[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            document["annotations"].append(box | {"id": len(document["annotations"])})
    Path("export/result.json").write_text(json.dumps(document))


@every_format
def test_an_untouched_draft_adds_guesses_and_nothing_else(job, format):
    before, labelled = by_image("boxed"), job(format)
    assert [("guesses" in one.kind, one.detail) for one in survey("draft").problems] == [(True, "8")]
    through_a_tool(labelled)
    for sources in (["boxed", "draft"], ["draft", "boxed"], ["boxed", "draft", "export"]):
        after = by_image(*sources)
        assert {name: one[:2] for name, one in after.items()} == {
            name: one[:2] for name, one in before.items()
        }
        assert sorted(len(one[2]) for one in after.values()) == [0, 2, 2, 2, 2]
    assert sorted(map(str, simkt.read(tags="draft").status.tolist())) == sorted(
        map(str, np.minimum(labelled.status, Status.PRESENT).tolist())
    )


def corrections(name, boxes):
    edited = {
        "owl/my owl.jpg": [("owl", MOVED), ("gull", MOVED)],  # one guess moved, one deleted, a gull drawn
        "fox/phone.jpg": [("fox", MOVED), *boxes[1:]],  # one moved, the other left
        "fox/IMG_1.jpg": [],
        "boxed/shore.jpg": [("owl", MOVED)],  # the gull was an owl
    }
    return edited.get(name, boxes)


@every_format
@pytest.mark.parametrize("quality", [None, 75])
def test_only_what_was_changed_or_accepted_becomes_truth(job, cli, format, quality):
    through_a_tool(job(format), corrections, quality)

    def summary(*sources):
        return {
            name: ({n: Status(s).name for n, s in states.items() if s}, len(drawn), len(guesses))
            for name, (states, drawn, guesses) in by_image(*sources).items()
        }

    expected = {
        "boxed/shore.jpg": ({"gull": "ABSENT", "owl": "BOXES"}, 1, 0),
        "owl/my owl.jpg": ({"owl": "BOXES", "gull": "BOXES"}, 2, 0),
        "owl/IMG_1.jpg": ({"owl": "PRESENT"}, 0, 2),
        "fox/IMG_1.jpg": ({"fox": "PRESENT"}, 0, 0),
        "fox/phone.jpg": ({"fox": "BOXES"}, 1, 1),
    }
    assert summary("boxed", "draft", "export") == summary("export", "draft", "boxed") == expected
    assert "4 images" in cli("accept", "draft", "--all").stdout
    assert summary("boxed", "draft", "export") == expected | {
        "owl/IMG_1.jpg": ({"owl": "BOXES"}, 2, 0),
        "fox/IMG_1.jpg": ({"fox": "ABSENT"}, 0, 0),
        "fox/phone.jpg": ({"fox": "BOXES"}, 2, 0),
    }


def test_an_export_without_its_draft_still_counts_each_photograph_once(job):
    through_a_tool(job("coco"))
    assert (
        by_image("boxed", "export").keys() == by_image("export", "boxed").keys() == by_image("boxed").keys()
    )


def test_a_guess_moved_in_place_is_truth_though_it_keeps_its_score(job):
    job("coco")
    file = Path("draft/annotations/instances_train.json")
    document = json.loads(file.read_text())
    next(box for box in document["annotations"] if box["score"] < 1)["bbox"] = [10, 20, 30, 40]
    file.write_text(json.dumps(document))
    found = survey("draft")
    assert {one.box for sample in found.data.samples for one in sample.instances} == {
        (5.5, 5, 30, 30),
        (10, 20, 40, 60),
    }
    assert sum("still guesses" in problem.kind for problem in found.problems) == 1


def test_a_box_drawn_in_place_for_a_tag_is_truth(job):
    job("coco")
    file = Path("draft/annotations/instances_train.json")
    document = json.loads(file.read_text())
    guess = document["annotations"].pop()
    document["annotations"].append(
        {key: guess[key] for key in ("image_id", "category_id")} | {"bbox": [1, 2, 8, 8]}
    )
    file.write_text(json.dumps(document))
    assert (1, 2, 9, 10) in {one.box for sample in simkt.read("draft").samples for one in sample.instances}


def test_a_second_round_keeps_the_first_rounds_work(job):
    labelled = job("voc")
    accept("draft", "my owl.jpg")
    first = simkt.read("draft", "photos")
    other = [
        replace(one, guesses=tuple(guess._replace(box=MOVED) for guess in one.guesses[:1]))
        for one in first.samples
    ]
    write_dataset(replace(first, samples=tuple(other)), "yolo", "second")
    for sources in (["second"], ["draft", "second"]):
        drawn = {
            one.box for _, boxes, _ in by_image(*sources).values() for one in boxes if one.name != "gull"
        }
        assert drawn == set(GUESSES) and len(by_image(*sources)) == len(labelled)


def test_the_images_of_a_draft_may_be_made_smaller(job):
    job("yolo")
    for path in Path("draft/images/train").iterdir():
        Image.open(path).reduce(3).save(path)
    assert sorted((len(one[1]), len(one[2])) for one in by_image("draft", tags=()).values()) == [
        (0, 2)
    ] * 4 + [(1, 0)]
