"""Make the walk-through's pictures from a simulated rig: python benchmarks/pictures.py. It needs Chromium."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import common
import cv2
import numpy as np
from operator_page import at_rest, console, go
from playwright.sync_api import sync_playwright

from lfrig.decode.support.arrays import linear_to_display
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.targets import staged
from lfrig.rig.workspace import Workspace
from simulated import frame_of

IMAGES = Path(__file__).resolve().parents[1] / "docs/images"
LAPTOP = {"width": 1366, "height": 768}


def side_by_side(pictures):
    return np.hstack([np.pad(picture, [(0, 0), (0, 12)], constant_values=255) for picture in pictures])[:, :-12]


def apertures():
    """Too narrow, right and too wide."""
    rigs = [replace(random_rig(2, (900, 600)), pupil_fill=fill) for fill in (0.65, 0.98, 1.3)]
    crops = [frame_of(rig, "lf", staged("white", 0), shutter_s=0.1).grey()[260:340, 400:500] for rig in rigs]
    shown = [cv2.resize(linear_to_display(crop / crop.max()), None, fx=3, fy=3) for crop in crops]
    cv2.imwrite(IMAGES / "apertures.jpg", side_by_side(shown))


def pages(root):
    Workspace.create(root, simulated=True).configure(simulator={"width": 1800, "height": 1200})
    common.rig("demo", root)
    with sync_playwright() as playwright, console(root) as url:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=LAPTOP)
        page.goto(url)
        for name in ("Calibrate", "Review", "Align"):
            go(page, name)
            at_rest(page)
            if name == "Align":
                page.fill("input[name=aperture]", "-0.5")
                page.click("#align-toggle")
                page.locator(".gauge").first.wait_for()
            page.wait_for_timeout(1500)
            page.screenshot(path=IMAGES / f"{name.lower()}.jpg", quality=75)


apertures()
with tempfile.TemporaryDirectory() as folder:
    pages(Path(folder, "rig"))
