"""A few drawn scenes and one briefly trained model per method, shared by the whole run."""

import shutil
from dataclasses import fields
from functools import cache

import pytest
from click.testing import CliRunner

import simkt
from simkt.data.scenes import WEAK
from simkt.use.cli import main
from simkt.use.methods import DEFAULT, method_class

QUICK = {
    "effort": 0.05,
    "preset": "fast",
    "sides": [128],
    "search": 96,
    "proposals": 60,
    "classifier_batch": 8,
    "regions": 32,
}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMKT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def quick():
    """The settings that make a method train in seconds."""

    def settings(method="maps"):
        own = {field.name for field in fields(method_class(method).Settings)}
        chosen = {name: value for name, value in QUICK.items() if name in own}
        return chosen | {"effort": 1, "preset": "coarse"} if method == DEFAULT else chosen

    return settings


@pytest.fixture(scope="session")
def briefly(quick):
    """The options that made `model`."""
    return ["--method=maps", *(f"--set={name}={value}" for name, value in quick().items())]


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A VOC folder of scenes."""
    return simkt.draw_scenes(tmp_path_factory.mktemp("scenes"), train=36, val=8)


@pytest.fixture(scope="session")
def photos(drawn):
    return sorted(drawn.glob("JPEGImages/val_*"))[:3]


@pytest.fixture(scope="session")
def tag_folders(drawn, tmp_path_factory):
    """The training images of the weak categories, in a folder for each."""
    root = tmp_path_factory.mktemp("tags")
    for sample in simkt.read(drawn).samples:
        for name in sample.present.intersection(WEAK):
            (root / name).mkdir(exist_ok=True)
            shutil.copy(sample.path, root / name)
    return root


@pytest.fixture(scope="session")
def fitted(drawn, quick):
    @cache
    def fit(method):
        return simkt.fit(drawn, weak=WEAK, method=method, settings=quick(method))

    return fit


@pytest.fixture(scope="session")
def model(fitted, tmp_path_factory):
    """A model file of the method that is quickest from an empty cache."""
    return fitted("maps").save(tmp_path_factory.mktemp("model") / "model.safetensors")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and require its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        outcome = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return run
