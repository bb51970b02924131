"""The console in headless Chromium: python benchmarks/console.py preview|many FOLDER (as for speed.py)"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import rig
from playwright.sync_api import sync_playwright
from speed import linked_copy, shots

what, folder = sys.argv[1], Path(sys.argv[2]).absolute()
workspace = linked_copy(
    shots(folder, "full") if what == "preview" else shots(folder, "tiny", boards=0), folder / "console"
)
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


try:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{url}#capture")
        page.get_by_text("lf 100%").wait_for()
        for number in range(4, 7 if what == "preview" else 204):
            name = shoot(page, number)
            if what == "preview":
                downloaded = max(path.stat().st_mtime for path in workspace.shot_folder(name).glob("*.dng"))
                judged = (workspace.shot_folder(name) / "review.json").stat().st_mtime
                page.frame_locator("#latest-preview").get_by_role("heading", name=name).wait_for()
                page.frame_locator("#latest-preview").get_by_text("View 0.0").wait_for()
                print(
                    "after the download: "
                    f"judged in {judged - downloaded:.1f} s, on screen in {time.time() - downloaded:.1f} s"
                )
            elif number % 50 == 3 or number == 23:
                resident = Path(f"/proc/{server.pid}/status").read_text().split("VmRSS:")[1].split()[0]
                print(f"after {number - 3} shots: {int(resident) / 1024:.0f} MiB", flush=True)
        if what == "many":
            page.goto("about:blank")
            began = time.perf_counter()
            page.goto(f"{url}#review")
            page.wait_for_function("document.querySelector('#gallery img')?.naturalWidth")
            print(
                f"a gallery of {page.locator('#gallery .shot').count()} shots opens in "
                f"{time.perf_counter() - began:.2f} s"
            )
finally:
    server.terminate()
    server.wait()
    shutil.rmtree(workspace.root)
