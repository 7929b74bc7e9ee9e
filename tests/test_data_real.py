"""The readers and the evaluator on real collections, as they lie in the folder named by SIMKT_TEST_DATA."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simkt.core.detections import Detections
from simkt.data.dataset import Dataset, Instance, Sample
from simkt.data.evaluation import evaluate
from simkt.data.formats.ilsvrc_layout import devkit_categories
from simkt.data.sources import read, survey

ROOT = Path(os.environ.get("SIMKT_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not (ROOT / "VOC2007").is_dir(), reason="needs real data at SIMKT_TEST_DATA")


def count_boxes(data):
    return sum(len(sample.instances) for sample in data.samples)


def test_voc_2007_train_has_its_published_counts():
    data = read(ROOT / "VOC2007")
    plain = [one for sample in data.samples for one in sample.instances if not one.difficult]
    assert (len(data), len(data.strong), len(plain)) == (2501, 20, 6301)


def test_coco_keeps_every_box_and_id():
    data, raw = read(ROOT / "coco", split="val"), json.loads((ROOT / "coco/instances_val.json").read_bytes())
    assert (len(data), count_boxes(data)) == (len(raw["images"]), len(raw["annotations"]))
    assert data.ids.items() <= {entry["name"]: entry["id"] for entry in raw["categories"]}.items()


def test_the_aquarium_export_is_read_as_it_arrives():
    found = survey(ROOT / "aquarium", split="val,test")
    files = [file for split in ("valid", "test") for file in (ROOT / "aquarium" / split).glob("labels/*")]
    rows = sum(len(file.read_text().splitlines()) for file in files)
    assert (len(found.data), count_boxes(found.data)) == (190, rows - 2)
    assert [problem.kind for problem in found.problems] == ["box with no area dropped"] * 2
    assert len(read(tags=ROOT / "aquarium/data.yaml").weak) == 7


@pytest.fixture(scope="module")
def val2():
    names = {wnid: name for name, wnid in devkit_categories(ROOT / "ilsvrc2013").items()}
    objects = {image: [] for image in (ROOT / "ilsvrc2013/val2.txt").read_text().split()[::2]}
    table = pd.read_csv(ROOT / "ilsvrc2013/val_boxes.csv.gz").query("split == 'val2'")
    for image, _, wnid, x1, y1, x2, y2 in table.itertuples(index=False):
        objects[image].append(Instance(names[wnid], (x1, y1, x2 + 1, y2 + 1)))
    everything = frozenset(names.values())
    samples = (
        Sample(Path(image), (500, 500), tuple(each), complete=everything) for image, each in objects.items()
    )
    return Dataset(tuple(samples), tuple(names.values()))


def detections_from(data, change):
    found = []
    for sample in data.samples:
        labels = [data.index[one.name] for one in sample.instances]
        found.append(
            Detections(change(sample.boxes), np.ones(len(labels)), labels, data.categories, sample.size)
        )
    return found


def test_ilsvrc_true_boxes_score_100_in_all_200_categories(val2):
    result = evaluate(detections_from(val2, lambda boxes: boxes), val2, rule="ilsvrc")
    assert (len(val2), len(result.ap)) == (9917, 200) and result.mean() == pytest.approx(100)


def test_ilsvrc_forgives_five_pixels_all_round_and_voc_does_not(val2):
    # Images with one box per category, where a loose box cannot take a neighbour's.
    data = val2.subset(i for i, one in enumerate(val2.samples) if len(one.boxed) == len(one.instances))
    loose = detections_from(data, lambda boxes: boxes + np.array([-4.9, -4.9, 4.9, 4.9]))
    assert evaluate(loose, data, rule="ilsvrc").mean() == pytest.approx(100)
    assert evaluate(loose, data, rule="voc").mean() < 99
