"""The command line, as a user runs it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO

import simkt
from simkt.data.scenes import SIZE, WEAK


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help", 0),
        ("fit --help", 0),
        ("cache", 0),
        ("fit --method magic --out model", 2),
        ("fit --boxes nowhere --out model", 1),
        ("detect nothing.safetensors . --out found.csv", 1),
    ],
)
def test_help_and_mistakes_import_no_torch(line, status, tmp_path):
    program = shutil.which("simkt", path=Path(sys.executable).parent)
    assert program, "simkt is not installed in this environment; run `make test`"
    command = [sys.executable, "-X", "importtime", program, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert done.returncode == status and "click" in imported and not imported & {"torch", "pandas"}


def test_inspect_tells_strong_from_weak(cli, drawn):
    rows = map(str.split, cli("inspect", "--boxes", drawn, "--weak", "dog,pear").stdout.splitlines())
    assert sorted(row[0] for row in rows if row[1:2] == ["weak"]) == ["dog", "pear"]


def test_fit_gives_the_model_that_python_gives(cli, drawn, model, briefly):
    said = cli("fit", "--boxes", drawn, "--weak", ",".join(WEAK), *briefly, "--out", "new/m")
    assert "8 strong and 4 weak" in said.stdout and Path("new/m").read_bytes() == model.read_bytes()


def test_detect_writes_csv_json_and_pictures(cli, model, photos):
    cli("detect", model, *photos, "--out", "found.csv", "--min-score", 0)
    table, expected = pd.read_csv("found.csv"), simkt.load(model).detect(photos, min_score=0).to_pandas()
    assert list(table) == ["image", "label", "score", "x1", "y1", "x2", "y2"] and len(table)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=0.01)

    least = table.score.nlargest(3).iloc[-1] - 1e-6
    cli("detect", model, *photos, "--out", "found.json", "--min-score", least, "--draw", "pictures")
    assert (len(COCO("found.json").imgs), len(COCO("found.json").anns)) == (3, 3)
    assert [Image.open(path).size for path in Path("pictures").iterdir()] == [SIZE] * 3
    assert cli("detect", model, photos[0], "--min-score", 1).stdout == f"{photos[0]}: nothing found\n"


def test_evaluate_scores_val_and_warns_of_training_images(cli, model, drawn):
    said = cli("evaluate", model, "--boxes", drawn, "--coco", "--report", "report.html").stdout
    weak = f"{simkt.load(model).evaluate(drawn).mean('weak'):.1f}"
    assert f"8 images): weak {weak}" in said and "COCO, weak: AP" in said and "in training" not in said
    assert f"weak mAP <b>{weak}</b>" in Path("report.html").read_text()
    assert (
        "36 of the 44 test images were used in training"
        in cli("evaluate", model, "--boxes", drawn, "--split", "train,val").stdout
    )


def test_tags_alone_give_accuracy_and_pictures_but_no_map(cli, model, tag_folders):
    said = cli("evaluate", model, "--tags", tag_folders, "--report", "report.html").stdout
    page = Path("report.html").read_text()
    assert "image accuracy" in said and "No mAP" in said and "BOXES NOT CHECKED" in said
    assert "Most certain" in page and "data:image/jpeg" in page and "mAP <b>" not in page


def test_add_needs_one_folder_and_no_cache(cli, model, tag_folders, monkeypatch, tmp_path):
    monkeypatch.setenv("SIMKT_CACHE", str(tmp_path / "empty"))
    shutil.copytree(tag_folders / "teapot", "new/kettle")
    cli("add", model, "--tags", "new", "--out", "grown")
    assert simkt.load("grown").categories == (*simkt.load(model).categories, "kettle")


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_label_guesses_every_tag_and_nothing_else(cli, model, tag_folders, format):
    cli("label", model, "--tags", tag_folders, "--format", format, "--out", "draft")
    Path("draft").rename("moved")
    tagged = {sample.path.name: sample.tags for sample in simkt.read(tags=tag_folders).samples}
    samples = simkt.read("moved").samples
    assert {sample.path.name: {one.name for one in sample.guesses} for sample in samples} == tagged
    assert not any(sample.instances for sample in samples)
    review = pd.read_csv("moved/review.csv")
    assert sorted(review.original) == sorted(tagged)
    assert all(Path("moved", image).is_file() for image in review.image)


def test_label_correct_and_fit_again(cli, model, drawn, briefly):
    cli("label", model, "--boxes", drawn, "--weak", ",".join(WEAK), "--out", "draft")
    file = Path("draft/annotations/instances_train.json")
    draft, truth = json.loads(file.read_text()), simkt.read(drawn)
    kept = [set(one.instances) for one in simkt.read("draft").withhold(WEAK).samples]
    assert kept == [set(one.instances) for one in truth.withhold(WEAK).samples]

    next(box for box in draft["annotations"] if box["score"] < 1)["bbox"] = [10, 20, 30, 40]
    file.write_text(json.dumps(draft))
    assert [10, 20, 40, 60] in [box for one in simkt.read("draft").samples for box in one.boxes.tolist()]
    cli("accept", "draft", "--all")
    assert "12 strong and 0 weak" in cli("fit", "--boxes", "draft", *briefly, "--out", "second").stdout
    assert simkt.load("second").evaluate(drawn, split="train").overlap == 36


def test_demo_leaves_a_table_pictures_and_a_model(cli, briefly):
    said = cli("demo", "--size", 36, *briefly).stdout
    table = pd.read_csv("simkt-demo/results.csv", index_col=0)
    printed = float(said.partition("images): weak ")[2].partition(",")[0])
    assert "synthetic" in said and printed == pytest.approx(table.AP[table.kind == "weak"].mean(), abs=0.11)
    assert sorted(simkt.load("simkt-demo/model.safetensors").weak) == list(WEAK)
    assert (
        Image.open("simkt-demo/weak.jpg").width > 600
        and "synthetic" in Path("simkt-demo/report.html").read_text()
    )


def test_fetch_lists_what_it_can_bring(cli):
    assert {"voc07", "wordnet", "word2vec"} <= {line.split()[0] for line in cli("fetch").stdout.splitlines()}
