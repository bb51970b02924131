"""The pages, in a real browser."""

import re
from dataclasses import replace

from firefox import firefox

from lfrig.rig.calibrate.report import report_page
from lfrig.rig.preview import preview


def pixels(page, canvas):
    return page.evaluate(f"document.getElementById('{canvas}').toDataURL()")


def test_the_preview_drags_wipes_and_refocuses_with_nothing_fetched(workspace, rig, page):
    name = "R&D's {{ 7 }} `vase`"
    rig("-C", workspace.root, "capture", "--name", name)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(preview(workspace).page.as_uri())
    page.get_by_text("View 0.0, 0.0").wait_for()
    assert page.inner_text("h1") == name and len([url for url in requests if not url.startswith("data:")]) == 1
    assert pixels(page, "across-0") != pixels(page, "across-1")
    assert page.evaluate("document.getElementById('across-0').height") >= 11  # views enough to show a slope

    seen = {pixels(page, "view")}
    page.drag_and_drop("#view", "#view", source_position={"x": 200, "y": 150}, target_position={"x": 100, "y": 150})
    assert "View 1.0, 0.0" in page.inner_text("#state")
    seen.add(pixels(page, "view"))
    page.fill("#wipe", "0.1")
    seen.add(pixels(page, "view"))
    page.click("#refocus")
    page.click("#view", position={"x": 400, "y": 30})
    assert re.search(r"Focused at (\d+ mm|over 10 m)", page.inner_text("#state"))
    seen.add(pixels(page, "view"))
    page.fill("#aperture", "3")
    seen.add(pixels(page, "view"))
    page.select_option("#before", "hr")
    assert len(seen | {pixels(page, "view")}) == 6


def test_the_previews_depth_scale_is_in_millimetres(workspace, page):
    page.goto(preview(workspace, "scene-001").page.as_uri())
    page.get_by_text("View 0.0, 0.0").wait_for()
    page.click("#depth")
    near, far = (int(page.inner_text(end).removesuffix(" mm")) for end in ("#near", "#far"))
    assert 690 < near < 790 and 850 < far < 950  # the table top reaches 8 cm before the focus, and 9 behind


def test_the_viewer_works_in_firefox(workspace):
    with firefox() as browser:
        browser.open((workspace.root / "previews/scene-003.html").as_uri())
        seen = browser.evaluate(
            """(async () => {
                const byId = (id) => document.getElementById(id);
                for (let n = 0; n < 600 && !byId("state").textContent; n++) {
                    await new Promise((resume) => setTimeout(resume, 50));
                }
                const pictures = [byId("view").toDataURL()];
                const steps = [
                    () => byId("view").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" })),
                    () => Object.assign(byId("before"), { value: "hr" }).dispatchEvent(new Event("change")),
                    () => byId("refocus").click(),
                    () => byId("depth").click(),
                ];
                for (const step of steps) pictures.push((step(), byId("view").toDataURL()));
                return `${new Set(pictures).size} ${byId("view").clientWidth} ${byId("state").textContent}`;
            })()"""
        )
    pictures, width, *state = seen.split()
    assert (pictures, state[0]) == ("5", "Focused") and int(width) > 500


def test_the_report_shows_its_verdicts_and_all_its_pictures(workspace, page):
    page.goto((workspace.calibration_folder("0001") / "report.html").as_uri())
    assert page.locator("td.good").count() == 10
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 11
    assert page.inner_text("#overall").startswith("Passed")
    errors = [float(cell) for cell in page.locator("#boards td:nth-child(3)").all_inner_texts()]
    assert len(errors) >= 3 and errors == sorted(errors, reverse=True)


def test_the_report_names_the_board_to_reject_and_says_when_it_has_no_depth(workspace, calibrated, page):
    outcome, record = calibrated[2], workspace.calibration("0001")
    bad = replace(outcome, bundle=replace(outcome.bundle, held_out_px=outcome.bundle.held_out_px | {"board-3": 0.4}))
    page.set_content(report_page(record, bad))
    assert re.match(r"board-3.*Reject this one", page.locator("#boards tr.poor").inner_text(), re.DOTALL)
    summary = {name: part for name, part in record.summary.items() if name != "intrinsics"}
    page.set_content(report_page(record.model_copy(update={"summary": summary}), replace(outcome, bundle=None)))
    assert "no depth" in page.inner_text("#overall.poor") and "`" not in page.inner_text("body")


def test_the_contact_sheet_parts_the_split_from_the_tags(workspace, rig, page):
    rig("-C", workspace.root, "edit", "scene-001", "--tag", "test", "--split", "train")
    rig("-C", workspace.root, "reject", "scene-002", "scene-003")
    rig("-C", workspace.root, "build-dataset")
    page.goto((workspace.dataset_folder / "contact-sheet.html").as_uri())
    assert (page.inner_text("h1"), page.inner_text(".split")) == ("1 pair", "train")
    assert "Tags: test" in page.inner_text("figcaption")
