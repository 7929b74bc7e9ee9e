"""Each mistake gets one line that names the file and the cause, before any training, and damages nothing."""

import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from simkt.engine.store import Store

ENTITIES = (
    '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;&b;">]><annotation><filename>&c;</filename></annotation>'
)
MISTAKES = {
    "fit --out model": "give --boxes, --tags or both",
    "fit --boxes nowhere.json --out model": "nowhere.json: no such",
    "fit --boxes broken.json --out model": "broken.json: ",
    "fit --boxes entities --out model": r"a\.xml.*entit",
    "fit --tags empty --out model": "empty: ",
    "fit --boxes scenes --weak dgo --out model": "unknown weak category 'dgo'; did you mean 'dog'",
    "fit --boxes scenes --weak dog,,pear --out model": "empty category name",
    "fit --boxes scenes --split test --out model": "no split 'test'",
    "fit --tags scenes --method mixture --out model": "needs boxes",
    "fit --boxes scenes --backbone lenet --out model": "backbone 'lenet'",
    "fit --boxes scenes --set efort=2 --out model": "did you mean 'effort'",
    "fit --boxes scenes --set effort=much --out model": "must be a number",
    "fit --boxes scenes --set effort=-1 --out model": "effort",
    "fit --boxes scenes --method mixture --preset fast --out model": "mixture has no setting 'preset'",
    "fit --boxes scenes --device abacus --out model": "device 'abacus'",
    "fit --boxes scenes --seed -1 --out model": "seed",
    "fit --boxes scenes --out tags.csv": "tags.csv: exists and is not a simkt model",
    "fit --tags tags.csv --out tags.csv": "tags.csv: is also an input",
    "fit --boxes scenes --out empty": "empty: is a folder",
    "fit --boxes scenes --out tags.csv/model": "tags.csv: is not a folder",
    "add model --tags scenes --out model": "model: is also an input",
    "detect tags.csv photo.jpg": "tags.csv: is not a simkt model",
    "detect model nowhere --out tags.csv": "nowhere: no such",
    "detect model photo.jpg --out tags.csv": "tags.csv: was not written by simkt",
    "detect model empty --out found.csv": "empty: no images found",
    "detect model broken.json --out found.csv": "broken.json: not an image",
    "detect model huge.png --out found.csv": "huge.png: larger than the limit",
    "detect model photo.jpg --out photo.jpg": "must end in .csv or .json",
    "detect model photo.jpg --draw photo.jpg": "photo.jpg: is not a folder",
    "evaluate model --boxes scenes --report model": "must end in .html",
    "evaluate model --tags tags.csv": r"knows none of the test categories \(yak\)",
    "label model --tags tags.csv --out draft": r"knows none of the tags \(yak\)",
    "label model --boxes scenes --out draft": "no tags to label",
    "label model --tags scenes --out entities": "entities: is not empty",
    "export model --out model": "must end in .onnx",
    "fetch everything": "nothing called 'everything'",
    "reproduce table9": "table9",
    "reproduce table1 -p colour red": "colour",
}


def png_that_claims(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND")


@pytest.mark.parametrize(("line", "message"), MISTAKES.items(), ids=list(MISTAKES))
def test_one_line_and_no_damage(line, message, cli, model, drawn, photos, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SIMKT_CACHE", str(tmp_path_factory.mktemp("unused")))
    for folder in ("empty", "entities"):
        Path(folder).mkdir()
    for source, name in ((model, "model"), (photos[0], "photo.jpg"), (photos[0], "entities/a.jpg")):
        shutil.copy(source, name)
    Path("scenes").symlink_to(drawn)
    Path("entities/a.xml").write_text(ENTITIES)
    Path("tags.csv").write_text("image,label\nphoto.jpg,yak\n")
    Path("broken.json").write_text('{"images": [')
    Path("huge.png").write_bytes(png_that_claims(40_000, 40_000))
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}

    outcome = cli(*line.split(), status=1)
    assert outcome.stdout == "" and len(outcome.stderr.splitlines()) == 1
    assert re.match(f"Error: .*{message}", outcome.stderr), outcome.stderr
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before
    assert Store().size() == 0


def test_a_grid_whose_gradients_would_be_wrong_is_refused(cli, drawn, monkeypatch):
    monkeypatch.setenv("SIMKT_PRECISION", "bfloat16")
    options = "--weak dog --method visual --set grid=1 --device cpu --out model"
    assert "use grid 2" in cli("fit", "--boxes", drawn, *options.split(), status=1).stderr
