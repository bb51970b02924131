"""A console in a process of its own, and a page on it."""

import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def console(root, *options, port=0):
    server = subprocess.Popen(
        [sys.executable, "-m", "lfrig.cli", "-C", root, "console", "--port", str(port), *options],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        yield next(word for word in server.stderr.readline().split() if word.startswith("http://127.0.0."))
    finally:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in (errors := server.communicate(timeout=60)[1]), errors


def at_rest(page):
    """Until the page has seen all that came of what it asked the cameras to do."""
    page.set_default_timeout(PATIENCE_MS)
    page.evaluate(
        """async () => {
            const { isBusy } = await import("/static/server.js");
            while (isBusy()) await new Promise((resume) => setTimeout(resume, 30));
        }"""
    )


def press(page, key):
    at_rest(page)
    page.keyboard.press(key)
    at_rest(page)


def go(page, tab):
    page.locator("nav").get_by_text(tab).click()
    expect(page.locator(f"section[data-tab={tab.lower()}]")).to_be_visible()
