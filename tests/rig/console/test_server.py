import ast
import json
import re
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from operator_page import console
from starlette.datastructures import URL

from lfrig.decode.errors import explained
from lfrig.rig.console.server import kept_token, refusal
from lfrig.rig.console.wording import in_page_terms

ROOT = Path(__file__).parents[3]


def ask(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(
        "GET" if body is None else "POST", path, json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    return connection.getresponse().status


def test_other_sites_and_files_outside_the_workspace_are_refused(workspace, tmp_path):
    (tmp_path / "outside.html").write_text("not the workspace's")
    (workspace.root / "previews/scene-001.html").symlink_to(tmp_path / "outside.html")
    with console(workspace.root) as url:
        assert ask(url, "/preview?name=scene-003") == ask(url, "/align", {"on": False}, Origin=url.rstrip("/")) == 200
        assert ask(url, "/stored", Host="lab.example") == ask(url, "/build", {}, Origin="http://lab.example") == 403
        assert ask(url, "/preview?name=../../outside") == ask(url, "/report?id=..") == 400
        assert ask(url, "/preview?name=scene-001") == 404
        assert ask(url, "/settings", {"lf": {"shutter": "soon"}}) == 422 and ask(url, "/board.pdf") == 200


@pytest.mark.parametrize(
    ("query", "cookies", "allowed"),
    [({}, {}, False), ({"token": "ç"}, {}, False), ({"token": "key"}, {}, True), ({}, {"lfrig_token": "key"}, True)],
)
def test_away_from_loopback_the_token_is_needed(query, cookies, allowed):
    request = SimpleNamespace(url=URL("http://bench:8090/"), headers={}, query_params=query, cookies=cookies)
    assert (refusal(request, "key") is None) == allowed


def test_the_token_is_kept_until_a_new_one_is_asked_for():
    first = kept_token()
    assert kept_token() == first != kept_token(renew=True)


def test_no_message_that_can_reach_the_page_sends_the_operator_to_a_command_that_the_console_blocks():
    folders = [
        "calibration",
        "decode/optics",
        *(f"rig/{n}" for n in ("calibrate", "cameras", "capture", "dataset", "workspace")),
    ]
    messages = []
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        tree = ast.parse(path.read_text())
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        parts = {id(part) for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in ast.walk(tree):
            if isinstance(node, ast.JoinedStr):
                messages.append("".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values))
            elif isinstance(node, ast.Constant) and id(node) not in docstrings | parts:
                messages.append(str(node.value))
    named = {command for text in messages for command in re.findall(r"[“`]rig ([\w-]+)", in_page_terms(text))}
    assert sum("`rig " in text for text in messages) > 15
    assert named <= {"doctor", "init", "import"}  # for faults of the machine, which no page can mend


def test_a_fault_of_the_system_is_told_without_its_number():
    assert explained(FileNotFoundError(2, "No such file or directory", "a.dng")) == "a.dng: No such file or directory"
