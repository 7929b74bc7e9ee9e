"""ONNX files, run in ONNX Runtime and in OpenVINO, beside `detect`."""

import json
import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch.nn import functional as F

import simkt
from simkt.core.boxes import iou
from simkt.data.scenes import SIZE, draw_scene
from simkt.features import dino, owl
from simkt.use.methods import DEFAULT

SCENE = draw_scene(["dog", "bus", "pear"], seed=1)[0]
DATA_DEPENDENT = {"If", "Loop", "Scan", "NonZero", "NonMaxSuppression", "Unique", "Compress"}


@pytest.fixture
def saved(fitted, tmp_path, monkeypatch):
    """A method's model file, to be run in float32."""

    def save(method):
        path = fitted(method).save(tmp_path / "model")
        monkeypatch.setenv("SIMKT_PRECISION", "float32")
        logging.getLogger("torch.__trace").handlers.clear()  # pytest's, which make tracing much slower
        return path

    return save


def keep_one_layer(monkeypatch):
    """Tracing is slow, and the layers are all alike."""
    forward, backbone = dino.Dino.forward, dino.load_dino("dinov2-small", torch.float32, torch.device("cpu"))

    def with_all_cues(self, pixels):
        tokens, cues = forward(self, pixels)
        return tokens, F.pad(cues, (0, self.cues - cues.shape[-1]))

    monkeypatch.setattr(dino.Dino, "forward", with_all_cues)
    for name in ("NEIGHBOUR_LAYERS", "ATTENTION_LAYERS"):
        monkeypatch.setattr(dino, name, [0] * len(getattr(dino, name)))
    monkeypatch.setitem(backbone._modules, "blocks", backbone.blocks[:1])
    for module in (owl, dino):
        monkeypatch.setattr(module, "LAYERS", 1)


def assert_engines_agree_with_detect(file, detector, pictures):
    sys.modules.setdefault("openvino_telemetry", None)  # or importing OpenVINO reports to its makers
    import openvino

    session = onnxruntime.InferenceSession(file)
    compiled = openvino.compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    about = session.get_modelmeta().custom_metadata_map
    assert tuple(json.loads(about["categories"])) == detector.categories
    assert float(about["threshold"]) == detector.method.threshold
    for pixels in map(np.array, pictures):
        best = detector.detect(pixels, min_score=0)[0][:3]
        results = session.run(["boxes", "scores", "labels"], {"image": pixels}), compiled(pixels).to_tuple()
        for boxes, scores, labels in results:
            alike = (iou(best.boxes, boxes) > 0.9) & (best.labels[:, None] == labels)
            assert len(best) and (alike & (abs(best.scores[:, None] - scores) < 0.03)).any(1).all()
            assert scores[: len(best)] == pytest.approx(best.scores, abs=0.03)
        assert results[0][1][:10] == pytest.approx(results[1][1][:10], rel=0.02, abs=1e-6)


@pytest.mark.parametrize("method", [DEFAULT, "maps"])
def test_a_file_of_one_size_has_plain_operators_and_fixed_shapes(method, saved, cli, monkeypatch):
    model = saved(method)
    keep_one_layer(monkeypatch)
    cli("export", model, "--out", "new/fixed.onnx", "--size", "x".join(map(str, SIZE)))
    assert [path.name for path in Path("new").iterdir()] == ["fixed.onnx"]
    graph = onnx.shape_inference.infer_shapes(onnx.load("new/fixed.onnx"), data_prop=True).graph
    for node in graph.node:
        assert not node.domain and "Sequence" not in node.op_type and node.op_type not in DATA_DEPENDENT
        assert not any(one.name == "antialias" and one.i for one in node.attribute)
    values = [*graph.input, *graph.value_info, *graph.output]
    assert len(values) >= len(graph.node)
    assert all(size.HasField("dim_value") for one in values for size in one.type.tensor_type.shape.dim)
    assert_engines_agree_with_detect("new/fixed.onnx", simkt.load(model), [SCENE])


@pytest.mark.parametrize("method", [DEFAULT, "maps"])
def test_a_file_of_any_size_follows_the_shape_of_the_image(method, saved, tmp_path, monkeypatch):
    model = saved(method)
    keep_one_layer(monkeypatch)
    detector = simkt.load(model)
    if student := getattr(detector.method, "student", None):  # one with a grid of its own
        student.extractor = replace(student.extractor, base=300)
    file = detector.export(tmp_path / "any.onnx")
    assert_engines_agree_with_detect(file, detector, [SCENE, SCENE.resize((200, 350))])


def test_a_wrong_size_is_refused_at_once(cli, model):
    assert "640x480" in cli("export", model, "--out", "m.onnx", "--size", "640", status=2).stderr
    assert "from 1 to" in cli("export", model, "--out", "m.onnx", "--size", "0x480", status=1).stderr
