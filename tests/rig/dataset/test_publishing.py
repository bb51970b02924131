import csv
import json

import mlcroissant
import yaml

from lfrig.decode.sensor.exif import read_exif
from lfrig.rig.workspace.config import SIMULATED_MODEL

CREDITS = {
    "title": 'Glass & "gloss": 光',
    "authors": ["Family, Given", "The Optics Group"],
    "license": "cc by 4.0",
    "citation": "@misc{glass,\n  title = {Glass \\& gloss}\n}",
}


def test_credits_reach_the_card_and_the_metadata(workspace, rig):
    folder = workspace.dataset_folder
    assert not (folder / "CITATION.cff").exists()  # it would need authors
    settings = workspace.root / "rig.toml"
    settings.write_text(settings.read_text().replace('licence = ""', ""))
    workspace.configure(dataset=CREDITS)
    assert "build-dataset" in rig("-C", workspace.root, "status", "--json")["next"]
    rig("-C", workspace.root, "edit", "scene-001", "--tag", "glass", "--note", "a vase", "--split", "test")
    assert rig("-C", workspace.root, "build-dataset", "--json")["built"] == []

    card = (folder / "README.md").read_text()
    assert "**Simulated:** 3 of" in card and "The Optics Group" in card and r"{Glass \& gloss}" in card
    cff = yaml.safe_load((folder / "CITATION.cff").read_text())
    assert (cff["title"], cff["license"]) == (CREDITS["title"], "CC-BY-4.0") and "simulated" in cff["abstract"]
    assert cff["authors"] == [{"family-names": "Family", "given-names": "Given"}, {"name": "The Optics Group"}]
    croissant = mlcroissant.Dataset(folder / "croissant.json")
    first = next(iter(croissant.records("pairs")))
    assert [first[f"pairs/{key}"] for key in ("split", "tags", "note")] == ["test", "glass", "a vase"]

    (folder / "croissant.json").write_text((folder / "croissant.json").read_text() + " ")
    (folder / "CITATION.cff").unlink()
    (folder / "pairs/stray.h5").touch()
    found = rig("verify", folder, "--json", status=1)
    assert set(found["problems"]) == {"croissant.json", "CITATION.cff"}
    assert "does not list pairs/stray.h5" in rig("verify", folder, status=1)


def test_a_labs_own_citation_file_is_kept(workspace, rig):
    own = workspace.dataset_folder / "CITATION.cff"
    own.write_text("title: ours")
    workspace.configure(dataset={"authors": ["The Optics Group"]})
    rig("-C", workspace.root, "build-dataset")
    assert own.read_text() == "title: ours"
    assert own.name in json.loads((workspace.dataset_folder / "manifest.json").read_text())["files"]


def test_a_simulated_raw_says_so_when_it_is_imported(workspace):
    shot = workspace.shot("scene-001").changed(serials=[])
    assert read_exif(workspace.raw_path(shot, "lf")).model == SIMULATED_MODEL and shot.simulated
    assert not shot.changed(files={}).simulated


def test_an_export_keeps_the_splits(workspace, tmp_path, rig):
    rig("-C", workspace.root, "edit", "scene-001", "scene-003", "--split", "train")
    rig("-C", workspace.root, "edit", "scene-002", "--split", "test")
    rig("-C", workspace.root, "build-dataset")
    rig("-C", workspace.root, "export", "--to", "basiclfsr", "--split", "test", "-o", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.h5")] == ["scene-002.h5"]
    rows = csv.DictReader((tmp_path / "out/splits.csv").read_text().splitlines())
    assert [row["split"] for row in rows] == ["train", "test", "train"]
