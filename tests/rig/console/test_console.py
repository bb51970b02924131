import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from starlette.datastructures import URL

from bench_rig import Bench
from lfrig.rig.align.gauges import Aligner
from lfrig.rig.capture import Session
from lfrig.rig.console.server import refusal
from lfrig.rig.preview import has_current_page
from lfrig.rig.workspace import Workspace

PATIENCE_MS = 120_000


@contextmanager
def console(root):
    server = subprocess.Popen(
        [sys.executable, "-m", "lfrig.cli", "-C", root, "console", "--port", "0"],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        yield next(word for word in server.stderr.readline().split() if word.startswith("http://127.0.0.1:"))
    finally:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]


def ask(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(
        "GET" if body is None else "POST", path, json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    return connection.getresponse().status


def test_from_an_empty_workspace_to_a_preview_and_a_dataset(tmp_path, page, rig):
    Workspace.create(tmp_path, simulated=True).configure(simulator={"width": 1800, "height": 1200})
    page.set_default_timeout(PATIENCE_MS)
    with console(tmp_path) as url:
        page.goto(url)
        for step in ["dark 1/1", "white 1/1", "chart 1/1", "board 1/10", "board 2/10", "board 3/10"]:
            page.locator("#run-calibration:enabled").wait_for()
            page.get_by_text("lf 100%").wait_for()
            page.keyboard.press("Space")
            page.get_by_text(step).wait_for()
        assert "hold the board" in page.inner_text("#judged")
        page.click("#run-calibration")
        page.get_by_text("Calibration 0001 is ready").wait_for()

        page.click("text=Capture")
        page.fill("#name", "vase & jug")
        page.fill("#tags", "<img src=x>, blue")
        page.keyboard.press("Enter")
        page.frame_locator("#latest-preview").get_by_text("View 0.0, 0.0").wait_for()
        assert "1 of 189" in page.inner_text("#count") and "<img src=x> · blue" in page.inner_text("#last")
        assert "console --port 0` (process" in rig("-C", tmp_path, "capture", status=1)
        page.keyboard.press("r")
        page.locator("#last").get_by_text("vase & jug-002").wait_for()

        page.click("text=Review")
        page.get_by_text("rejected by the operator").wait_for()
        assert page.locator("#gallery .shot").count() == 8
        page.click("#build")
        page.get_by_text("The dataset has 1 pairs").wait_for()

        page.click("text=Align")
        page.fill("input[name=aperture]", "-0.8")
        page.click("#align-toggle")
        page.get_by_text("gaps: open the aperture").wait_for()


def test_a_camera_that_drops_out_comes_back_without_a_restart(tmp_path, page):
    bench = Bench(tmp_path, timeout_s=3)
    page.set_default_timeout(PATIENCE_MS)
    with console(tmp_path) as url:
        page.goto(url)
        page.get_by_text("hr 100%").wait_for()
        bench.bodies["hr"].unplug()
        page.get_by_text("Cameras offline").wait_for()
        bench.bodies["hr"].replug()
        page.get_by_text("hr 100%").wait_for()
    bench.close()


def test_the_gallery_opens_directly_and_shows_a_stored_preview_until_it_is_outdated(workspace, page):
    stored = workspace.root / "previews/scene-003.html"
    stored.touch()
    written = stored.stat().st_mtime_ns
    page.set_default_timeout(PATIENCE_MS)
    with console(workspace.root) as url:
        page.goto(f"{url}#review")
        page.wait_for_function("document.querySelector('#gallery img')?.naturalWidth")
        page.get_by_role("button", name="Look").first.click()
        page.frame_locator("#chosen-preview").get_by_text("View 0.0, 0.0").wait_for()
    assert stored.stat().st_mtime_ns == written
    workspace.save(workspace.shot("scene-003").changed(bound_to="0001"))
    assert not has_current_page(workspace, "scene-003")


def test_other_sites_and_files_outside_the_workspace_are_refused(workspace, tmp_path):
    (tmp_path / "outside.html").write_text("not the workspace's")
    (workspace.root / "previews/scene-001.html").symlink_to(tmp_path / "outside.html")
    with console(workspace.root) as url:
        assert ask(url, "/preview?name=scene-003") == ask(url, "/align", {"on": False}, Origin=url.rstrip("/")) == 200
        assert ask(url, "/stored", Host="lab.example") == ask(url, "/build", {}, Origin="http://lab.example") == 403
        assert ask(url, "/preview?name=../../outside") == ask(url, "/report?id=..") == 400
        assert ask(url, "/preview?name=scene-001") == 404


@pytest.mark.parametrize(
    ("query", "cookies", "allowed"),
    [({}, {}, False), ({"token": "ç"}, {}, False), ({"token": "key"}, {}, True), ({}, {"lfrig_token": "key"}, True)],
)
def test_away_from_loopback_the_token_is_needed(query, cookies, allowed):
    request = SimpleNamespace(url=URL("http://bench:8090/"), headers={}, query_params=query, cookies=cookies)
    assert (refusal(request, "key") is None) == allowed


@pytest.mark.parametrize("way", [1, -1])
def test_each_knob_moves_its_own_gauge_the_right_way(tmp_path, way):
    workspace, aligner = Workspace.create(tmp_path, simulated=True), Aligner()
    first = {
        "array_rotation": 0.5,
        "array_tilt": 0.7,
        "aperture": 0.5,
        "hr_sideways": 0.6,
        "hr_height": -0.6,
        "hr_rotation": -0.6,
    }
    readings = []
    for knobs in [{}, first, {"hr_focus": 1, "relay_focus": 0.3}]:
        workspace.configure(
            simulator={"width": 2400, "height": 1600, "knobs": {name: way * value for name, value in knobs.items()}}
        )
        with Session(workspace) as session:
            aligner.read(session)
        readings.append({gauge.key: gauge for gauge in aligner.gauges})
    rest, turned, blurred = readings
    assert all(rest[key].good for key in ("rotation", "tilt_x", "tilt_y", "fill", "hr_x", "hr_y", "hr_focus"))
    # The hr arm is mirrored, so its sideways shift and its roll read the other way from its height.
    expected = {"rotation": 1.5, "tilt_x": 1.6, "fill": 0.1, "hr_x": 5, "hr_y": 5, "hr_rotation": -2.4}
    for key, change in expected.items():
        assert way * (turned[key].value - rest[key].value) == pytest.approx(change, rel=0.4), key
    assert blurred["hr_focus"].advice == ("focus the hr arm nearer" if way > 0 else "focus the hr arm farther")
    assert blurred["focus_centre"].value < 0.9 * rest["focus_centre"].value <= blurred["focus_centre"].best
