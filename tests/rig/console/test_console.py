"""An operator's day in a browser."""

import os
import re
import shutil
import socket
import time

from operator_page import at_rest, console, go, press
from playwright.sync_api import expect

import fake_eos
from bench_rig import Bench
from lfrig.rig.workspace import Workspace

MOST_STEPS = 20


def follow_the_page_to_a_pass(page):
    go(page, "Calibrate")
    for _ in range(MOST_STEPS):
        at_rest(page)
        if "Shoot scene" in page.inner_text("#next"):
            break
        assert page.get_attribute("#overall", "class") != "passed"
        press(page, "Space")
    assert "Passed" in page.inner_text("#overall") and not page.locator("#verdicts .poor").count()


def edit_settings(root, old, new):
    path = root / "rig.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_following_the_page_carries_a_day_through_a_bump_to_a_dataset(tmp_path, page, rig):
    Workspace.create(tmp_path, simulated=True).configure(simulator={"width": 1500, "height": 1000})
    with console(tmp_path) as url:
        page.goto(f"{url}#capture")
        press(page, "Space")
        assert "no calibration" in page.inner_text("#last") and "Good" not in page.inner_text("#last")
        assert page.inner_text("#count") == "0 of 189" and "Take a dark shot" in page.inner_text("#next")
        assert "console --port 0` (process" in rig("-C", tmp_path, "capture", status=1)

        go(page, "Calibrate")
        press(page, "Space")
        press(page, "Space")
        page.click("#run-calibration")
        expect(page.locator("#overall.incomplete")).to_contain_text("lacks colour")

        # A board that is not found does not count.
        edit_settings(tmp_path, "columns = 8", "columns = 11")
        at_rest(page)
        page.get_by_text("board 0/10").click()
        expect(page.locator("#judged .poor")).to_contain_text("board")
        assert page.get_by_text("board 0/10").is_visible()
        press(page, "x")
        assert "Restore" in page.inner_text("#reject-target")
        edit_settings(tmp_path, "columns = 11", "columns = 8")

        follow_the_page_to_a_pass(page)
        assert "limit 0.08" in page.inner_text("#verdicts") and "Shoot scene 2 of" in page.inner_text("#next")
        go(page, "Capture")
        frame = page.frame_locator("#latest-preview iframe")
        expect(frame.locator("#state")).to_contain_text("View 0.0, 0.0")

        go(page, "Align")
        page.fill("input[name=aperture]", "-0.5")
        go(page, "Capture")
        press(page, "Space")
        assert "aperture ring turned" in page.inner_text("#last") and page.inner_text("#count") == "1 of 189"
        assert re.search("aperture ring turned.*Take a white shot", page.inner_text("#next"))
        expect(frame.locator("body > .poor").first).to_contain_text("aperture ring turned")
        assert frame.locator("h1").inner_text() == "scene-002"
        bumped_preview = page.get_attribute("#latest-preview iframe", "src")

        go(page, "Review")
        page.click("#build")
        expect(page.locator("#notices")).to_contain_text("Left out 1 scene. scene-002: the aperture ring turned")
        assert "`" not in page.inner_text("body") and "has 1 pair, and is up to date" in page.inner_text("#dataset")

        follow_the_page_to_a_pass(page)
        go(page, "Capture")
        expect(page.locator("#count")).to_have_text("2 of 189")
        expect(page.locator("#latest-preview iframe")).not_to_have_attribute("src", bumped_preview)
        expect(frame.locator("#state")).to_contain_text("View")
        assert "aperture ring" not in frame.locator("body").inner_text()
        go(page, "Review")
        expect(page.locator("#dataset")).to_contain_text("out of date")


def test_keys_do_no_harm_and_what_they_do_can_be_undone(workspace, page):
    def rejected():
        return [shot.name for shot in workspace.shots() if shot.rejected]

    with console(workspace.root) as url:
        page.goto(f"{url}#capture")
        at_rest(page)
        page.keyboard.press("t")
        page.keyboard.type("<img src=x>, blue")
        page.keyboard.press("Escape")
        page.keyboard.press("Space")
        page.keyboard.type("xr")  # during the shot
        at_rest(page)
        assert rejected() == [] and workspace.shots()[-1].tags == ["<img src=x>", "blue"]
        expect(page.locator("#tagging")).to_contain_text("<img src=x> · blue")

        page.keyboard.press("n")
        page.keyboard.type("scene-001")
        press(page, "Enter")
        expect(page.locator("#notices")).to_contain_text("already")
        assert page.input_value("#name") == "scene-001"
        page.keyboard.type("vase & jug")
        press(page, "Enter")
        expect(page.locator("#name")).to_have_value("")
        count = len(workspace.shots())
        page.keyboard.type("red box")
        at_rest(page)
        assert page.input_value("#name") == "red box" and len(workspace.shots()) == count and rejected() == []

        page.keyboard.press("Escape")
        press(page, "x")
        assert rejected() == ["vase & jug"] and "Restore" in page.inner_text("#reject")
        press(page, "u")
        press(page, "r")
        assert rejected() == ["vase & jug"] and "vase & jug-002" in page.inner_text("#last")
        press(page, "u")
        assert rejected() == ["vase & jug-002"]


def test_exposure_is_set_on_the_page_or_in_the_file_and_aligning_stops_when_nobody_watches(workspace, page):
    def readings():
        return page.request.get(f"{url}live").json()["readings"]

    with console(workspace.root) as url:
        page.goto(f"{url}#capture")
        at_rest(page)
        page.select_option("#lf-shutter", "2")
        press(page, "Space")
        assert "shorten its shutter" in page.inner_text("#last").lower()
        page.click("#meter")
        expect(page.locator("#notices")).to_contain_text("Metered")
        assert Workspace(workspace.root).config.lf.shutter < 0.6

        edit_settings(workspace.root, "iso = 100", "iso = fast")
        expect(page.locator("#notices")).to_contain_text("rig.toml")
        count = len(workspace.shots())
        press(page, "Space")
        assert len(workspace.shots()) == count
        edit_settings(workspace.root, "iso = fast", "iso = 200")
        expect(page.locator("#lf-iso")).to_have_value("200")

        go(page, "Align")
        page.fill("input[name=relay_focus]", "0.6")
        page.click("#align-toggle")
        expect(page.locator(".gauge:not(.ok)").first).to_contain_text("of what the optics allow: turn the relay")
        page.goto("about:blank")  # with no word to the server
        deadline = time.monotonic() + 30
        while page.request.get(f"{url}live").json()["aligning"]:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        last = readings()
        time.sleep(3)
        assert readings() <= last + 1


def test_review_finds_opens_and_edits_among_189_scenes(workspace, page):
    model = workspace.shot("scene-001")
    for n in range(186):
        folder = workspace.shot_folder(f"copy-{n:03}")
        shutil.copytree(workspace.shot_folder(model.name), folder, copy_function=os.link)
        workspace.save(model.changed(name=folder.name, number=100 + n, tags=["red"] * (n % 31 == 0), rejected=n == 5))
    cards = page.locator("#gallery .shot")
    with console(workspace.root) as url:
        page.goto(f"{url}#review")
        at_rest(page)
        page.select_option("#filters [name=kind]", "scene")
        expect(cards).to_have_count(189)
        assert "out of date" in page.inner_text("#dataset")
        assert all(
            page.request.get(url + link.get_attribute("href")[1:]).ok for link in page.locator("#overview .bar a").all()
        )
        for name, value, count in [
            ("flag", "in the dataset", 3),
            ("flag", "rejected", 1),
            ("flag", "", 189),
            ("tag", "red", 6),
        ]:
            page.select_option(f"#filters [name={name}]", value)
            expect(cards).to_have_count(count)
        page.select_option("#filters [name=tag]", "")
        page.fill("[name=search]", "SCENE-00")
        expect(cards).to_have_count(3)

        cards.first.click()
        expect(page.locator("#opened-card h2")).to_have_text("scene-003")
        page.keyboard.press("ArrowRight")
        page.reload()
        frame = page.frame_locator("#chosen-preview iframe")
        expect(frame.locator("h1")).to_have_text("scene-002")
        expect(frame.locator("#state")).to_contain_text(" mm")
        assert frame.locator("#view").bounding_box()["width"] > 0.5 * page.viewport_size["width"]

        before = workspace.shot("scene-002")
        for name, value in {"name": "tea pot", "tags": "china, blue", "note": "<b>chipped</b>"}.items():
            page.fill(f"#labels [name={name}]", value)
        page.select_option("#labels [name=split]", "validation")
        page.get_by_text("Save").click()
        expect(page.locator("#opened-card")).to_contain_text("<b>chipped</b>")
        edited = workspace.shot("tea pot")
        assert (edited.tags, edited.split) == (["china", "blue"], "validation")
        press(page, "u")
        assert workspace.shot("scene-002") == before


def test_damage_shows_where_it_is_and_hides_nothing_else(workspace, page):
    scene = workspace.shot("scene-001")
    workspace.raw_path(scene, "hr").write_bytes(b"not a raw")
    (workspace.dataset_folder / "manifest.json").write_text("{")
    with console(workspace.root) as url:
        page.goto(f"{url}#review?shot={scene.number}")
        expect(page.locator("#chosen-preview .poor")).to_contain_text("hr.dng")
        page.click("#close")
        expect(page.locator("#dataset")).to_contain_text("manifest is damaged")
        page.click("#build")
        expect(page.locator("#jobs")).to_contain_text("Building")
        expect(page.locator("#notices")).to_contain_text("Left out 1 scene. scene-001")
        card = page.locator("#gallery .shot", has_text="scene-001")
        expect(card.locator(".poor")).to_contain_text("hr.dng")
        assert page.locator("#gallery .good").count() == 2 and "Errno" not in page.inner_text("body")


def test_a_tablet_sees_a_lost_camera_a_low_battery_and_a_restart_and_carries_on(tmp_path, page):
    bench = Bench(tmp_path, timeout_s=3)
    tablet = ("--host", "127.0.0.2")  # any address but the usual one asks for the token
    with socket.create_server(("127.0.0.2", 0)) as free:
        port = free.getsockname()[1]
    with console(tmp_path, *tablet, port=port) as url:
        assert "token=" in url
        page.goto(url)
        expect(page.locator("#bodies")).to_contain_text("hr 100%")
        bench.bodies["hr"].unplug()
        expect(page.locator("#bodies")).to_have_text("Cameras offline")
        bench.bodies["hr"].properties[fake_eos.BATTERY] = 0
        bench.bodies["hr"].replug()
        expect(page.locator("#bodies .poor")).to_have_text("hr Low")
        expect(page.locator("#notices")).to_contain_text("hr camera's battery is empty")
    expect(page.locator("#bodies")).to_have_text("No contact")

    bench.bodies["hr"].properties[fake_eos.BATTERY] = 2
    bench.workspace.configure(lf={"serial": ""}, hr={"serial": ""})
    with console(tmp_path, *tablet, port=port):
        expect(page.locator("#notices")).to_contain_text("Find the arms")
        page.get_by_text("Settings", exact=True).click()
        page.click("#find-arms")
        expect(page.locator("#bodies")).to_contain_text("hr 100%")
    bench.close()
