"""`simkt review` as a user meets it: the command in a process of its own, and the page in Chromium."""

import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

import simkt
from simkt.use.methods import METHODS
from tests.fixtures.fruit import draw_shapes

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
COLOURS = "tests.fixtures.fruit:Colours"
COMMAND = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
from simkt.use.methods import METHODS
METHODS["colours"] = "{COLOURS}"
from simkt.editor.command import review
review()
"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


class Tab:
    """A page, driven in the pixels of its image."""

    def __init__(self, browser, url):
        self.page, self.errors = browser.new_page(viewport={"width": 1280, "height": 720}), []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        self.rest()

    def rest(self):
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")

    def at(self, x, y):
        frame = self.page.locator("#stage img").bounding_box()
        return frame["x"] + x * frame["width"] / 480, frame["y"] + y * frame["height"] / 320

    def drag(self, x1, y1, x2, y2):
        start, end = self.at(x1, y1), self.at(x2, y2)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        self.page.mouse.up()
        self.rest()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.rest()

    @property
    def name(self):
        return self.page.inner_text("#name")

    @property
    def labels(self):
        return self.page.locator(".box span").all_text_contents()


@pytest.fixture
def job(browser, tmp_path):
    truth, processes, tabs = draw_shapes(tmp_path / "photos", 12), [], []

    def start():
        words = ["--tags", "photos", "--out", "work", "--no-browser", "--method", "colours"]
        process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, *words], cwd=tmp_path, stdout=subprocess.PIPE, text=True
        )
        processes.append(process)
        return process, process.stdout.readline().split()[-1]

    def visit(url):
        tabs.append(Tab(browser, url))
        return tabs[-1]

    def saved():
        coco = json.loads((tmp_path / "work/boxes.json").read_text())
        names = {one["id"]: one["name"] for one in coco["categories"]}
        return [(names[one["category_id"]], one["bbox"]) for one in coco["annotations"]]

    answers = {f"{one.path.parent.name}/{one.path.name}": one.instances for one in truth.samples}
    yield SimpleNamespace(start=start, visit=visit, saved=saved, answers=answers, truth=truth)
    for process in processes:
        process.kill()
        process.wait()
    for tab in tabs:
        tab.page.close()
    assert not [error for tab in tabs for error in tab.errors]


def near(*values):
    return pytest.approx(values, abs=1.5)


def test_draw_correct_undo_kill_resume_and_detect(job, tmp_path, monkeypatch):
    process, url = job.start()
    tab = job.visit(url)
    expect(tab.page.locator("#doing")).to_contain_text("up to date, on 12 images")
    expect(tab.page.locator(".box.proposal").first).to_be_visible()
    first = tab.name
    tab.press("c", "1")
    tab.drag(50, 60, 150, 160)  # draw
    tab.drag(100, 100, 120, 110)  # move
    tab.drag(170, 170, 200, 190)  # resize, by a corner
    tab.press("3", "Escape", "+")  # relabel, and zoom in
    tab.drag(300, 120, 340, 150)
    tab.press("f", "Delete")
    assert tab.labels == ["plum"] and job.saved() == []
    tab.press("Control+z")
    assert tab.labels == ["plum", "plum"]
    tab.press("Enter")
    assert job.saved() == [("plum", near(70, 70, 130, 120)), ("plum", near(300, 120, 40, 30))]
    tab.press("Control+z")
    assert tab.name == first and job.saved() == []
    tab.press("Enter")
    expect(tab.page.locator(".box.proposal").first).to_be_visible()
    tab.press("c")
    tab.drag(10, 10, 60, 40)
    second, accepted, draft = tab.name, job.saved(), tab.labels

    process.kill()
    process.wait()
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#alarm")).to_contain_text("Not saved")
    process, url = job.start()
    tab = job.visit(url)
    assert (tab.name, tab.labels, job.saved()) == (second, draft, accepted) and len(accepted) == 2

    tab.press("s", "ArrowLeft")
    assert tab.name == first
    expect(tab.page.locator("#doing")).to_contain_text("up to date, on 12 images")
    tab.press("Control+z")  # takes the skip back
    tab.page.mouse.click(*tab.at(30, 25), button="right")
    tab.press("ArrowLeft")
    assert tab.name == first
    while tab.labels:
        tab.page.locator(".box").first.hover(force=True)
        tab.press("Delete")
    for _ in range(6):  # a click on each object offers its box
        expect(tab.page.locator("#hint")).not_to_contain_text("No proposals yet")
        tab.press("c", str(1 + job.truth.index[tab.name.split("/")[0]]))
        for _, (x1, y1, x2, y2), *_ in job.answers[tab.name]:
            tab.page.mouse.click(*tab.at((x1 + x2) / 2, (y1 + y2) / 2))
        assert len(tab.labels) == len(job.answers[tab.name])
        tab.press("Enter")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    monkeypatch.setitem(METHODS, "colours", COLOURS)
    assert simkt.load(tmp_path / "work/model.safetensors").evaluate(job.truth).mean() > 95
    assert len(simkt.read(tmp_path / "work")) == 6


def test_categories_stay_text_and_a_second_tab_cannot_overwrite(job, tmp_path):
    _, url = job.start()
    tab, odd = job.visit(url), '<b>R&D</b> "é"'
    expect(tab.page.locator(".box.proposal").first).to_be_visible()
    tab.page.fill("#new-name", odd)
    tab.press("Enter", "c")
    tab.drag(20, 20, 90, 90)
    assert tab.labels == [odd] and not tab.page.locator("b").count()

    other = job.visit(url)
    assert other.name == tab.name
    other.page.route("**/status*", lambda route: route.abort())  # so that it does not hear of the first tab
    tab.press("Enter")
    other.press("n")
    expect(other.page.locator("#toast")).to_contain_text("another tab")
    assert other.labels == [odd] and job.saved() == [(odd, near(20, 20, 70, 70))]

    def change(row, button, value=None):
        tab.page.locator(".change").nth(row).click()
        if value:
            tab.page.fill("#renamed", value)
        tab.page.get_by_role("button", name=button, exact=True).click()
        tab.rest()
        return [name for name, _ in job.saved()]

    assert change(0, "Rename", "tomato") == [odd]
    assert change(3, "Merge into it") == ["tomato"]
    assert change(0, "Remove") == []
    tab.press("Control+z")
    assert job.saved() == [("tomato", near(20, 20, 70, 70))]
    tab.page.select_option("#filter", "plum")
    for _ in range(2):
        tab.rest()
        assert tab.name.startswith("plum/")
        tab.press("n")
    expect(tab.page.locator("#count")).to_have_text("3 of 12 checked")
    tab.press("?")
    expect(tab.page.locator("#keys")).to_be_visible()
    assert sorted(path.name for path in (tmp_path / "photos").iterdir()) == ["apple", "lemon", "plum"]
