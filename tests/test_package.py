"""A wheel built from the source distribution works away from the checkout, without nbdev."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROBE = """
import sys
sys.modules.update(nbdev=None, fastcore=None)  # importing either now fails
import simkt
from simkt.data.manifest import entries
from simkt.experiments.reproduce import names
assert simkt.__file__.startswith(sys.argv[1]), simkt.__file__
assert "voc07" in entries() and "table1" in names()
assert all(getattr(simkt, name) for name in simkt.__all__)
"""


def test_the_wheel_has_all_that_the_package_reads(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True, cwd=tmp_path
    )
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"simkt"}
    needed = [*ROOT.glob("simkt/assets/*"), *ROOT.glob("nbs/tables/*.ipynb"), ROOT / "data_manifest.yaml"]
    assert {path.name for path in needed} <= {path.name for path in site.rglob("*")}
    subprocess.run(
        [sys.executable, "-c", PROBE, site],
        check=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
