"""The console in headless Chromium: python benchmarks/console.py preview|gallery|memory FOLDER (as for speed.py)"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import rig
from playwright.sync_api import sync_playwright
from speed import linked_copy, shots

LAPTOP = {"width": 1366, "height": 768}
what, folder = sys.argv[1], Path(sys.argv[2]).absolute()
source = shots(folder, "tiny", boards=0) if what == "memory" else shots(folder, "full")
workspace = linked_copy(source, folder / "console", 189 if what == "gallery" else None)
for board in [shot for shot in workspace.shots() if shot.kind == "board"][3:]:
    workspace.save(board.changed(rejected=True))  # three calibrate sooner
rig("-C", workspace.root, "calibrate")
server = subprocess.Popen(
    [sys.executable, "-m", "lfrig.cli", "-C", workspace.root, "console", "--port", "0"],
    stderr=subprocess.PIPE,
    text=True,
)
url = next(word for word in server.stderr.readline().split() if word.startswith("http"))


def shoot(page, number):
    page.locator("#shoot:enabled").wait_for()
    page.keyboard.press("Space")
    page.locator("#last").get_by_text(f"scene-{number:03}").wait_for()
    return f"scene-{number:03}"


def preview(page):
    for number in range(4, 8):
        name = shoot(page, number)
        downloaded = max(path.stat().st_mtime for path in workspace.shot_folder(name).glob("*.dng"))
        judged = (workspace.shot_folder(name) / "review.json").stat().st_mtime
        # The locators' own waits back off to half a second, which would count against the page.
        page.wait_for_function(
            """name => {
                const shown = document.querySelector("#latest-preview iframe")?.contentDocument;
                return shown?.querySelector("h1")?.textContent === name && shown.querySelector("#state")?.textContent;
            }""",
            arg=name,
            polling=50,
        )
        print(
            f"after the download: judged in {judged - downloaded:.1f} s, on screen in {time.time() - downloaded:.1f} s"
        )


def memory(page):
    for count in range(1, 201):
        shoot(page, count + 3)
        if count == 20 or count % 50 == 0:
            resident = Path(f"/proc/{server.pid}/status").read_text().split("VmRSS:")[1].split()[0]
            print(f"after {count} shots: {int(resident) / 1024:.0f} MiB", flush=True)


def gallery(page):
    for _ in range(3):
        page = page.context.browser.new_page(viewport=LAPTOP)  # with nothing cached
        began = time.perf_counter()
        page.goto(f"{url}#review")
        page.wait_for_function(
            """() => {
                const seen = [...document.querySelectorAll("#gallery img")].filter((image) => image.y < innerHeight);
                return seen.length && seen.every((image) => image.naturalWidth);
            }"""
        )
        seconds = time.perf_counter() - began
        print(f"a gallery of {page.locator('#gallery .shot').count()} shots opens in {seconds:.2f} s")
        page.close()


try:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(120_000)
        page.goto(f"{url}#capture")
        page.get_by_text("lf 100%").wait_for()
        page.get_by_text("Loading the networks").wait_for(state="hidden")
        {"preview": preview, "gallery": gallery, "memory": memory}[what](page)
finally:
    server.terminate()
    server.wait()
    shutil.rmtree(workspace.root)
