"""Fit and detect with every method on an accelerator, compare with the CPU, and print images a second.

    python tests/accelerator.py [--device cuda] [--only methods|tables|speed] [--method NAME]

The exit status is 1 if any check failed. Without a GPU, `--device simulated --only methods` finds tensors on
two devices and float64, and `--device cpu` checks only that this script works.
"""

import os
import tempfile
import time
import traceback
from dataclasses import fields
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import torch

import simkt
from simkt.core.boxes import iou
from simkt.data.images import load_image
from simkt.data.scenes import WEAK
from simkt.engine.runtime import Runtime, choose_device, environment
from simkt.experiments.baselines import owl_vit
from simkt.features import owl
from simkt.use.methods import DEFAULT, METHODS, method_class
from tests.simulated_gpu import DEVICE, simulated_gpu

FITS = {name: {"method": name} for name in METHODS} | {"fast": {"method": DEFAULT, "preset": "fast"}}
BRIEF = {"effort": 0.1, "sides": [128], "search": 96, "proposals": 60, "classifier_batch": 8, "regions": 32}
TABLES = ("table1", "table2", "table4")  # between them, every stage that the other notebooks train
LEAST_AGREEMENT = {"float32": 0.9, "bfloat16": 0.6}  # the share of the CPU's best boxes that must be found
BEST, SAME_BOX, SAME_SCORE = 3, 0.8, 0.1
PHOTOGRAPH, BATCH = (640, 480), 16


def agreement(expected, found):
    """The share of each image's best boxes that have a twin in `found`."""
    twins = []
    for theirs, ours in zip((one[:BEST] for one in expected), found, strict=True):
        alike = (iou(theirs.boxes, ours.boxes) > SAME_BOX) & (theirs.labels[:, None] == ours.labels)
        twins += list((alike & (abs(theirs.scores[:, None] - ours.scores) < SAME_SCORE)).any(1))
    return np.mean(twins) if twins else 0.0


def fitted(name, scenes, device):
    """The file of a brief fit on the device."""
    if not (path := scenes.parent / f"{name}.safetensors").exists():
        known = {field.name for field in fields(method_class(FITS[name]["method"]).Settings)}
        brief = {setting: value for setting, value in BRIEF.items() if setting in known}
        simkt.fit(scenes, weak=WEAK, device=str(device), **FITS[name], **brief).save(path)
    return path


def check_method(name, scenes, device):
    model, photos = fitted(name, scenes, device), sorted(scenes.glob("JPEGImages/val_*"))

    def detect(where, precision):
        with patch.dict(os.environ, SIMKT_PRECISION=precision):
            return simkt.load(model, where).detect(photos, min_score=0)

    expected, usual = detect("cpu", "float32"), str(Runtime(device).dtype).removeprefix("torch.")
    shares = {one: agreement(expected, detect(str(device), one)) for one in dict.fromkeys(["float32", usual])}
    said = ", ".join(f"{share:.0%} of the CPU's best boxes in {one}" for one, share in shares.items())
    assert all(share >= LEAST_AGREEMENT[one] for one, share in shares.items()), said
    return said


def check_table(name, out, device):
    simkt.reproduce(name, "smoke", out, device=str(device))
    rows = len((out / f"{name}.csv").read_text(encoding="utf-8").splitlines()) - 1
    assert rows > 0
    return f"{rows} rows"


def rate(work, images):
    """Images a second, the second time."""
    work()
    start = time.perf_counter()
    work()
    return images / (time.perf_counter() - start)


def bare_networks(method, photo, images, device):
    """The frozen networks alone, in batches that are already on the device."""
    runtime, size = Runtime(device), torch.tensor(load_image(photo).size[::-1])
    extractors, networks, sides = {getattr(method, "student", method).extractor}, [], []
    if not getattr(method, "alone", True):
        extractors.add(method.teacher.extractor.patches)
        networks, sides = [owl.load_owl(runtime.dtype, device)], [method.teacher.extractor.sides(size)[1]]
    networks += [one.dino for one in extractors]
    sides += [one.sides(size) for one in extractors]
    batches = [torch.zeros(min(BATCH, images), *one, 3, device=device) for one in sides]

    def work():
        with runtime.autocast():
            for _ in range(max(1, images // BATCH)):
                last = [network(batch) for network, batch in zip(networks, batches)][-1]
        return last[0].sum().item()  # waits for the device

    return work


def check_speed(name, scenes, device):
    (folder := scenes.parent / "photographs").mkdir(exist_ok=True)
    images, originals = 2 if device.type == "cpu" else 8 * BATCH, sorted(scenes.glob("JPEGImages/*"))
    photos = [folder / f"{i}.jpg" for i in range(images)]
    for i, photo in enumerate(photos):
        load_image(originals[i % len(originals)]).resize(PHOTOGRAPH).save(photo)
    if name == "OWL-ViT":
        return f"{rate(owl_vit(photos, WEAK, str(device)), images):.1f} images a second, by name in float32"
    detector = simkt.load(fitted(name, scenes, device), str(device))
    ours = rate(partial(detector.detect, folder), images)
    bare = rate(bare_networks(detector.method, photos[0], images, device), images)
    return f"{ours:.1f} images a second, {ours / bare:.0%} of its bare networks' {bare:.1f}"


def run(device, parts, methods):
    """The number of checks that failed."""
    click.echo(environment(device))
    failures, chosen = 0, methods or FITS
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, SIMKT_CACHE=f"{folder}/cache"):
        scenes = simkt.draw_scenes(Path(folder, "scenes"), train=24, val=6 if device.type == "cuda" else 2)
        checks = {
            "methods": (check_method, chosen, scenes),
            "tables": (check_table, TABLES, Path(folder, "tables")),
            "speed": (
                check_speed,
                [*(n for n in (DEFAULT, "fast", "maps") if n in chosen), "OWL-ViT"],
                scenes,
            ),
        }
        for part in parts or checks:
            check, names, place = checks[part]
            for name in names:
                start = time.perf_counter()
                try:
                    said = check(name, place, device)
                except Exception:
                    failures, said = failures + 1, f"FAILED\n{traceback.format_exc()}"
                click.echo(f"{part}, {name} ({time.perf_counter() - start:.0f} s): {said}")
    return failures


@click.command(help=__doc__)
@click.option("--device", default="cuda", show_default=True)
@click.option("--only", "parts", multiple=True, type=click.Choice(["methods", "tables", "speed"]))
@click.option("--method", "methods", multiple=True, type=click.Choice(list(FITS)))
def main(device, parts, methods):
    if device == "simulated":
        with simulated_gpu() as faults:
            failures = run(DEVICE, parts, methods)
        click.echo("\n".join(sorted(faults)) or "Nothing that a GPU would refuse.")
        failures += len(faults)
    else:
        failures = run(choose_device(device), parts, methods)
    if failures:
        raise click.ClickException(f"{failures} checks failed")


if __name__ == "__main__":
    try:
        main()
    except simkt.SimktError as error:
        raise SystemExit(f"Error: {error}") from error
