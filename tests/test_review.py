"""The editor under faults, over its own server, and with other inputs than folders."""

import errno
import io
import json
import os
import threading
from dataclasses import replace
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import simkt
from simkt.data.dataset import Instance, Status
from simkt.editor.background import Schedule
from simkt.editor.editor import Editor
from simkt.editor.learner import Learner
from simkt.editor.server import application
from simkt.editor.session import review
from simkt.editor.work import Work
from tests.fixtures.files import miniature
from tests.fixtures.fruit import draw_shapes, fit_colours, only_tags


@pytest.fixture(scope="module")
def truth():
    return draw_shapes(miniature({}), 9)


@pytest.fixture
def opened(truth, tmp_path):
    editors = []

    def open_editor(data=None, fit=fit_colours):
        for editor in editors:
            editor.work.close()
        editors.append(Editor(Work(data or only_tags(truth), tmp_path / "work"), Learner(fit)))
        return editors[-1]

    yield open_editor
    editors[-1].work.close()


def accept(editor, row, boxes):
    return editor.submit(row, "accept", boxes, editor.view(row).version)


def settle(schedule):
    while schedule.step(paused=True):
        pass


def test_a_full_disk_refuses_the_edit_and_loses_nothing(opened, truth, monkeypatch):
    editor = opened()
    accept(editor, 0, truth.samples[0].instances)
    before = {path: path.read_bytes() for path in editor.work.folder.rglob("*.json")}

    def half(path, text):
        path.write_bytes(text[: len(text) // 2].encode())
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(simkt.SimktError, match=r"boxes\.json.*No space"):
        patch.setattr(Path, "write_text", half)
        accept(editor, 1, truth.samples[1].instances)
    assert {path: path.read_bytes() for path in editor.work.folder.rglob("*.json")} == before
    assert list(editor.work.state.checked) == [0]
    accept(editor, 1, truth.samples[1].instances)
    assert list(opened().work.state.checked) == [0, 1]


NAMES = st.sampled_from(["apple", "lemon", "plum", "Plum", "fig"])
ACTIONS = st.tuples(
    st.sampled_from(["accept", "edit", "skip", "add", "rename", "merge", "remove", "undo"]),
    st.integers(0, 2),
    NAMES,
    NAMES,
    st.floats(0, 300),
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(actions=st.lists(ACTIONS, min_size=8, max_size=16))
def test_any_sitting_resumes_as_it_ended(truth, actions):
    data, folder, steps = only_tags(truth), miniature({}), []
    editor = Editor(work := Work(data, folder), Learner(fit_colours))
    editor.learner.refit(work.state, range(3))
    editor.learner.look(work.state, 0)
    for action, row, name, other, x in actions:
        try:
            if action == "undo":
                work.undo(steps.pop().name if steps else "")
            elif action in ("accept", "edit", "skip"):
                boxes = [Instance(name, (x, 1, x + 9.123, 20))]
                steps.append(editor.submit(row, action, boxes, editor.view(row).version))
            else:
                names = (name, other) if action in ("rename", "merge") else (name,)
                steps.append(work.change(lambda state: getattr(state, action)(*names)))  # noqa: B023
        except simkt.SimktError:
            pass
    work.close()
    (again := Work(data, folder)).close()
    assert list(again.state.ids.items()) == list(work.state.ids.items())
    assert list(again.state.checked) == list(work.state.checked)
    for row in range(3):
        assert (again.state.entry(row), again.state.known(row)) == (
            work.state.entry(row),
            work.state.known(row),
        )


def test_fit_reads_the_folder_and_a_later_category_as_unknown(opened, truth):
    editor = opened()
    accept(editor, 0, truth.samples[0].instances)
    editor.work.change(lambda state: state.add("fig"))
    accept(editor, 1, [Instance("fig", (1, 2, 30, 40), score=0.5)])
    data = simkt.read(editor.work.folder)
    status = data.status[:, [data.index["apple"], data.index["fig"]]].tolist()
    assert status == [[Status.BOXES, Status.UNKNOWN], [Status.ABSENT, Status.BOXES]]
    assert "score" not in (editor.work.folder / "boxes.json").read_text()
    for row in range(2, 9):
        accept(editor, row, [])
    assert editor.upcoming() == [0]


def test_the_estimate_never_comes_from_a_model_that_saw_the_boxes(opened, truth):
    schedule = Schedule(editor := opened())
    settle(schedule)
    step = accept(editor, 0, truth.samples[0].instances)
    first = editor.work.state.entry(0).outcomes
    schedule.wanted = [0]
    settle(schedule)
    assert editor.learner.predictions[0].found.scores[0] > max(first["apple"].scores)
    editor.work.undo(step.name)
    settle(schedule)
    accept(editor, 0, truth.samples[0].instances)
    assert editor.work.state.entry(0).outcomes == first


def test_given_boxes_are_kept_and_only_the_rest_is_proposed(opened, truth):
    tags, pip = only_tags(truth), Instance("pip", (0, 0, 5, 5), difficult=True)
    mixed = (replace(tags.samples[0], instances=(pip,)), *tags.samples[1:])
    editor = opened(replace(tags, samples=mixed, categories=(*tags.categories, "pip")))
    settle(Schedule(editor))
    boxes = editor.view(0).boxes
    assert boxes[0] == pip and all(one.score and one.name != "pip" for one in boxes[1:]) and boxes[1:]
    accept(editor, 0, boxes)
    assert "pip" not in editor.work.state.entry(0).outcomes
    assert opened().work.state.known(0).instances[0] == pip


def test_a_checked_image_that_is_gone_keeps_its_boxes(opened, tmp_path):
    truth = draw_shapes(tmp_path / "photos", 6)
    accept(opened(only_tags(truth)), 0, truth.samples[0].instances)
    truth.samples[0].path.unlink()
    schedule = Schedule(editor := opened(only_tags(truth).subset(range(1, 6))))
    accept(editor, 0, truth.samples[1].instances)
    truth.samples[2].path.unlink()
    settle(schedule)
    assert len(json.loads((tmp_path / "work/boxes.json").read_text())["images"]) == 2
    assert schedule.progress.fitted == 4


def test_a_replaced_image_is_checked_again_before_its_boxes_count(opened, tmp_path):
    truth = draw_shapes(tmp_path / "photos", 3)
    accept(opened(only_tags(truth)), 0, truth.samples[0].instances)
    truth.samples[0].path.write_bytes(truth.samples[1].path.read_bytes())
    editor = opened(only_tags(truth).subset([0]))
    assert editor.upcoming() == [0] and editor.view(0).boxes == truth.samples[0].instances
    assert not editor.work.state.dataset([0]).strong


def test_pictures_are_upright_and_bad_requests_change_nothing(opened, tmp_path):
    (tmp_path / "cat").mkdir()
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (40, 30)).save(tmp_path / "cat/turned.jpg", exif=exif)
    editor = opened(simkt.read(tags=tmp_path / "cat"))
    client = application(Schedule(editor), "token", "ticket").test_client()
    assert Image.open(io.BytesIO(client.get("/token/images/0/picture").data)).size == (30, 40)
    head = {"action": "accept", "version": editor.view(0).version}
    wrong = [[1, 2, 3], [1, 2, 3, "4"], [1, 2, float("nan"), 4], [50, 50, 60, 60]]
    bodies = [head | {"boxes": [{"name": "cat", "box": box}]} for box in wrong]
    for body in (*bodies, head | {"boxes": [{"name": "dog", "box": [1, 2, 3, 4]}]}, head, []):
        response = client.post("/token/images/0", json=body)
        assert response.status_code == 400 and response.json["error"]
    assert not editor.work.state.entries


def test_the_server_needs_its_token_and_answers_while_a_fit_runs_or_fails(truth, tmp_path):
    fitting, release = threading.Event(), threading.Event()

    def slow(data):
        fitting.set()
        release.wait(60)
        raise simkt.SimktError("too few images")

    with review(only_tags(truth), out=tmp_path / "a", fit=slow, browser=False, wait=False) as running:
        assert fitting.wait(60) and running.url.startswith("http://127.0.0.1:")
        assert json.load(urlopen(running.url + "next"))["image"]["boxes"] == []
        with pytest.raises(HTTPError, match="403"):
            urlopen(f"http://127.0.0.1:{running.server.port}/next")
        with pytest.raises(simkt.SimktError, match="is in use"):
            review(only_tags(truth), out=tmp_path / "b", port=running.server.port, browser=False, wait=False)
        accept(running.editor, 0, truth.samples[0].instances)
        release.set()
    assert running.detector is None and len(simkt.read(tmp_path / "a")) == 1


@pytest.mark.parametrize(
    ("change", "names", "describe"),
    [
        (("rename", "apple", "tomato"), ["fig"], {"tomato": "red", "plum": "blue", "fig": "soft"}),
        (("rename", "fig", "date"), ["date"], {"apple": "red", "plum": "blue", "date": "soft"}),
        (("merge", "apple", "plum"), ["fig"], {"plum": "blue", "fig": "soft"}),
        (("merge", "apple", "lemon"), ["fig"], {"plum": "blue", "fig": "soft"}),
        (("remove", "apple"), ["fig"], {"plum": "blue", "fig": "soft"}),
        (("remove", "fig"), [], {"apple": "red", "plum": "blue"}),
    ],
)
def test_names_and_descriptions_follow_their_categories(
    truth, tmp_path, monkeypatch, change, names, describe
):
    asked = []

    def fit(data, settings, names=(), describe=None, **_):
        asked.append((settings, list(names), describe))
        return fit_colours(replace(data, categories=(*data.categories, *names)))

    monkeypatch.setattr("simkt.editor.session.fit_detector", fit)
    words = {"names": ["fig"], "describe": {"Apple": "red", "plum": "blue", "fig": "soft"}, "rounds": 2}
    with review(only_tags(truth), out=tmp_path, settings=words, browser=False, wait=False) as running:
        accept(running.editor, 0, truth.samples[0].instances)
        running.editor.work.change(lambda state: getattr(state, change[0])(*change[1:]))
    assert asked[-1] == ({"rounds": 2}, names, describe)
    assert set(running.detector.categories) == set(running.editor.work.state.ids)


def test_a_description_of_no_category_is_refused_at_once(truth, tmp_path):
    with pytest.raises(simkt.SimktError, match="--describe names 'aple'"):
        review(
            only_tags(truth), out=tmp_path, settings={"describe": {"aple": "red"}}, browser=False, wait=False
        )
    assert not list(tmp_path.iterdir())
