"""The benchmark's machinery. Speed itself is never tested."""

from functools import partial
from pathlib import Path

from simkt.experiments import benchmark as module
from simkt.experiments.baselines import running
from simkt.experiments.timing import time_in_turn


def test_each_subject_is_warmed_up_and_then_runs_once_a_round(tmp_path):
    code = "import sys; open(sys.argv[1], 'a').write(sys.argv[2])"
    times = time_in_turn({name: partial(running, code, tmp_path / "order", name) for name in "ab"}, rounds=2)
    assert (tmp_path / "order").read_text() == "ababab"
    assert [len(timing.seconds) for timing in times.values()] == [2, 2]


def test_the_table_replaces_only_an_earlier_table(cli, monkeypatch):
    monkeypatch.setitem(module.BENCHMARKS, "ap", lambda space: [{"path": "scoring", "seconds": 2}])
    for _ in range(2):
        cli("benchmark", "data", "--only", "ap", "--out", "speed.csv")
    assert Path("speed.csv").read_text() == "benchmark,path,seconds\nap,scoring,2\n"
    Path("speed.csv").write_text("path,seconds\nmine,1\n")
    refusal = cli("benchmark", "data", "--only", "ap", "--out", "speed.csv", status=1).stderr
    assert "not written by simkt" in refusal and "mine" in Path("speed.csv").read_text()
