"""Files as people really have them, read from path to data set, with the right value for each."""

import json
import logging
import unicodedata

import numpy as np
import pytest
from PIL import Image

from simkt.core.messages import SimktError, log
from simkt.data.dataset import Instance, Status
from simkt.data.images import load_image
from simkt.data.sources import read, survey
from tests.fixtures.files import miniature

SIZE, BOX = (80, 40), (20, 10, 60, 30)
CAT = Instance("cat", BOX)
CORNERS = "<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>30</ymax></bndbox>"
HEADER = "image,label,x1,y1,x2,y2\n"


def voc(body=f"<name>cat</name>{CORNERS}", head=""):
    return f"<annotation>{head}<object>{body}</object></annotation>"


def size(width, height):
    return f"<size><width>{width}</width><height>{height}</height></size>"


def coco(category=1, image=1, name="cat", file_name="a.jpg", also=(), **fields):
    return {
        "images": [{"id": image, "file_name": file_name}],
        "categories": [*also, {"id": category, "name": name}],
        "annotations": [{"image_id": image, "category_id": category, "bbox": [20, 10, 40, 20]} | fields],
    }


def yolo(rows="0 0.5 0.5 0.5 0.5", settings="train: train/images\nnames: [cat]"):
    return {"data.yaml": settings, "train/labels/a.txt": rows, "train/images/a.jpg": SIZE}


def beside(name, content):
    return {name: content, "a.jpg": SIZE}


ONE_CAT = {
    "voc: no difficult": beside("a.xml", voc()),
    "voc: nested parts": beside(
        "a.xml", voc(f"<part><name>paw</name>{CORNERS.replace('60', '25')}</part><name>cat</name>{CORNERS}")
    ),
    "voc: another order": beside("a.xml", voc(f"{CORNERS}<difficult>0</difficult><name> cat\n</name>")),
    "voc: decimal points": beside("a.xml", voc().replace("60", "60.0")),
    "voc: size 0": beside("a.xml", voc(head=size(0, 0))),
    "voc: junk size": beside("a.xml", voc(head=size("?", ""))),
    "voc: wrong filename": beside("a.xml", voc(head="<filename>C:\\old\\IMG_1.jpg</filename>")),
    "voc: junk fields": beside("a.xml", voc(f"<name>cat</name><pose/><truncated>n/a</truncated>{CORNERS}")),
    "voc: utf-16": beside("a.xml", voc().encode("utf-16")),
    "voc: upper-case extensions": {"a.XML": voc(), "a.JPG": SIZE},
    "voc: two folders": {"annotations/a.xml": voc(), "images/a.jpg": SIZE, "annotations/._a.xml": b"\0"},
    "voc: wrapped devkit": {
        "VOCdevkit/VOC2007/Annotations/a.xml": voc(),
        "VOCdevkit/VOC2007/JPEGImages/a.jpg": SIZE,
        "VOCdevkit/VOC2007/ImageSets/Main/train.txt": "a",
    },
    "coco: ids from 0": beside("c.json", coco(category=0, image=0, id=0)),
    "coco: ids with gaps": beside("c.json", coco(category=90, image=139)),
    "coco: unused parent": beside("c.json", coco(also=[{"id": 0, "name": "pets"}])),
    "coco: byte-order mark": beside("c.json", "\ufeff" + json.dumps(coco())),
    "coco: folder omitted": {"annotations/instances.json": coco(), "images/all/a.jpg": SIZE},
    "coco: dead path": beside("c.json", coco(file_name="D:\\set\\a.jpg")),
    "yolo: dead paths": yolo(settings="path: /gone\ntrain: /gone/set/train/images\nnames: [cat]"),
    "yolo: parent paths": yolo(settings="train: ../train/images\nval: ../valid/images\nnames: [cat]"),
    "yolo: names as a mapping": yolo("4 0.5 0.5 0.5 0.5", "train: train/images\nnames: {0: dog, 4: cat}"),
    "yolo: polygon": yolo("0 0.25 0.5 0.5 0.25 0.75 0.5 0.5 0.75"),
    "yolo: duplicate rows": yolo("0 0.5 0.5 0.5 0.5\n0 0.5 0.5 0.5 0.5\n"),
    "yolo: orphan": yolo() | {"train/labels/gone.txt": "0 0.1 0.1 0.1 0.1"},
    "csv: semicolons": beside("b.csv", HEADER.replace(",", ";") + "a.jpg;cat;20,0;10;60;30"),
    "csv: byte-order mark": beside("b.csv", f"\ufeff{HEADER}a.jpg,cat,20,10,60,30"),
    "csv: letter case": beside("b.csv", f"{HEADER.upper()}A.JPG,cat,20,10,60,30"),
    "csv: blank rows": beside("b.csv", f"\n{HEADER}\n,,,,,\r\na.jpg,cat,20,10,60,30\n\n"),
    "csv: title row": beside("b.csv", f"Pets, May 2026\n{HEADER}a.jpg,cat,20,10,60,30"),
    "csv: xmin": beside("b.csv", "filename,class,xmin,xmax,ymin,ymax\na.jpg,cat,20,60,10,30"),
    "csv: fractions": beside("b.csv", f"{HEADER}a.jpg,cat,0.25,0.25,0.75,0.75"),
}


@pytest.mark.parametrize("case", ONE_CAT)
def test_every_way_to_write_one_box_gives_that_box(case, tmp_path):
    data = read(miniature(ONE_CAT[case] | {".DS_Store": b"\0"}, tmp_path))
    assert data.categories == ("cat",)
    assert [(sample.size, sample.instances) for sample in data.samples] == [(SIZE, (CAT,))]


def test_voc_fractions_and_difficult_are_kept(tmp_path):
    body = f"<name>cat</name><difficult>1</difficult>{CORNERS.replace('21', '21.25')}"
    [sample] = read(miniature(beside("a.xml", voc(body)), tmp_path)).samples
    assert sample.instances == (Instance("cat", (20.25, 10, 60, 30), difficult=True),)


def test_a_crowd_alone_does_not_make_a_category_strong(tmp_path):
    data = read(miniature(beside("c.json", coco(iscrowd=1)), tmp_path))
    assert data.samples[0].instances == (CAT._replace(crowd=True),) and data.strong == ()


def test_coco_ids_that_restart_in_each_source_stay_apart(tmp_path):
    miniature({"x/c.json": coco(), "x/a.jpg": SIZE, "y/c.json": coco(name="dog"), "y/a.jpg": SIZE}, tmp_path)
    data = read([tmp_path / "x", tmp_path / "y"])
    assert data.status.tolist() == [[Status.BOXES, Status.UNKNOWN], [Status.UNKNOWN, Status.BOXES]]
    assert data.ids == {"cat": 1}


def test_yolo_coordinates_a_little_past_one_are_cut_in_silence(tmp_path):
    found = survey(miniature(yolo("0 0.751 0.5 0.502 1.002"), tmp_path))
    assert found.data.samples[0].instances[0].box == (40, 0, 80, 40) and found.problems == []


def test_yolo_images_without_labels_have_no_objects(tmp_path):
    more = {"train/images/empty.jpg": SIZE, "train/labels/empty.txt": "", "train/images/missing.jpg": SIZE}
    found = survey(miniature(yolo() | more, tmp_path))
    assert found.data.status[:, 0].tolist() == [Status.BOXES, Status.ABSENT, Status.ABSENT]
    assert [problem.file.name for problem in found.problems] == ["missing.jpg"]


def test_yolo_images_may_lie_elsewhere(tmp_path):
    files = {"set/data.yaml": "train: images/train\nnames: [cat]", "photos/train/a.jpg": SIZE}
    miniature(files | {"set/labels/train/a.txt": "0 0.5 0.5 0.5 0.5"}, tmp_path)
    assert read(tmp_path / "set", images=tmp_path / "photos").samples[0].instances == (CAT,)


@pytest.mark.parametrize(
    ("files", "culprit"),
    [
        (
            beside(
                "a.xml",
                voc(
                    f"<name>cat</name>{CORNERS.replace('60', '21')}</object><object><name>cat</name>{CORNERS}"
                ),
            ),
            "a.xml",
        ),
        (yolo("0 0.5 0.5 0 0.5\n0 0.5 0.5 0.5 0.5"), "a.txt"),
        (beside("b.csv", f"{HEADER}a.jpg,cat,5,5,9,5\na.jpg,cat,20,10,60,30"), "b.csv"),
    ],
)
def test_a_box_with_no_area_is_dropped_and_its_file_named(files, culprit, tmp_path):
    found = survey(miniature(files, tmp_path))
    assert found.data.samples[0].instances == (CAT,)
    assert [(one.file.name, one.kind) for one in found.problems] == [(culprit, "box with no area dropped")]


@pytest.mark.parametrize(
    ("stated", "box"), [(size(40, 80), (20, 10, 30, 30)), (size(80, 40), (10, 20, 30, 30))]
)
def test_boxes_on_a_rotated_photograph_cover_the_object_as_displayed(stated, box, tmp_path):
    shown, exif = Image.new("L", (40, 80)), Image.Exif()
    shown.paste(255, box)
    exif[0x0112] = 6
    shown.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, quality=100)
    [sample] = read(miniature({"a.xml": voc(head=stated).replace("60", "30")}, tmp_path)).samples
    bright = load_image(sample.path).point(lambda level: 255 * (level > 128))
    assert sample.size == (40, 80) and sample.instances[0].box == bright.getbbox() == box


def test_fifty_megapixels_are_read_and_decoded_small(tmp_path):
    (tmp_path / "big").mkdir()
    Image.new("L", (8688, 5792), 90).save(tmp_path / "big/a.jpg")
    [sample] = read(tags=tmp_path).samples
    small = load_image(sample.path, at_least=(600, 400))
    assert (sample.size, small.size, small.getpixel((5, 5))) == ((8688, 5792), (1086, 724), (90, 90, 90))


def test_odd_images_are_all_kept(tmp_path):
    miniature({"odd/tiny.png": (1, 1), "odd/panorama.JPEG": (12_000, 40), "odd/web.webp": SIZE}, tmp_path)
    for mode, kind in [("CMYK", "JPEG"), ("L", "JPEG"), ("I;16", "PNG"), ("P", "GIF"), ("RGBA", "PNG")]:
        Image.new(mode, SIZE).save(tmp_path / "odd" / f"{mode}.jpg", kind)
    found = survey(tags=tmp_path)
    assert len(found.data) == 8 and found.problems == []
    assert all(np.shape(load_image(one.path)) == (*one.size[::-1], 3) for one in found.data.samples)


NAMES = ["sea lion", "crème brûlée", "猫", "жук", "none", "NA", "007", "car_(sedan)", "zzyzxq", "=1+1", "a&b"]


@pytest.mark.parametrize("form", ["folders", "tags", "csv", "coco", "yolo", "voc"])
def test_names_of_any_kind_survive(form, tmp_path):
    for i, name in enumerate(NAMES):
        files = {
            "folders": {f"{name}/a.jpg": SIZE},
            "tags": beside("t.csv", f"image,label\na.jpg,{name}"),
            "csv": beside("b.csv", f"{HEADER}a.jpg,{name},20,10,60,30"),
            "coco": beside("c.json", coco(name=name)),
            "yolo": yolo(settings=f"train: train/images\nnames:\n- {name}"),
            "voc": beside("a.xml", voc().replace("cat", name.replace("&", "&amp;"))),
        }[form]
        root = miniature(files, tmp_path / str(i))
        given = {"folders": {"tags": root}, "tags": {"tags": root / "t.csv"}}.get(form, {"boxes": root})
        assert read(**given).categories == (name,)


def test_spellings_of_one_category_are_merged(tmp_path):
    rows = f"{HEADER}a.jpg,Dog,20,10,60,30\na.jpg,café,1,1,9,9"
    folders = dict.fromkeys(["t/dog/1.jpg", f"t/{unicodedata.normalize('NFD', 'café')}/1.jpg"], SIZE)
    miniature(beside("b.csv", rows) | folders, tmp_path)
    data = read(tmp_path / "b.csv", tmp_path / "t")
    assert set(data.categories) == set(data.strong) == {"dog", "café"} and len(data) == 3


def test_boxes_override_a_tag_on_the_same_image(tmp_path):
    miniature(beside("a.xml", voc()) | {"t.csv": "image,label\na.jpg,cat\na.jpg,dog"}, tmp_path)
    [sample] = read(tmp_path, tmp_path / "t.csv").samples
    assert (sample.instances, sample.tags) == ((CAT,), {"dog"})


def test_a_declared_category_without_boxes_is_not_called_absent(tmp_path):
    miniature(beside("c.json", coco(also=[{"id": 2, "name": "dog"}])) | {"t/dog/1.jpg": SIZE}, tmp_path)
    data = read(tmp_path / "c.json", tmp_path / "t")
    assert data.status[0, data.index["dog"]] == Status.UNKNOWN


def test_bad_images_are_named_and_cost_only_themselves(tmp_path, caplog, monkeypatch):
    miniature({f"cat/{i}.jpg": SIZE for i in range(70)}, tmp_path)
    whole = (tmp_path / "cat/0.jpg").read_bytes()
    bad = {
        "cut.jpg": whole[:-20],
        "empty.jpg": b"",
        "page.png": b"<html>",
        "huge.ppm": b"P6 40000 40000 255 ",
    }
    miniature(bad, tmp_path / "cat")
    (tmp_path / "cat/link.jpg").symlink_to("nowhere")
    before = {path: path.lstat().st_mtime_ns for path in tmp_path.rglob("*")}
    monkeypatch.setattr(log, "propagate", True)
    with caplog.at_level(logging.INFO, "simkt"):
        assert len(read(tags=tmp_path)) == 70
    assert all(name in caplog.text for name in [*bad, "link.jpg", "150 megapixels"])
    assert {path: path.lstat().st_mtime_ns for path in tmp_path.rglob("*")} == before


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            beside("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>{voc("&e12;")}'),
            "a.xml: XML with entity",
        ),
        (beside("c.json", "[" * 100_000), "c.json: not valid JSON"),
        (beside("data.yaml", "names: [cat"), "data.yaml: not valid YAML"),
        (beside("b.csv", HEADER), "b.csv: no rows"),
        (beside("b.csv", f"{HEADER}a.jpg,,,,,"), "no image has a box or a tag"),
        ({"b.csv": f"{HEADER}a.jpg,cat,1,1,5,5"}, "image not found"),
        ({"a.jpg": SIZE}, "no boxes here"),
        ({"data.yaml": "train: images\nnames: [cat]", "images/a.jpg": SIZE}, "no label files"),
    ],
)
def test_a_source_that_cannot_be_used_gets_one_line(files, message, tmp_path):
    with pytest.raises(SimktError, match=message) as caught:
        read(miniature(files, tmp_path))
    assert str(tmp_path) in str(caught.value) and "\n" not in str(caught.value)


def test_a_split_that_no_source_has_is_mentioned(tmp_path):
    assert "has no splits" in survey(miniature(beside("a.xml", voc()), tmp_path), split="val").notes[0]
