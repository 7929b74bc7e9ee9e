"""The table notebooks through papermill, and the backbones that no hub has weights for."""

import json

import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import save_file
from torchvision.models import get_model

import simkt
from simkt.core.messages import SimktError
from simkt.data.scenes import WEAK
from simkt.experiments.profiles import PROFILES
from simkt.features.backbones import load_cnn
from simkt.paper.senses import corpus, has_wordnet, meanings
from simkt.use.cli import main
from tests.fixtures import ilsvrc

FEW = {"classifier_steps": 1, "classifier_batch": 2, "detector_steps": 1, "detector_batch": 2, "regions": 4}
FEW |= {"proposals": 3, "search": 64}


def test_the_paper_profile_runs_on_a_miniature_ilsvrc(tmp_path):
    data = simkt.read(simkt.draw_scenes(tmp_path / "scenes", train=48, val=0))
    named = meanings(data.categories, {}) if has_wordnet() else ()
    wnids = {one.name: f"n{corpus().synset(one.synset).offset():08d}" for one in named}
    root, out = ilsvrc.write_miniature(tmp_path / "ilsvrc", data, wnids), tmp_path / "results"
    options = ["--profile", "paper", "--device", "cpu", "--data", str(root), "--out", str(out)]
    parameters = ["-p", "backbones", "resnet18", "-p", "settings", json.dumps(FEW), "-p", "test_images", "4"]
    result = CliRunner().invoke(main, ["reproduce", "table1", *options, *parameters], catch_exceptions=False)
    assert result.exit_code == 0, result.output

    table = pd.read_csv(out / "table1.csv")
    assert table["weak"].between(0, 100).all() and "weighted 100" in set(table["neighbours"])
    assert table.filter(like="weak, printed").count().tolist() == [25]
    (study,) = json.loads((out / "table1.json").read_text())["studies"]
    assert study["crops"] and study["train_lower"] and study["optimiser"] == "sgd"
    assert study["weak"] == list(data.categories[6:]) and study["detector_steps"] == 1
    assert (out / "table1.ipynb").is_file() and "| oracle |" in (out / "table1.md").read_text()


def test_an_unknown_parameter_is_refused_before_anything_is_written(tmp_path):
    result = CliRunner().invoke(
        main, ["reproduce", "all", "--out", str(tmp_path / "out"), "-p", "backbone", "x"]
    )
    assert result.exit_code != 0 and "did you mean 'backbones'" in result.output
    assert not (tmp_path / "out").exists()


def test_missing_weights_are_an_error(drawn):
    with pytest.raises(SimktError, match="no pretrained weights for alexnet"):
        simkt.fit(boxes=drawn, weak=WEAK, method="lsda", backbone="alexnet")


@pytest.mark.parametrize(
    ("name", "options"), [("alexnet", {}), ("googlenet", {"init_weights": False, "transform_input": True})]
)
def test_a_local_file_gives_torchvisions_network(name, options, tmp_path):
    """The weights are random, and stand only for the layout of torchvision's files."""
    torch.manual_seed(0)
    whole = get_model(name, **options).eval()
    save_file(whole.state_dict(), tmp_path / "weights")
    seen, pixels = [], torch.rand(2, 3, 224, 224)
    last = whole.fc if name == "googlenet" else whole.classifier[-1]
    last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    whole((pixels - mean) / std)
    backbone = load_cnn(name, str(tmp_path / "weights"))
    fc7 = backbone(backbone.maps(pixels))[1]
    assert (fc7 - seen[0]).norm() < 1e-4 * seen[0].norm()


def test_the_papers_fast_rcnn_trains_the_lower_layers_too(drawn, photos, tmp_path):
    settings = PROFILES["paper"].settings["end-to-end"] | FEW | {"sides": [96], "grid": 3}
    detector = simkt.fit(boxes=drawn, weak=WEAK, method="visual", regression="end-to-end", **settings)
    first = detector.method.state()[0]["backbone.lower.0.weight"]
    assert not torch.equal(first, load_cnn("resnet18").lower[0].weight)
    detector.save(tmp_path / "model")
    before, after = (
        next(iter(each.detect(photos[:1], min_score=0)))
        for each in (detector, simkt.load(tmp_path / "model"))
    )
    assert len(before) and before.scores.tolist() == after.scores.tolist()
