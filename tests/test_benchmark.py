"""The benchmark's machinery. Speed itself is never tested."""

from functools import partial

from simkt.experiments.timing import race


def test_each_contender_is_warmed_up_and_then_runs_once_a_round(tmp_path):
    from simkt.experiments.contenders import running

    code = "import sys; open(sys.argv[1], 'a').write(sys.argv[2])"
    times = race({name: partial(running, code, tmp_path / "order", name) for name in "ab"}, rounds=2)
    assert (tmp_path / "order").read_text() == "ababab"
    assert [len(timing.seconds) for timing in times.values()] == [2, 2]
