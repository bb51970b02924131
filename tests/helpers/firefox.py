"""The system's own Firefox, through WebDriver BiDi on loopback. Playwright drives only its own build."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count

import pytest
from websockets.sync.client import connect


class Browser:
    def __init__(self, link):
        self.link, self.numbers = link, count()
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("browsingContext.setViewport", context=self.context, viewport={"width": 1360, "height": 850})

    def call(self, method, **parameters):
        number = next(self.numbers)
        self.link.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (answer := json.loads(self.link.recv(120))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.call(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"]["value"]


@contextmanager
def firefox():
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [path, "--headless", "--offline", "--profile", profile, "--remote-debugging-port", "0"]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with connect(f"{address}/session", proxy=None) as link:
                yield Browser(link)
        finally:
            process.terminate()
            process.communicate(timeout=60)
