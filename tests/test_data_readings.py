"""Inputs that could be misread in silence: each gives the right value, or stops and names the readings."""

import base64
import json
import unicodedata

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from PIL import Image

from simkt.core.messages import SimktError, log
from simkt.data.dataset import Status
from simkt.data.images import find_images, load_image
from simkt.data.sources import survey
from simkt.use.cli import main
from tests.fixtures.files import miniature

SIZE, BOX, BBOX, ROW = (80, 40), (20, 10, 60, 30), [20, 10, 40, 20], "0 0.5 0.5 0.5 0.5"
HEADER = "image,label,x1,y1,x2,y2\n"
XML = (
    "<annotation><filename>1.jpg</filename><object><name>cat</name><bndbox><xmin>21</xmin><ymin>11</ymin>"
    "<xmax>60</xmax><ymax>30</ymax></bndbox></object></annotation>"
)
REGION = {"x": 25, "y": 25, "width": 50, "height": 50, "rectanglelabels": ["cat"]}
STATED = {"original_width": 80, "original_height": 40}
NAMES = {"classes.txt": "cat"}


def pictures(*names):
    return dict.fromkeys(names, SIZE)


def rows(*names):
    return HEADER + "".join(f"{name},cat,20,10,60,30\n" for name in names)


def coco(*names, label="cat", each=None, **fields):
    return {
        "images": [{"id": i, "file_name": name} | (each or {}) for i, name in enumerate(names)],
        "categories": [{"id": 1, "name": label}, {"id": 2, "name": "dog"}],
        "annotations": [{"image_id": i, "category_id": 1, "bbox": BBOX} | fields for i in range(len(names))],
    }


def yolo(*stems):
    """Images with one cat each, and their label files."""
    return pictures(*(f"{stem}.jpg" for stem in stems)) | {
        f"{stem.replace('images', 'labels')}.txt": ROW for stem in stems
    }


def task(image="a.jpg", value=REGION, kind="annotations", **more):
    return {"data": {"image": image}, kind: [{"result": [STATED | {"value": value}]} | more]}


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="80" height="40">{shape}</image></annotations>'


def labelme(kind, points):
    return {"imagePath": "old.jpg", "shapes": [{"label": "cat", "shape_type": kind, "points": points}]}


def quoted(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Lays files out in the folder `d`, and reads them: as boxes, unless the options say otherwise."""
    monkeypatch.chdir(tmp_path)

    def look(files, **options):
        miniature(files, tmp_path / "d")
        return survey(**({} if "tags" in options else {"boxes": "d"}) | options)

    return look


def place(path):
    return path.absolute().as_posix().rpartition("/d/")[2]


def boxes(found):
    return {place(one.path): [(box.name, box.box) for box in one.instances] for one in found.data.samples}


def tags(found):
    return {place(one.path): sorted(one.tags) for one in found.data.samples}


def states(found, name):
    column = found.data.status[:, found.data.index[name]]
    return {place(one.path): Status(value).name.lower() for one, value in zip(found.data.samples, column)}


def named(found):
    return {place(problem.file) for problem in found.problems}


def cats(*names):
    return {name: [("cat", BOX)] for name in names}


# ---- The wrong image

ONE_IS_MISSING = {
    "another split": {"train.json": coco("a.jpg", "1.jpg")}
    | pictures("images/train/a.jpg", "images/val/1.jpg"),
    "another split's plain name": {"train.csv": rows("a", "1")}
    | pictures("train_images/a.jpg", "test_images/1.jpg"),
    "another site": {"b.csv": rows("siteA/a.jpg", "siteA/1.jpg")} | pictures("siteA/a.jpg", "siteB/1.jpg"),
    "a site that is gone": {"b.csv": rows("siteB/a.jpg", "siteA/1.jpg")}
    | pictures("siteB/a.jpg", "siteB/1.jpg"),
    "full paths": {"b.csv": rows("/x/B/cam/a.jpg", "/x/A/cam/1.jpg")}
    | pictures("B/cam/a.jpg", "B/cam/1.jpg"),
    "a folder column": {"b.csv": f"folder,{HEADER}B,a.jpg,cat,20,10,60,30\nA,1.jpg,cat,20,10,60,30"}
    | pictures("B/a.jpg", "B/1.jpg"),
    "a mask": {"c.json": coco("a.jpg", "1.jpg")} | pictures("images/a.jpg", "masks/1.png"),
    "a date": {"b.csv": rows("a.jpg", "20240501-1.jpg")} | pictures("a.jpg", "1.jpg"),
    "voc by name": {"A/a.xml": XML, "A/1.xml": XML} | pictures("A/a.jpg", "B/1.jpg"),
    "voc by filename": {"train/a.xml": XML, "train/7.xml": XML, "val/1.xml": XML}
    | pictures("train/a.jpg", "val/1.jpg"),
    "a yolo list": {"data.yaml": "train: t.txt\nnames: [cat]", "t.txt": "./A/a.jpg\n./C/1.jpg"}
    | yolo("A/a", "B/1"),
    "a split column": {"b.csv": f"split,{HEADER}train,a.jpg,cat,20,10,60,30\ntrain,1.jpg,cat,20,10,60,30"}
    | pictures("train/a.jpg", "val/1.jpg"),
}


@pytest.mark.parametrize("case", ONE_IS_MISSING)
def test_a_namesake_never_stands_in_for_a_missing_image(case, look):
    found = look(ONE_IS_MISSING[case])
    assert [(one.path.name, one.instances[0].box) for one in found.data.samples] == [("a.jpg", BOX)]
    assert any("not found" in problem.kind for problem in found.problems)


@pytest.mark.parametrize(
    ("stated", "real"),
    [
        ("mar%C3%A9e%201.jpg", "marée 1.jpg"),
        ("marée.jpg", unicodedata.normalize("NFD", "marée.jpg")),
        ("site A/a b.jpg", "site%20A/a%20b.jpg"),
        ("https://example.org/x/a.jpg?w=1", "a.jpg"),
        ("/data/upload/3/0c1fa9d2-a.jpg", "shore/a.jpg"),
        ("/data/local-files/?d=shore%2Fa.jpg", "shore/a.jpg"),
        ("C:\\Users\\kim\\shore\\a.jpg", "copy/shore/a.jpg"),
        ("a.HEIC", "a.jpg"),
    ],
)
def test_spellings_of_one_file_match(stated, real, look):
    assert boxes(look({"c.json": coco(stated), real: SIZE})) == cats(real)


def test_yolo_labels_match_across_encodings_and_prefixes(look):
    labels = {"labels/mar%C3%A9e.txt": ROW, "labels/0c1fa9d2-b.TXT": ROW}
    found = look(NAMES | labels | pictures("images/marée.jpg", "images/b.jpg"))
    assert boxes(found) == cats("images/marée.jpg", "images/b.jpg") and not found.problems


def test_a_bare_name_is_not_taken_from_a_folder_that_reuses_names(look):
    found = look({"b.csv": rows("1.jpg", "2.jpg")} | pictures("1.jpg", "old/1.jpg", "old/2.jpg"))
    assert boxes(found) == cats("1.jpg")


def test_slips_of_typing_are_mended_or_named(look):
    text = "image,label,split\na,cat.,train.\nb,ｃａｔ,Train\nc,cat,ｔｒａｉｎ\nd,cat,trian"
    found = look({"t.csv": text} | pictures("a.jpg", "b.jpg", "c.jpg", "d.jpg"), tags="d")
    assert tags(found) == {f"{stem}.jpg": ["cat"] for stem in "abc"} and found.problems[0].detail == "trian"
    with pytest.raises(SimktError, match="line 4: 'l' under 'cat' is not yes or no"):
        look({"t.csv": "image,cat,dog\na,1,0\nb,0,1\nc,l,0"}, tags="d")


def test_files_named_like_a_licence_may_be_annotations(look):
    assert boxes(look(NAMES | yolo("license_1"))) == cats("license_1.jpg")
    assert len(look({"licenses.json": coco("b.jpg"), "b.jpg": SIZE}).data) == 2


def test_a_folder_column_keeps_two_sites_apart(look):
    files = {"t.csv": "path,filename,label\nA/1.jpg,1.jpg,cat\nB/1.jpg,1.jpg,dog"} | pictures(
        "A/1.jpg", "B/1.jpg"
    )
    assert tags(look(files, tags="d/t.csv")) == {"A/1.jpg": ["cat"], "B/1.jpg": ["dog"]}


# ---- Test images in training

SPLIT_BOXES = {
    "yolo, images/split": NAMES | yolo("images/train/a", "images/val/b"),
    "yolo, split/images": NAMES | yolo("train/images/a", "valid/images/b"),
    "yolo, names among the labels": {"labels/classes.txt": "cat"} | yolo("images/train/a", "images/test/b"),
    "yolo, names in each split": {f"{split}/_darknet.labels": "cat" for split in ("train", "valid")}
    | yolo("train/a", "valid/b"),
    "yolo, lists": {"obj.names": "cat", "train.txt": "data/obj/a.jpg\n", "test.txt": "data/obj/b.jpg\n"}
    | yolo("obj/a", "obj/b"),
    "yolo, a yaml of names": {"data.yaml": "names: [cat]"} | yolo("images/train/a", "images/val/b"),
    "voc, a test folder only": {"a.xml": XML, "test/b.xml": XML} | pictures("a.jpg", "test/b.jpg"),
    "voc, and all of it as coco": {"Annotations/a.xml": XML, "Annotations/b.xml": XML}
    | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b", "all.json": coco("a.jpg", "b.jpg")}
    | pictures("JPEGImages/a.jpg", "JPEGImages/b.jpg"),
    "one file for both": {"b.csv": rows("train/a.jpg", "val/b.jpg")} | pictures("train/a.jpg", "val/b.jpg"),
    "the whole beside the splits": {"train.csv": rows("a"), "val.csv": rows("b"), "all.csv": rows("a", "b")}
    | pictures("a.jpg", "b.jpg"),
    "a format for each": {"train.json": coco("a.jpg"), "val.csv": rows("b")} | pictures("a.jpg", "b.jpg"),
    "coco, and all of it as voc": {
        "train.json": coco("a.jpg"),
        "val.json": coco("b.jpg"),
        "a.xml": XML,
        "b.xml": XML,
    }
    | pictures("a.jpg", "b.jpg"),
    "is_valid": {"b.csv": f"is_valid,{HEADER}False,a,cat,20,10,60,30\nTrue,b,cat,20,10,60,30"}
    | pictures("train/a.jpg", "train/b.jpg"),
    "labelme": {f"{stem}.json": labelme("rectangle", [[20, 10], [60, 30]]) for stem in ("train/a", "val/b")}
    | pictures("train/a.jpg", "val/b.jpg"),
}
SPLIT_TAGS = {
    "inside categories": pictures("cat/train/a.jpg", "cat/test/b.jpg"),
    "a stray folder": pictures("train/cat/a.jpg", "val/cat/b.jpg", "old/c.jpg"),
    "a wrapper": pictures("v2/train/cat/a.jpg", "v2/val/cat/b.jpg"),
    "longer names": pictures("seg_train/seg_train/cat/a.jpg", "Test Set/cat/b.jpg"),
    "dev": pictures("train/cat/a.jpg", "dev/cat/b.jpg"),
    "no train folder": pictures("cat/a.jpg", "test/cat/b.jpg"),
}


@pytest.mark.parametrize("case", SPLIT_BOXES | SPLIT_TAGS)
def test_held_out_images_stay_out_of_training(case, look):
    files, options = (SPLIT_BOXES[case], {}) if case in SPLIT_BOXES else (SPLIT_TAGS[case], {"tags": "d"})
    for split, name in (("train", "a.jpg"), ("val", "b.jpg")):
        data = look(files, default_split=split, **options).data
        assert [(one.path.name, one.present) for one in data.samples] == [(name, {"cat"})]


def test_a_train_folder_that_may_be_a_split_or_the_vehicle_is_asked_about(look):
    with pytest.raises(SimktError, match="may be a split"):
        look(pictures("train/cat/a.jpg", "extra/cat/b.jpg"), tags="d")
    assert look({}, tags="d", split="train").data.categories == ("cat",)
    assert look({}, tags="d", split="all").data.categories == ("extra", "train")


def test_things_named_like_splits_are_categories(look):
    found = look(pictures("train/a.jpg", "train_station/b.jpg", "test tube/c.jpg"), tags="d")
    assert set(found.data.categories) == {"train", "train_station", "test tube"}


@pytest.mark.parametrize(
    "entries", ["[images/train, extra/images]", "[A/train, images/train]", "[images/train, B]"]
)
def test_a_dead_folder_in_a_list_is_not_replaced(entries, look):
    with pytest.raises(SimktError, match="the train images are not at"):
        look({"data.yaml": f"train: {entries}\nnames: [cat]"} | yolo("images/train/a", "train/images/b"))


# ---- Files passed over


@pytest.mark.parametrize(
    "second",
    [
        {"more.json": coco("b.jpg")},
        {"more.csv": rows("b.jpg")},
        {"b.xml": XML},
        {"x/y.json": coco("../b.jpg")},
    ],
)
def test_a_second_annotation_file_is_read(second, look):
    found = look({"train.json": coco("a.jpg")} | second | pictures("a.jpg", "b.jpg"))
    assert boxes(found) == cats("a.jpg", "b.jpg") and not found.problems


def test_each_file_is_complete_for_its_own_categories_only(look):
    found = look(
        {"cats.csv": rows("a.jpg"), "owls.json": coco("b.jpg", label="owl")} | pictures("a.jpg", "b.jpg")
    )
    assert states(found, "cat") == {"a.jpg": "boxes", "b.jpg": "unknown"}
    found = look({"foxes.json": coco("c.jpg", label="fox"), "c.jpg": SIZE})
    assert states(found, "fox") == {"a.jpg": "unknown", "b.jpg": "unknown", "c.jpg": "boxes"}


def test_every_unused_file_is_named(look):
    spare = {
        "clip.MP4": b"",
        "b.dng": b"",
        "more.zip": b"",
        "via.json": {"shape_attributes": {}},
        "t.csv": "id,tag\na,x",
    }
    found = look({"c.json": coco("a.jpg"), "README.md": ""} | pictures("a.jpg", "forgotten.jpg") | spare)
    assert named(found) == {*spare, "forgotten.jpg"} and "README.md" in found.counts[0]
    assert "VGG Image Annotator" in " ".join(map(str, found.problems))


def test_files_beside_a_devkit_are_named_and_its_other_split_is_not(look):
    lists = {"voc/ImageSets/Main/train.txt": "a", "voc/ImageSets/Main/val.txt": "b"}
    files = dict.fromkeys(["voc/Annotations/a.xml", "voc/Annotations/b.xml", "extra/c.xml"], XML)
    found = look(lists | files | pictures("voc/JPEGImages/a.jpg", "voc/JPEGImages/b.jpg", "extra/c.jpg"))
    assert (
        named(found) == {"extra/c.xml", "extra/c.jpg"} and "2 files are outside the split" in found.counts[0]
    )


def test_unused_files_among_tags_are_named(look, tmp_path):
    Image.new("RGB", SIZE).save(tmp_path / "x.jpg")
    jpeg = (tmp_path / "x.jpg").read_bytes()
    spare = {"cat/clip.mov": b"", "cat/raw.CR2": b"", "cat/download": jpeg}
    found = look({"cat/a.jpe": jpeg, "dog/b.jpg": SIZE} | spare, tags="d")
    assert tags(found) == {"cat/a.jpe": ["cat"], "dog/b.jpg": ["dog"]} and named(found) == set(spare)


def test_detection_names_the_videos_that_it_passes(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    miniature({"a.jpg": SIZE, "b.dng": b""}, tmp_path)
    with caplog.at_level("INFO", "simkt"):
        assert [path.name for path in find_images(tmp_path)] == ["a.jpg"]
    assert "b.dng: camera RAW" in caplog.text


TAGS_INSIDE = {
    "a sheet beside the images": {"labels.csv": "image,label\na.jpg,cat"} | pictures("a.jpg"),
    "a sheet above them": {"labels.csv": "image,label\na.jpg,cat"} | pictures("May/a.jpg", "June/z.jpg"),
    "kaggle": {"train.csv": "id,label\na,cat", "sample_submission.csv": "id,label\nz,dog"}
    | pictures("train_images/a.jpg", "test_images/z.jpg"),
    "voc": {"a.xml": XML} | pictures("a.jpg"),
    "yolo": NAMES | yolo("images/a"),
    "coco, further down": {"export/train/c.json": coco("a.jpg")} | pictures("export/train/a.jpg"),
    "json lines": {"train/metadata.jsonl": '{"file_name": "a.jpg", "labels": ["cat"]}'}
    | pictures("train/a.jpg"),
    "a plain wrapper": pictures("images/cat/a.jpg"),
}


@pytest.mark.parametrize("case", TAGS_INSIDE)
def test_a_folder_with_its_own_annotations_is_no_category(case, look):
    data = look(TAGS_INSIDE[case], tags="d").data
    assert [(one.path.name, one.tags, one.instances) for one in data.samples] == [("a.jpg", {"cat"}, ())]


@pytest.mark.parametrize("options", [{}, {"boxes": "d/b.csv"}, {"boxes": "d"}])
def test_boxes_among_category_folders_leave_the_folders_their_tags(options, look):
    found = look(
        {"b.csv": rows("cat/a.jpg")} | pictures("cat/a.jpg", "cat/b.jpg", "owl/c.jpg"), tags="d", **options
    )
    present = {place(one.path): one.present for one in found.data.samples}
    assert (
        present == {"cat/a.jpg": {"cat"}, "cat/b.jpg": {"cat"}, "owl/c.jpg": {"owl"}} and not found.problems
    )


def test_background_inside_the_tags_is_no_category_and_without_it_earns_a_hint(look):
    files = pictures("cat/a.jpg", "Empty/b.jpg")
    found = look(files, tags="d", background="d/Empty")
    assert found.data.categories == ("cat",) and states(found, "cat")["Empty/b.jpg"] == "absent"
    assert not found.notes and "--background" in look(files, tags="d").notes[0]


# ---- Tag cells

TWO_TAGS = {
    "pandas": "image,label\na,\"['cat', 'sea lion']\"\nb,['cat']",
    "numpy": "image,labels\na,['cat' 'sea lion']\nb,['cat']",
    "json": f"image,tags\na,{quoted(['cat', 'sea lion'])}\nb,{quoted(['cat'])}",
    "a set": "image,tags\na,\"{'cat', 'sea lion'}\"\nb,\"('cat',)\"",
    "bare brackets": 'image,tags\na,"[cat, sea lion]"\nb,[cat]',
    "semicolons": "image,label\na,cat; sea lion\nb,cat",
    "bars": "image,species\na,cat|sea lion\nb,cat",
    "lines": 'image,label\na,"cat\nsea lion"\nb,cat',
    "numbered columns": "image,label_1,label_2,label_3\na,cat,sea lion,\nb,,cat,",
    "pandas' repeats": "image,tag,tag.1\na,cat,sea lion\nb,cat,",
    "secondary": "image,primary_label,secondary_labels\na,cat,['sea lion']\nb,cat,[]",
    "ticks": "File name,cat,sea lion,notes\na,x,x,dark\nb,x,,",
    "booleans, with an index": ",image,cat,sea lion\n0,a,True,True\n1,b,True,False",
    "names beside numbers": "id,label,class_name\na,0,cat\na,1,sea lion\nb,0,cat",
    "counts": "photo,species,count\na,cat,2\na,sea lion,1\nb,cat,1\nb,sea lion,0",
    "label studio": f"annotation_id,annotator,animals,id,image\n"
    f"1,1,{quoted({'choices': ['cat', 'sea lion']})},1,a\n2,1,cat,2,b",
}


@pytest.mark.parametrize("case", TWO_TAGS)
def test_every_way_to_write_two_tags_gives_both(case, look):
    found = look({"t.csv": TWO_TAGS[case]} | pictures("a.jpg", "b.jpg"), tags="d/t.csv")
    assert tags(found) == {"a.jpg": ["cat", "sea lion"], "b.jpg": ["cat"]}


@pytest.mark.parametrize(
    ("text", "message", "columns", "first"),
    [
        ('image,label\na,"cat, dog"\nb,cat', "one name or several", "labels=label", ["cat", "dog"]),
        ('image,label\na,"nut, hex"\nb,nut', "one name or several", "label=label", ["nut, hex"]),
        ("image,tags\na,cat dog\nb,cat", "one name or several", "words=tags", ["cat", "dog"]),
        (
            "image,class,species\na,bird,gull\nb,bird,tern",
            "'class' or in 'species'",
            "label=species",
            ["gull"],
        ),
        ("image,cat,dog\na,1,0\nb,0,3", "flags=cat,dog", "flags=cat,dog", ["cat"]),
        ("Nr;Foto;Art\n1;a;Möwe", "--columns image=", {"image": "Foto", "label": ["Art"]}, ["Möwe"]),
    ],
)
def test_two_readings_stop_until_the_columns_are_named(text, message, columns, first, look):
    with pytest.raises(SimktError, match=rf"t\.csv: .*{message}"):
        look({"t.csv": text} | pictures("a.jpg", "b.jpg"), tags="d")
    assert tags(look({}, tags="d", columns=columns))["a.jpg"] == first


def test_the_command_line_names_columns(look):
    look({"b.csv": "Foto,Art,l,o,r,u\na.jpg,cat,20,10,60,30", "a.jpg": SIZE, "c.json": coco("a.jpg")})
    line = "inspect --boxes d/b.csv --columns image=Foto,label=Art --columns x1=l,y1=o,x2=r,y2=u"
    assert "1 strong and 0 weak categories, no problems" in CliRunner().invoke(main, line).output
    assert "names 'Bild', which no sheet has" in CliRunner().invoke(main, f"{line},split=Bild").output


@pytest.mark.parametrize(
    "text",
    [
        "ImageID,LabelName,Confidence\na,cat,1\nb,cat,0\nc,cat,0.7\nc,dog,1",
        "image,cat,dog\na,1.0,\nb,0.0,\nc,-1.0,1",
    ],
)
def test_a_sheet_can_say_absent_and_unknown(text, look):
    found = look({"t.csv": text} | pictures("a.jpg", "b.jpg", "c.jpg"), tags="d", complete_tags=True)
    assert states(found, "cat") == {"a.jpg": "present", "b.jpg": "absent", "c.jpg": "unknown"}


def test_lvis_has_all_four_states(look):
    document = coco("a.jpg", "b.jpg", "c.jpg", "d.jpg", each={"neg_category_ids": []})
    document["images"][1]["not_exhaustive_category_ids"] = document["images"][2]["neg_category_ids"] = [1]
    for image in document["images"]:
        image["coco_url"] = f"http://example.org/train2017/{image.pop('file_name')}"
    del document["annotations"][2:]
    found = look({"lvis_val.json": document} | pictures(*(f"train2017/{stem}.jpg" for stem in "abcd")))
    assert list(states(found, "cat").values()) == ["boxes", "present", "absent", "unknown"]


def test_camera_trap_frames_are_boxed_tagged_empty_or_unseen(look):
    document = coco("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    document["categories"].append({"id": 0, "name": "empty"})
    document["annotations"][1:] = [{"image_id": 1, "category_id": 1}, {"image_id": 2, "category_id": 0}]
    found = look({"traps.json": document} | pictures("a.jpg", "b.jpg", "c.jpg", "d.jpg"))
    assert found.data.categories == ("cat",)
    assert list(states(found, "cat").values()) == ["boxes", "present", "absent", "unknown"]


# ---- Coordinates and formats

OBJECTS = {"bbox": [BBOX], "category": ["cat"]}
ONE_CAT = {
    "coco: fractions": {"c.json": coco("a.jpg", bbox=[0.25, 0.25, 0.5, 0.5])},
    "coco: negative extent": {"c.json": coco("a.jpg", bbox=[60, 10, -40, 20])},
    "coco: only a polygon": {"c.json": coco("a.jpg", bbox=[], segmentation=[[20, 10, 60, 10, 40, 30]])},
    "coco: a score of 1": {"c.json": coco("a.jpg", score=1.0)},
    "coco: utf-16": {"c.json": json.dumps(coco("a.jpg")).encode("utf-16")},
    "voc: fractions": {
        "a.xml": XML.replace("21", ".25").replace("11", ".25").replace("60", ".75").replace("30", ".75")
    },
    "voc: corners swapped": {
        "a.xml": XML.replace("xmin", "t").replace("xmax", "xmin").replace("<t>21</t>", "<xmax>21</xmax>")
    },
    "voc: shift_jis": {
        "a.xml": f'<?xml version="1.0" encoding="Shift_JIS"?><!--猫-->{XML}'.encode("shift_jis")
    },
    "yolo: a track": NAMES | {"a.txt": f"{ROW} 12"},
    "yolo: keypoints": NAMES | {"a.txt": f"{ROW} 0.3 0.3 2 0.9 0.9 1"},
    "yolo: a triangle on the edge": NAMES | {"a.txt": "0 0.25 0.25 0.75 0.25 0.5 0.75"},
    "csv: centres": {"b.csv": "image,label,x_center,y_center,width,height\na.jpg,cat,40,20,40,20"},
    "csv: units": {"b.csv": "Photo,Species,X min (px),Y min (px),X max (px),Y max (px)\na,cat,20,10,60,30"},
    "csv: from 0": {"b.csv": "image,width,height,label,x0,y0,x1,y1\na.jpg,80,40,cat,20,10,60,30"},
    "csv: one cell": {"b.csv": "image,label,xyxy\na.jpg,cat,[20 10 60 30]"},
    "csv: corners swapped": {"b.csv": f"{HEADER}a.jpg,cat,60,30,20,10"},
    "cvat: turned": {"x.xml": cvat('<box label="cat" xtl="30" ytl="0" xbr="50" ybr="40" rotation="90"/>')},
    "cvat: ellipse": {"x.xml": cvat('<ellipse label="cat" cx="40" cy="20" rx="20" ry="10"/>')},
    "cvat: mask": {
        "x.xml": cvat('<mask label="cat" rle="0, 800" left="20" top="10" width="40" height="20"/>')
    },
    "labelme: polygon": {"a.json": labelme("polygon", [[20, 30], [40, 10], [60, 30]])},
    "label studio: json": {"e.json": [task("/data/upload/1/0c1fa9d2-a.jpg")]},
    "label studio: turned": {
        "e.json": [task(value=REGION | {"x": 75, "width": 25, "height": 100, "rotation": 90})]
    },
    "label studio: polygon": {
        "e.json": [task(value={"points": [[25, 25], [75, 25], [50, 75]], "polygonlabels": ["cat"]})]
    },
    "label studio: json-min": {"e.json": [{"image": "a.jpg", "label": [REGION | STATED]}]},
    "label studio: csv": {"e.csv": f"id,image,marks\n1,a.jpg,{quoted([REGION | STATED])}"},
    "label studio: coco": {"result.json": coco("../../label-studio/media/upload/1/0c1fa9d2-a.jpg", ignore=0)},
    "hugging face: jsonl": {"metadata.jsonl": json.dumps({"file_name": "a.jpg", "objects": OBJECTS})},
    "hugging face: csv": {"metadata.csv": f'file_name,objects\na.jpg,"{OBJECTS}"'},
}


@pytest.mark.parametrize("case", ONE_CAT)
def test_more_ways_to_write_one_box(case, look):
    assert boxes(look(ONE_CAT[case] | pictures("a.jpg"))) == cats("a.jpg")


@pytest.mark.parametrize(
    "files",
    [
        {"b.csv": rows("a.jpg") + "b.jpg,cat,5,5,5,9"},
        {"b.csv": rows("a.jpg") + "b.jpg,cat,100,5,120,9"},
        {
            "c.json": coco("a.jpg", "b.jpg")
            | {"annotations": [*coco("a")["annotations"], {"image_id": 1, "category_id": 9}]}
        },
        {"data.yaml": "names: [cat]", "a.txt": ROW, "b.txt": "0 0.5 0.5 0 0"},
    ],
)
def test_a_dropped_box_does_not_make_a_negative(files, look):
    assert states(look(files | pictures("a.jpg", "b.jpg")), "cat") == {"a.jpg": "boxes", "b.jpg": "unknown"}


def with_score(document):
    document["annotations"][1]["score"] = 0.8
    return document


GUESSED = {
    "coco": {"c.json": with_score(coco("a.jpg", "b.jpg"))},
    "csv": {"b.csv": "image,label,score,x1,y1,x2,y2\na.jpg,cat,,20,10,60,30\nb.jpg,cat,0.8,20,10,60,30"},
    "yolo": NAMES | {"a.txt": ROW, "b.txt": f"{ROW} 0.8"},
    "yolo with a track": NAMES | {"a.txt": ROW, "b.txt": f"{ROW} 0.8 1"},
    "yolo polygon": NAMES | {"a.txt": ROW, "b.txt": "0 0.25 0.25 0.75 0.25 0.5 0.75 0.8"},
    "label studio": {"e.json": [task(), task("b.jpg", kind="predictions", score=0.8)]},
}


@pytest.mark.parametrize("case", GUESSED)
def test_a_scored_box_is_a_guess(case, look):
    found = look(GUESSED[case] | pictures("a.jpg", "b.jpg"))
    assert states(found, "cat") == {"a.jpg": "boxes", "b.jpg": "unknown"}
    assert [(one.box, one.score) for sample in found.data.samples for one in sample.guesses] == [(BOX, 0.8)]
    assert ["guesses" in problem.kind for problem in found.problems] == [True]
    assert survey(found.data).data.samples == found.data.samples


def test_detections_left_among_drawn_boxes_are_passed_over(look):
    found = look({"b.csv": rows("a.jpg"), "found.json": coco("a.jpg", label="owl", score=0.9), "a.jpg": SIZE})
    assert found.data.categories == ("cat",) and named(found) == {"found.json"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.csv": f"{HEADER}a.jpg,cat,.1,.1,.5,.6\nb.jpg,cat,.1,.1,8,.6"}, "may be fractions.* or pixels"),
        ({"c.json": coco("a.jpg", "b.jpg", bbox=[40, 20, 70, 35])}, "as x1,y1,x2,y2 none does"),
        ({"b.csv": "id,tag,x,y,w,h\n" + "a,cat,.7,.7,.6,.6\n" * 3}, "as cx,cy,width,height none does"),
        ({"b.csv": "id,tag,x1,y1,x2,y2,x3,y3,x4,y4\na,cat,1,1,9,2,9,9,1,9"}, "four corners"),
        ({"v1.csv": rows("a.jpg"), "v2.csv": f"{HEADER}a.jpg,cat,1,1,9,9"}, "v1.csv and .*v2.csv disagree"),
        (
            {"train.csv": rows("a"), "val.csv": rows("b"), "more.csv": rows("c")},
            "more.csv: may belong to any",
        ),
        ({"x.xml": '<annotations><track label="cat"/></annotations>'}, "CVAT for video"),
        ({"x.json": [{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]}, "is Create ML JSON"),
        ({"x.json": {"images": [], "detection_categories": {}}}, "is MegaDetector output"),
        ({"train.parquet": b"PAR1"}, "is Parquet"),
        ({"labels/a.txt": ROW}, "YOLO labels but no names"),
        ({"e.json": [{"data": {}, "annotations": [{"result": []}]}]}, "not a list of tasks"),
    ],
)
def test_what_cannot_be_settled_is_named(files, message, look):
    with pytest.raises(SimktError, match=message):
        look(files | pictures("a.jpg", "b.jpg", "c.jpg"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    path.parent.mkdir(exist_ok=True)
    return book


def test_a_workbook_is_read_with_its_numbers_and_merged_cells(look, tmp_path):
    lines = [["Survey"], [], ["ID", "Species"], [7, "cat"], [None, "dog"], [12, "cat"]]
    book = workbook(tmp_path / "d/t.xlsx", May=lines)
    book["May"].merge_cells("A4:A5")
    book.save(tmp_path / "d/t.xlsx")
    assert tags(look(pictures("7.jpg", "12.jpg"), tags="d")) == {"7.jpg": ["cat", "dog"], "12.jpg": ["cat"]}


def test_worksheets_are_splits_or_must_be_chosen(look, tmp_path):
    header, path = HEADER.strip().split(","), tmp_path / "d/b.xlsx"
    first, second = [header, ["a.jpg", "cat", *BOX]], [header, ["b.jpg", "cat", *BOX]]
    workbook(path, Train=first, Test=second).save(path)
    assert boxes(look(pictures("a.jpg", "b.jpg"))) == cats("a.jpg")
    workbook(path, old=[*first, second[1]], new=second).save(path)
    with pytest.raises(SimktError, match="worksheets old, new"):
        look({})
    assert boxes(look({}, columns="sheet=new")) == cats("b.jpg")


# ---- Pixels

# 64 x 32 pixels, red on the left and blue on the right, stored with a quarter turn clockwise.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "ADRpbG9jAAAAAERAAAIAAQAAAAAB7AABAAAAAAAAACUAAgAAAAACEQABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAA"
    "AAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADmaXBjbwAAAHZodmNDAQNwAAAA"
    "kAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq"
    "5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xh"
    "cAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBpeGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEA"
    "AQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAFFtZGF0AAAAISgBrxmA70mlv//ihh/5rWv+v7IX//LxJ34ken/W"
    "5ENtbwAAAAZFeGlmAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)


def test_a_phone_s_heic_is_read_as_displayed(look):
    [sample] = look({"cat/IMG_1.HEIC": HEIC}, tags="d").data.samples
    pixels = np.asarray(load_image(sample.path), int)
    assert sample.size == (32, 64) and pixels[8, 16].argmax() == 0 and pixels[56, 16].argmax() == 2


SCENE = np.tile(np.arange(256), (16, 1))


@pytest.mark.parametrize(
    "levels",
    [
        np.where(np.arange(SCENE.size).reshape(SCENE.shape) == 0, 65535, SCENE * 16).astype(np.uint16),
        (SCENE * 6 + 29_000).astype(np.uint16),
        (SCENE / 10 - 20).astype(np.float32),
        (SCENE / 20 + 18).astype(np.float32),
        (SCENE * 8 - 1000).astype(np.int32),
    ],
    ids=["hot pixel", "thermal", "below zero", "degrees", "signed"],
)
def test_deep_images_keep_their_greys(levels, look, tmp_path):
    (tmp_path / "d/cat").mkdir(parents=True)
    Image.fromarray(levels).save(tmp_path / "d/cat/a.tif")
    [sample] = look({}, tags="d").data.samples
    assert np.abs(np.asarray(load_image(sample.path))[1:, :, 0] - SCENE[1:]).max() <= 1
