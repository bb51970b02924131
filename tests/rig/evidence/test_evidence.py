import csv
import re
import shutil
import subprocess

import pytest

import own_network
from lfrig.decode.support.files import sha256

NET = f"{own_network.__file__}:Net"
ODD_NAME = r"[a] R&D_1 $x^2$ 50% <b> \end"


@pytest.fixture(scope="module")
def paper(finished_workspace, tmp_path_factory, rig):
    """From a built dataset to the evidence, with bicubic, warp, the lab's own network and a folder of results."""
    root = shutil.copytree(finished_workspace, tmp_path_factory.mktemp("paper") / "lab")
    for scene, split in [("scene-001", "train"), ("scene-002", "validation"), ("scene-003", "test")]:
        rig("-C", root, "edit", scene, "--split", split)
    rig("-C", root, "build-dataset")
    rig("-C", root, "train", "--model", NET, "--patch", 16, "--batch", 2, "--steps", 20)
    assert rig("-C", root, "preview", "--model", NET, "--json")["weights"] == "Net.safetensors"

    rig("evaluate", root / "dataset", "--inputs", root / "inputs")
    rig("sr", root / "inputs/scene-003", "--model", "bicubic", "-o", root / "theirs/scene-003")
    methods = ["--model", "bicubic", "--model", "warp", "--model", NET, "--results", f"{ODD_NAME}={root / 'theirs'}"]
    rig("-C", root, "evaluate", root / "dataset", *methods, "-o", root / "paper")
    return root / "paper"


def test_the_scores_and_the_table_agree(paper):
    rows = {row["method"]: row for row in csv.DictReader((paper / "scores.csv").read_text().splitlines())}
    psnr = {name: float(row["psnr_db"]) for name, row in rows.items()}
    assert list(rows) == ["bicubic", "warp", "Net", ODD_NAME] and {row["scene"] for row in rows.values()} == {
        "scene-003"
    }
    assert psnr[ODD_NAME] == pytest.approx(psnr["bicubic"], abs=0.02) and psnr["warp"] > psnr["bicubic"] + 1
    assert rows["Net"]["weights_sha256"] == sha256(paper.parent / "weights/Net.safetensors")

    table = (paper / "table.tex").read_text()
    assert re.findall(r"textbf\{(\d\d\.\d\d)\}", table) == [f"{psnr['warp']:.2f}"]
    assert re.search(rf"^Net & 838 & [\d.]+ & {psnr['Net']:.2f} &", table, re.MULTILINE)


def test_pdflatex_compiles_the_table(paper, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    shutil.copy(paper / "table.tex", tmp_path)
    (tmp_path / "main.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "main"], cwd=tmp_path, check=True)
    assert (tmp_path / "main.pdf").stat().st_size > 1000


def test_the_report_shows_every_figure_and_links_to_its_files(paper, page):
    page.goto((paper / "report.html").as_uri())
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
    assert page.locator("td").get_by_text(ODD_NAME, exact=True).count() == 1
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    assert len(links) == 10 and all((paper / link).stat().st_size for link in links)
