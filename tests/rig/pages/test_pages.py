"""The pages, in a real browser."""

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
    assert pixels(page, "across-bicubic") != pixels(page, "across-result")

    seen = {pixels(page, "view")}
    page.drag_and_drop("#view", "#view", source_position={"x": 200, "y": 150}, target_position={"x": 100, "y": 150})
    assert "View 1.0, 0.0" in page.inner_text("#state")
    seen.add(pixels(page, "view"))
    page.fill("#wipe", "0.1")
    seen.add(pixels(page, "view"))
    page.click("#refocus")
    page.click("#view", position={"x": 400, "y": 30})
    assert "disparity -" in page.inner_text("#state")  # the wall lies behind the focal plane
    assert len(seen | {pixels(page, "view")}) == 4


def test_the_report_shows_its_verdicts_and_all_its_pictures(workspace, page):
    page.goto((workspace.calibration_folder("0001") / "report.html").as_uri())
    assert page.locator("td.good").count() == 10
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 12
