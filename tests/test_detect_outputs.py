"""What `detect` takes and writes, with a stand-in method that boxes whatever is red, green or blue."""

import json
import pickle
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import simkt
from simkt.data.formats.writers import coco_box
from simkt.data.images import load_image
from simkt.data.video import video_writer

COLOURS, SIZE = ("red", "green", "blue"), (96, 64)


def scene(**boxes):
    picture = Image.new("RGB", SIZE)
    for name, box in boxes.items():
        picture.paste(tuple(255 * (name == colour) for colour in COLOURS), box)
    return picture


def predict(images, cache=False):
    for image in images:
        bands = load_image(image).split()
        boxes = {k: box for k, band in enumerate(bands) if (box := band.point(lambda x: x > 128).getbbox())}
        yield simkt.Detections(
            list(boxes.values()), [(1, 0.8, 0.3)[k] for k in boxes], list(boxes), COLOURS, SIZE
        )


@pytest.fixture
def detector(cli, monkeypatch):
    method = SimpleNamespace(predict=predict, categories=COLOURS, threshold=0.5)
    detector = simkt.Detector(method, "colours", 0, {"green": 17}, frozenset())
    monkeypatch.setattr(simkt, "load", lambda *_: detector, raising=False)
    Path("val").mkdir()
    scene(red=(0, 0, 20, 20), green=(40, 10, 70, 50)).save("val/a.png")
    scene(blue=(10, 10, 30, 60)).save("val/b.png")
    return detector


@pytest.fixture
def clip(detector):
    """Two seconds of a red square that moves four pixels in each of 20 frames."""
    with video_writer("clip.mp4", SIZE) as add:
        for i in range(20):
            add(scene(red=(4 * i, 20, 4 * i + 16, 36)), i / 10)
    return Path("clip.mp4")


@pytest.fixture
def truth(detector):
    boxes = [(901, 7, (0, 0, 20, 20)), (901, 3, (40, 10, 70, 50)), (5, 0, (10, 10, 30, 60))]
    document = {
        "info": {},
        "images": [{"id": 5, "file_name": "b.png"}, {"id": 901, "file_name": "a.png"}],
        "categories": [{"id": 0, "name": "Blue"}, {"id": 3, "name": "green"}, {"id": 7, "name": "red"}],
        "annotations": [
            {"id": i, "image_id": image, "category_id": category, "iscrowd": 0} | coco_box(box)
            for i, (image, category, box) in enumerate(boxes, 1)
        ],
    }
    Path("truth.json").write_text(json.dumps(document))
    return Path("truth.json")


def test_pycocotools_scores_a_results_list_against_the_users_ground_truth(cli, truth):
    scene().save("val/extra.png")
    said = cli("detect", "model", "val", "--out", "results.json", "--coco-ids", truth).stderr
    judge = COCOeval(coco := COCO(truth), coco.loadRes("results.json"), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1) and "extra.png" in said  # blue is below the threshold
    refused = cli("detect", "model", "val/extra.png", "--out", "results.json", "--coco-ids", truth, status=1)
    assert (
        "lists none of the images" in refused.stderr
        and len(json.loads(Path("results.json").read_text())) == 3
    )


def test_saved_results_keep_the_users_category_ids_after_any_selection(detector):
    results = detector.detect("val").only("green")
    (results[:1] + results[1:]).save("found.json")
    assert [(box["category_id"], box["score"]) for box in COCO("found.json").anns.values()] == [(17, 0.8)]


@pytest.mark.parametrize("name", ["found.csv", "found.json"])
def test_detections_replace_only_detections_and_never_read_back_as_truth(cli, detector, name):
    cli("detect", "model", "val", "--out", name)
    cli("detect", "model", "val", "--out", name, "--min-score", 0)
    samples = simkt.read(name, tags="val").samples
    assert sum(len(one.guesses) for one in samples) == 3 and not any(one.instances for one in samples)


@pytest.mark.parametrize(
    "content",
    [
        "image,label,x1,y1,x2,y2\na.png,red,0,0,20,20\n",
        "image,label,score,x1,y1,x2,y2\na.png,red,0.9,0.00,0.00,20.00,20.00\na.png,red,,1.00,1.00,9.00,9.00\n",
        "image;label;score;x1;y1;x2;y2\na.png;red;0,9;0;0;20;20\n",
        "image,label\na.png,r\xf6d\n",
    ],
)
def test_a_sheet_of_the_users_is_never_replaced(cli, detector, content):
    Path("mine.csv").write_text(content, encoding="cp1252")
    for option in ("--out", "--counts"):
        assert (
            "mine.csv: was not written by simkt"
            in cli("detect", "model", "val", option, "mine.csv", status=1).stderr
        )
    assert Path("mine.csv").read_text(encoding="cp1252") == content


def test_other_programs_files_are_never_replaced(detector, truth):
    import onnx

    def export(path, **metadata):
        onnx.helper.set_model_props(model := onnx.ModelProto(producer_name="any"), metadata)
        onnx.save(model, path)

    detector.method.export = lambda path, size: export(path, categories="[]", threshold="0.5")
    export("theirs.onnx", names="[]")
    detector.export(detector.export("ours.onnx"))
    for write, name in [(detector.export, "theirs.onnx"), (detector.detect("val").save, truth)]:
        before = Path(name).read_bytes()
        with pytest.raises(simkt.SimktError, match="not written by simkt"):
            write(name)
        assert Path(name).read_bytes() == before


def test_counts_have_zeros_and_follow_the_filter(cli, detector):
    cli("detect", "model", "v*/*.png", "--counts", "counts.csv", "--only", "Green,blue", "--out", "found.csv")
    assert (
        Path("counts.csv").read_text()
        == "image,green,blue,all detections\nval/a.png,1,0,1\nval/b.png,0,0,0\n"
    )
    assert list(pd.read_csv("found.csv").label) == ["green"]
    results = detector.detect("val", min_score=0)
    results.save_counts("counts.csv")
    assert results.counts().values.tolist() == [[1, 1, 0], [0, 0, 1]]
    assert pd.read_csv("counts.csv", index_col=0).iloc[:, :3].equals(results.counts())
    assert "did you mean 'green'" in cli("detect", "model", "val", "--only", "gren", status=1).stderr


def test_a_video_gives_frames_times_and_a_drawn_video(cli, clip):
    cli(
        "detect",
        "model",
        "val/a.png",
        clip,
        "--stride",
        5,
        "--out",
        "found.csv",
        "--draw",
        ".",
        "--counts",
        "n.csv",
    )
    table = pd.read_csv("found.csv")
    moving = table[table.image == "clip.mp4"]
    assert table.frame.isna().sum() == 2 and len(pd.read_csv("n.csv")[["frame", "time"]]) == 5
    assert moving[["frame", "time", "x1"]].values.tolist() == [[i, i / 10, 4 * i] for i in (0, 5, 10, 15)]
    with av.open("clip.boxes.mp4") as drawn:
        shown = [(frame.time, np.asarray(frame.to_image())) for frame in drawn.decode(video=0)]
    assert [time for time, _ in shown] == pytest.approx([0, 0.5, 1, 1.5])
    assert all(
        pixels[28, 20 * i + 8, 0] > 200 and pixels[:18].max() > 100 for i, (_, pixels) in enumerate(shown)
    )

    cli("detect", "model", ".", "--stride", 10, "--out", "found.json")  # the drawn files are passed over
    listed = [(one["file_name"], one.get("time")) for one in COCO("found.json").imgs.values()]
    assert listed == [("clip.mp4", 0), ("clip.mp4", 1), ("val/a.png", None), ("val/b.png", None)]


def test_results_of_a_video_hold_no_frames_and_can_still_be_drawn(detector, clip):
    seen = []

    def watched(images):
        for image in images:
            seen.append(weakref.ref(image))
            assert sum(one() is not None for one in seen) <= 3
            yield from predict([image])

    detector.method.predict = watched
    results = detector.detect(clip)
    assert len(results) == 20 and not any(one() for one in seen)
    assert (
        results[7].pixels().getpixel((36, 28))[0] > 200 and results.counts().loc["clip.mp4", 7, 0.7].red == 1
    )
    assert pickle.loads(pickle.dumps(results))[3].draw().size == SIZE


def test_every_page_of_a_tiff_gets_a_result_and_a_picture(cli, detector):
    scene().save("stack.tif", save_all=True, append_images=[scene(red=(0, 0, 9, 9))])
    said = cli("detect", "model", "stack.tif", "--draw", "drawn").stdout
    assert said == "stack.tif, frame 0: nothing found\nstack.tif, frame 1\n  red 1.00 [0, 0, 9, 9]\n"
    assert len(list(Path("drawn").glob("stack.frame*.boxes.jpg"))) == 2


def test_a_video_that_cannot_be_read_is_named(cli, clip, monkeypatch):
    Path("val/cut.mp4").write_bytes(clip.read_bytes()[:600])
    assert "cut.mp4: cannot be decoded" in cli("detect", "model", "val/cut.mp4", status=1).stderr
    outcome = cli("detect", "model", "val")
    assert "cut.mp4: cannot be decoded" in outcome.stderr and "b.png" in outcome.stdout
    monkeypatch.setitem(sys.modules, "av", None)
    assert "video extra" in cli("detect", "model", clip, status=1).stderr
