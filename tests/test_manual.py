import re
from pathlib import Path

import pytest

from lfrig.cli import COMMANDS
from lfrig.sr.models import load_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(code.replace("NAME", "scene-001"), names)
    return names


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples(ROOT / "docs/python.md")
    assert names["between"].shape == names["hr"].shape and names["patch"]["hr"].shape == (64, 64, 3)


def test_the_manuals_own_network_loads(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/paper.md").read_text(), re.DOTALL)
    (tmp_path / "net.py").write_text(code)
    assert load_model(f"{tmp_path}/net.py:Net", 4).network.views == 3


def test_the_h5py_examples_run(finished_workspace, monkeypatch):
    for folder, page in [("", ROOT / "docs/formats.md"), ("dataset", finished_workspace / "dataset/README.md")]:
        monkeypatch.chdir(finished_workspace / folder)
        names = run_examples(page)
        assert names["view"].mean() == pytest.approx(names["hr"].mean(), rel=0.02)


def test_every_command_is_listed_with_options_that_exist(rig):
    listed = dict(re.findall(r"^\| `([a-z-]+)(.*?)` \|", (ROOT / "docs/commands.md").read_text(), re.MULTILINE))
    assert set(listed) == set(COMMANDS)
    for command, usage in listed.items():
        assert set(re.findall(r"--[a-z-]+", usage)) <= set(re.findall(r"--[a-z-]+", rig(command, "--help")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (target, anchor)
