"""Kills, full disks, shared caches, edited images, and names that look like code."""

import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simkt
from simkt.data.scenes import WEAK
from simkt.engine.store import Store


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMKT_CACHE", str(tmp_path / "cache"))
    return Store()


@pytest.fixture
def fit_words(drawn, briefly):
    """The command line that made the `model` fixture, without its `--out`."""
    return ["fit", "--boxes", str(drawn), "--weak", ",".join(WEAK), *briefly]


def start(*words, before=""):
    program = f"{before}\nfrom simkt.use.cli import main; main()"
    return subprocess.Popen([sys.executable, "-c", program, *map(str, words)])


def entries(store):
    return {path: path.stat().st_ino for path in store.folder.glob("*/[!.]*.safetensors")}


@contextmanager
def disk_full_after(size):
    """The system refuses to let any file grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_after_a_kill_two_runs_resume_from_one_cache(model, fit_words, empty_cache, tmp_path):
    earlier = Path(shutil.copy(model, tmp_path / "earlier"))
    with start(*fit_words, "--seed", 1, "--out", earlier) as killed:
        while len(entries(empty_cache)) < 8:
            assert killed.poll() is None
            time.sleep(0.01)
        killed.kill()
    assert earlier.read_bytes() == model.read_bytes()

    finished = entries(empty_cache)
    with start(*fit_words, "--out", tmp_path / "a") as a, start(*fit_words, "--out", tmp_path / "b") as b:
        assert (a.wait(), b.wait()) == (0, 0)
    assert finished.items() <= entries(empty_cache).items()  # none was written again
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == model.read_bytes()


def test_a_kill_while_saving_leaves_the_earlier_model(model, tag_folders, tmp_path):
    earlier = Path(shutil.copy(model, tmp_path / "earlier"))
    words = ["add", model, "--tags", tag_folders / "dog", "--rename", "dog=hound", "--out", earlier]
    assert start(*words, before="import os; os.fsync = lambda file: os._exit(9)").wait() == 9
    assert earlier.read_bytes() == model.read_bytes()


def test_a_full_disk_leaves_the_model_the_results_and_the_cache(cli, model, photos, fit_words, empty_cache):
    shutil.copy(model, "earlier")
    detector = simkt.load(model)
    detector.detect(photos[0]).save("found.csv")
    results = Path("found.csv").read_text()
    with disk_full_after(100):
        assert "cannot be written" in cli(*fit_words, "--out", "earlier", status=1).stderr
        assert (
            "found.csv: cannot be written"
            in cli("detect", model, *photos, "--min-score", 0, "--out", "found.csv", status=1).stderr
        )
        with pytest.raises(simkt.SimktError, match="earlier: cannot be written"):
            detector.save("earlier")
    assert Path("earlier").read_bytes() == model.read_bytes() and Path("found.csv").read_text() == results
    assert not list(Path().rglob("*partial*"))
    cli(*fit_words, "--out", "next")
    assert Path("next").read_bytes() == model.read_bytes()


def test_an_edited_image_is_not_served_stale(model, photos, tmp_path):
    detector, photo = simkt.load(model), tmp_path / "dog/photo.jpg"
    photo.parent.mkdir()
    scores = []
    for source in (photos[0], photos[1], photos[0]):
        photo.write_bytes(source.read_bytes().ljust(100_000, b"\0"))  # same name, size and time
        os.utime(photo, (0, 0))
        scores.append(detector.evaluate(tags=tmp_path).detections[0].scores)
    assert np.array_equal(scores[0], scores[2]) and not np.array_equal(scores[0], scores[1])


def test_the_cache_keeps_its_bound_and_can_be_cleared(cli, model, drawn, empty_cache, monkeypatch):
    unbounded = cli("evaluate", model, "--boxes", drawn).stdout
    bound = empty_cache.size() // 2
    cli("cache", "--clear")
    assert bound > 0 and empty_cache.size() == 0
    monkeypatch.setenv("SIMKT_CACHE_GB", str(bound / 1e9))
    assert cli("evaluate", model, "--boxes", drawn).stdout == unbounded and 0 < empty_cache.size() <= bound


def test_a_cache_that_cannot_be_written_changes_no_result(cli, model, drawn, monkeypatch):
    expected = cli("evaluate", model, "--boxes", drawn).stdout
    Path("file").touch()  # not even root can make a folder under it
    monkeypatch.setenv("SIMKT_CACHE", "file/cache")
    outcome = cli("evaluate", model, "--boxes", drawn)
    assert outcome.stdout == expected and outcome.stderr.count("cannot be written") == 1


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


def test_a_whole_job_keeps_names_as_text_and_leaves_the_users_files_alone(cli, drawn, briefly):
    names = {
        "dog": '"><script>x</script>',
        "pear": "=1+1",
        "truck": "../../up",
        "cat": "猫 {{7*7}}",
        "bus": "none",
    }
    mine = Path(shutil.copytree(drawn, "mine"))
    (mine / "JPEGImages/train_00001.jpg").write_bytes(b"spoilt")

    def snapshot():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in mine.rglob("*")
        }

    before, data = snapshot(), ["--boxes", mine, *(f"--rename={old}={new}" for old, new in names.items())]
    weak = [f"--weak={names[old]}" for old in ("dog", "pear", "truck")]
    assert "train_00001.jpg" in cli("fit", *data, *weak, *briefly, "--out", "a/b/model").stderr
    cli("evaluate", "a/b/model", *data, "--split", "train", "--report", "a/b/report.html")
    cli(
        "detect",
        "a/b/model",
        *mine.glob("*/val_*.jpg"),
        "--min-score",
        0,
        "--out",
        "a/b/found.csv",
        "--draw",
        "a/b",
    )
    cli("label", "a/b/model", *data, *weak, "--format", "voc", "--out", "a/b/draft")

    assert snapshot() == before and sorted(os.listdir()) == ["a", "mine"] and os.listdir("a") == ["b"]
    page = Page("a/b/report.html")
    assert "script" not in page.tags and set(names.values()) <= page.texts
    assert set(names.values()) <= set(simkt.read("a/b/draft").categories)
    for sheet in ("a/b/found.csv", "a/b/draft/review.csv"):
        labels = set(pd.read_csv(sheet, keep_default_na=False).label)
        assert "'=1+1" in labels and "=1+1" not in labels
