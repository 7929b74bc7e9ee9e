"""Formats 1 and 2, spelled out byte by byte, and files that are not models."""

import hashlib
import json
import pickle
import struct

import pytest
import torch
from safetensors.torch import load, save

import simkt
from simkt.use.model_file import read_header, read_model, write_model

HEADER = {"format": 1, "method": "maps", "seed": 7, "ids": {"café": 3}, "state": {"categories": ["café"]}}
TENSORS = {
    "weights/w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]},
    "training_images": {"dtype": "U8", "shape": [1, 16], "data_offsets": [8, 24]},
}
DATA = struct.pack("<2f", 0.5, -2) + bytes(range(16))


def by_hand(**changes):
    table = json.dumps({"__metadata__": {"simkt": json.dumps(HEADER | changes)}} | TENSORS).encode()
    return struct.pack("<Q", len(table)) + table + DATA


def test_format_1_is_read_and_format_3_written_as_documented(tmp_path):
    (tmp_path / "given").write_bytes(by_hand())
    saved = read_model(tmp_path / "given")
    assert (saved.method, saved.seed, saved.ids, saved.state) == tuple(HEADER.values())[1:]
    assert saved.weights["w"].tolist() == [0.5, -2] and saved.training_images == {bytes(range(16)).hex()}

    write_model(saved, tmp_path / "written")
    content = (tmp_path / "written").read_bytes()
    end = 8 + struct.unpack("<Q", content[:8])[0]
    table = json.loads(content[8:end])
    header = json.loads(table.pop("__metadata__")["simkt"])
    checksum = hashlib.sha256(content.replace(header["sha256"].encode(), b"0" * 64)).hexdigest()
    assert header == HEADER | {"format": 3, "sha256": checksum, "simkt": simkt.__version__}
    assert (table, content[end:]) == (TENSORS, DATA)


def test_a_change_to_any_byte_is_noticed(tmp_path):
    (path := tmp_path / "model").write_bytes(by_hand())
    write_model(read_model(path), path)
    content = path.read_bytes()
    for i in range(len(content)):
        path.write_bytes(content[:i] + bytes([content[i] ^ 2]) + content[i + 1 :])  # makes the format's 3 a 1
        with pytest.raises(simkt.SimktError, match="model: "):
            read_model(path)


def test_a_trained_model_in_format_1_detects_as_before(model, photos, tmp_path):
    header = {name: value for name, value in read_header(model).items() if name != "sha256"} | {"format": 1}
    (tmp_path / "old").write_bytes(save(load(model.read_bytes()), {"simkt": json.dumps(header)}))
    old, new = (
        simkt.load(path).detect(photos[0], min_score=0).to_pandas() for path in (tmp_path / "old", model)
    )
    assert len(old) and old.equals(new)


def test_a_model_records_its_categories_settings_and_backbone_but_no_path(model, drawn):
    state = read_header(model)["state"]
    assert "dog" in state["categories"] and state["settings"]["backbone"] and state["revision"]
    assert len(read_model(model).training_images) == 36 and drawn.name.encode() not in model.read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a simkt model"),
        (by_hand()[:40], "cut short"),
        (by_hand()[:-1], "cut short"),
        (struct.pack("<Q", 2**60) + b"{}", "not a simkt model"),
        (pickle.dumps({"weights": [1]}), "not a simkt model"),
        (save({"w": torch.ones(1)}, {"format": "pt"}), "safetensors file, but not a simkt model"),
        (by_hand(format=4), "format 4.*upgrade"),
        (by_hand(format=2), "checksum"),
        (by_hand(method="os:system"), "needs method 'os:system'"),
        (by_hand(state=None), "damaged"),
        (by_hand(), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name(content, cause, tmp_path):
    (tmp_path / "suspect").write_bytes(content)
    with pytest.raises(simkt.SimktError, match=f"suspect: .*{cause}"):
        simkt.load(tmp_path / "suspect")
