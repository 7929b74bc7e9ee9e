"""Written data sets open in other tools, and what those tools write back is read again.

supervision and Datumaro bring their own OpenCV, so they live in another environment, whose interpreter is
named by SIMKT_TEST_TOOLS.
"""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from simkt.core.messages import SimktError
from simkt.data.dataset import Dataset, Instance, Sample
from simkt.data.exports import FORMATS, write_dataset
from simkt.data.sources import read
from tests.fixtures.files import miniature

TOOLS = os.environ.get("SIMKT_TEST_TOOLS", "")
needs_tools = pytest.mark.skipif(
    not TOOLS, reason="needs a Python with supervision and datumaro at SIMKT_TEST_TOOLS"
)
OBJECTS = (Instance("sea lion", (0, 0, 80, 40)), Instance("café", (20, 10, 60, 30)))

SUPERVISION = """
import json
from supervision import DetectionDataset as D
sets = [
    D.from_coco("coco/images/train", "coco/annotations/instances_train.json"),
    D.from_yolo("yolo/images/train", "yolo/labels/train", "yolo/data.yaml"),
    D.from_pascal_voc("voc/JPEGImages", "voc/Annotations"),
]
rows = lambda d: [[d.classes[k], box] for _, _, a in d for k, box in zip(a.class_id, a.xyxy.round().tolist())]
print(json.dumps([[len(d), rows(d)] for d in sets]))
"""
DATUMARO = """
import datumaro
for name, saved_as in [("coco", "coco_instances"), ("yolo", "yolo"), ("voc", "voc_detection")]:
    datumaro.Dataset.import_from(name, name).export(f"again/{name}", saved_as, save_media=True)
"""


@pytest.fixture
def written(tmp_path):
    miniature({"a.jpg": (80, 40), "empty.png": (30, 30)}, tmp_path)
    guessed = Sample(tmp_path / "a.jpg", (80, 40), OBJECTS[:1], guesses=(OBJECTS[1]._replace(score=0.5),))
    samples = (guessed, Sample(tmp_path / "empty.png", (30, 30)))
    for name in FORMATS:
        data = Dataset(samples, ("sea lion", "café"), {"café": 17})
        write_dataset(data, name, tmp_path / name)
    return tmp_path


def run_tools(script, folder):
    return subprocess.run([TOOLS, "-c", script], cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def test_pycocotools_scores_an_export_against_itself_as_perfect(written):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(written / "coco/annotations/instances_train.json")
    assert list(truth.anns) == [1, 2] and truth.cats[17]["name"] == "café"
    judge = COCOeval(truth, truth.loadRes([dict(entry) for entry in truth.anns.values()]), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1)


def test_no_export_holds_an_absolute_path(written):
    texts = [
        path
        for name in FORMATS
        for path in (written / name).rglob("*.*")
        if path.suffix not in (".jpg", ".png")
    ]
    assert texts and not any(str(written) in path.read_text(encoding="utf-8") for path in texts)


@needs_tools
def test_supervision_loads_each_format(written):
    expected = [2, [[one.name, list(one.box)] for one in OBJECTS]]
    assert json.loads(run_tools(SUPERVISION, written)) == [expected] * 3


@needs_tools
def test_each_format_survives_a_round_trip_through_datumaro(written):
    run_tools(DATUMARO, written)
    for name in ("coco", "yolo", "voc"):
        data = read([written / name, written / "again" / name])
        boxed, empty = sorted(data.samples, key=lambda sample: sample.path.name)
        assert (boxed.instances, boxed.guesses) == (OBJECTS[:1], (OBJECTS[1]._replace(score=0.5),))
        assert empty.instances == () and not empty.complete


def test_yolo_has_what_each_importer_looks_for(written):
    for_cvat, for_training = (
        yaml.safe_load((written / "yolo" / name).read_bytes()) for name in ("data.yaml", "ultralytics.yml")
    )
    assert for_cvat == {"train": "images/train", "names": {0: "sea lion", 1: "café"}}
    assert for_training == for_cvat | {"val": "images/train"}
    assert (written / "label-studio/classes.txt").read_text(encoding="utf-8") == "sea lion\ncafé\n"
    assert {path.stem for path in written.glob("label-studio/*/*")} == {"a", "empty"}


def test_a_full_disk_leaves_no_half_written_data_set(written, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    data, before = read(written / "coco"), set(written.iterdir())
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(SimktError, match="No space left"):
        write_dataset(data, "voc", written / "new")
    assert set(written.iterdir()) == before
