"""Kills, full disks, shared caches, edited images, and names that look like code."""

import multiprocessing
import os
import resource
import shutil
import time
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simkt
from simkt.engine.store import Store
from simkt.use.cli import main
from simkt.use.methods import method_class


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMKT_CACHE", str(tmp_path / "cache"))
    return Store()


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """The first scenes of `drawn`, since these tests compute their features again and again."""
    return simkt.draw_scenes(tmp_path_factory.mktemp("few"), train=6, val=4)


@pytest.fixture(scope="module")
def fit_words(few, briefly):
    """A command line without its `--out`."""
    return ["fit", "--boxes", str(few), "--weak", simkt.read(few).categories[0], *briefly]


@pytest.fixture(scope="module")
def model(fit_words, tmp_path_factory):
    """What that command writes when nothing goes wrong."""
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    main([*fit_words, "--out", str(path)], standalone_mode=False)
    return path


def run(words, cache, die_on_sync):
    os.environ["SIMKT_CACHE"] = cache
    if die_on_sync:
        os.fsync = lambda file: os._exit(9)
    main(words)


def start(*words, die_on_sync=False):
    """A command in a process of its own, forked from one that has already imported torch."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, method_class("maps").__module__])
    process = context.Process(
        target=run, args=(list(map(str, words)), os.environ["SIMKT_CACHE"], die_on_sync)
    )
    process.start()
    return process


def status(process):
    process.join()
    return process.exitcode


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
    killed = start(*fit_words, "--seed", 1, "--out", earlier)
    while len(entries(empty_cache)) < 2:
        assert killed.is_alive()
        time.sleep(0.01)
    killed.kill()
    assert status(killed) == -9
    assert earlier.read_bytes() == model.read_bytes()

    finished = entries(empty_cache)
    a, b = (start(*fit_words, "--out", tmp_path / name) for name in "ab")
    assert (status(a), status(b)) == (0, 0)
    assert finished.items() < entries(empty_cache).items()  # some were left, and none was written again
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == model.read_bytes()


def test_a_kill_while_saving_leaves_the_earlier_model(model, few, tmp_path):
    earlier = Path(shutil.copy(model, tmp_path / "earlier"))
    (tmp_path / "hound").mkdir()
    for photo in sorted(few.glob("JPEGImages/train_*"))[:3]:
        shutil.copy(photo, tmp_path / "hound")
    assert status(start("add", model, "--tags", tmp_path / "hound", "--out", earlier, die_on_sync=True)) == 9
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
    detector = simkt.load(model)
    photo = tmp_path / detector.categories[0] / "photo.jpg"
    photo.parent.mkdir()
    scores = []
    for source in (photos[0], photos[1], photos[0]):
        photo.write_bytes(source.read_bytes().ljust(100_000, b"\0"))  # same name, size and time
        os.utime(photo, (0, 0))
        scores.append(detector.evaluate(tags=tmp_path).detections[0].scores)
    assert np.array_equal(scores[0], scores[2]) and not np.array_equal(scores[0], scores[1])


def test_the_cache_keeps_its_bound_and_can_be_cleared(cli, model, few, empty_cache, monkeypatch):
    unbounded = cli("evaluate", model, "--boxes", few).stdout
    bound = empty_cache.size() // 2
    cli("cache", "--clear")
    assert bound > 0 and empty_cache.size() == 0
    monkeypatch.setenv("SIMKT_CACHE_GB", str(bound / 1e9))
    assert cli("evaluate", model, "--boxes", few).stdout == unbounded and 0 < empty_cache.size() <= bound


def test_a_cache_that_cannot_be_written_changes_no_result(cli, model, few, monkeypatch):
    expected = cli("evaluate", model, "--boxes", few).stdout
    Path("file").touch()  # not even root can make a folder under it
    monkeypatch.setenv("SIMKT_CACHE", "file/cache")
    outcome = cli("evaluate", model, "--boxes", few)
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


def test_a_whole_job_keeps_names_as_text_and_leaves_the_users_files_alone(cli, briefly):
    names = {
        "dog": '"><script>x</script>',
        "pear": "=1+1",
        "truck": "../../up",
        "cat": "猫 {{7*7}}",
        "bus": "none",
    }
    mine = simkt.draw_scenes("mine", train=14, val=2)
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
