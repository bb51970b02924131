"""Every command and Python entry point, whole process: python benchmarks/speed.py WHAT FOLDER

WHAT is small, full or many. FOLDER keeps the simulated shots between runs.
"""

import os
import random
import shutil
import sys
from pathlib import Path

from common import process, rig, show, timed

from lfrig.rig.capture import Session
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import FULL_SIZE

SIZES = {"small": (1800, 1200), "full": FULL_SIZE, "tiny": (1200, 800)}
HOMES = {
    "read_light_field": "decode.layouts",
    "read_h5_hr": "decode.lightfield_file",
    "ViewRenderer": "sr.inference",
    "super_resolve": "sr.inference",
    "load_model": "sr.models",
    "restore": "sr.restoration.pairs",
    "Session": "rig.capture",
    "Workspace": "rig.workspace",
}
WARP_INPUTS = "read_light_field(PAIR, 3)[0], read_h5_hr(PAIR, 2), load_model('warp')"
# The other documented functions are what the commands call, with nothing but printing round them.
ENTRY_POINTS = {
    "read_light_field, all views": "read_light_field(PAIR)",
    "read_light_field, 3x3": "read_light_field(PAIR, 3)",
    "load_model": "load_model('hlfssr')",
    "super_resolve, warp": f"super_resolve({WARP_INPUTS})",
    "ViewRenderer.at, 10 views": f"r = ViewRenderer({WARP_INPUTS}); [r.at(n / 10, 0) for n in range(10)]",
    "restore": "restore(read_light_field(PAIR)[0], read_h5_hr(PAIR, 2), load_model('warp'))",
    "Session.shoot, 2 shots": "s = Session(Workspace('.')).__enter__(); s.shoot(); s.shoot()",
}


def shots(folder, size, boards=15, scenes=3):
    root = folder / size
    if not root.exists():
        Workspace.create(root, simulated=True).configure(
            simulator={"seed": 77, "width": SIZES[size][0], "height": SIZES[size][1]}
        )
        with Session(Workspace(root)) as session:
            for kind in ["dark", "white", "chart", *["board"] * boards, *["scene"] * scenes]:
                session.shoot(kind)
    return Workspace(root)


def linked_copy(workspace, root, scenes=None):
    """A fresh workspace whose raws are hard links; its scenes repeat the rendered ones up to that number."""
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(
        workspace.root, root, copy_function=lambda a, b: (os.link if a.endswith(".dng") else shutil.copy)(a, b)
    )
    copy, originals = Workspace(root), [shot for shot in workspace.shots() if shot.kind == "scene"]
    for n in range(len(originals), scenes or 0):
        shot = originals[n % len(originals)]
        name = f"scene-{n + 1:03}"
        shutil.copytree(
            workspace.shot_folder(shot.name),
            copy.shot_folder(name),
            copy_function=os.link,
            ignore=shutil.ignore_patterns("shot.json"),
        )
        shot.changed(name=name, number=100 + n).write(copy.shot_folder(name) / "shot.json")
    return copy


def commands(folder, size):
    root = linked_copy(shots(folder, size), folder / "work").root
    out, pair = root / "out", root / "dataset/pairs/scene-001.h5"
    white, scene = (root / "shots" / name for name in ("white-001", "scene-001"))
    for words in [
        ["--help"],
        ["init", out / "new"],
        ["status"],
        ["doctor"],
        ["cameras"],
        ["targets"],
        ["calibrate"],
        ["check"],
        ["build-dataset"],
        ["verify"],
        ["preview"],
        ["preview", "--scale", 4],
        ["meter"],
        ["align", "--count", 1],
        ["capture"],
        ["import", "--lf", scene / "lf.dng", "--hr", root / "shots/scene-002/hr.dng"],
        ["lattice", white / "lf.dng"],
        ["decode", scene / "lf.dng", "--white", white / "lf.dng", "-o", out / "lf.h5"],
        ["decode", scene / "lf.dng", "--white", white / "lf.dng", "-o", out / "views"],
        ["depth", pair, "-o", out / "depth"],
        ["refocus", pair, "-o", out / "focus.png"],
        ["sr", pair, "--model", "warp", "-o", out / "warp.h5"],
        ["sr", pair, "--model", "mpvr", "-o", out / "mpvr.h5"],
        ["sr", pair, "--model", "hlfssr", "-o", out / "hlfssr.h5"],
        ["sr", pair, "--views", 1, "--depth", out / "restored-depth", "-o", out / "restored"],
        ["train", "--model", "warp", "--steps", 12, "--batch", 2, "-o", out / "tuned.safetensors"],
        ["edit", "scene-003", "--tag", "tested"],
        ["reject", "scene-003"],
        ["bind"],
        ["evaluate", root / "dataset", "--model", "warp", "--split", "all", "--lpips", "none"],
        *(
            ["export", pair, "--to", layout, "-o", out / "exports" / layout]
            for layout in ("mat", "basiclfsr", "hci", "eslf", "views", "gif")
        ),
    ]:
        show(" ".join(word.name if isinstance(word, Path) else str(word) for word in words), rig("-C", root, *words))
    show("sr, all 19x19 views at x4", rig("sr", pair, "--views", 19, "--stride", 1, "--scale", 4, "-o", out / "all.h5"))
    os.chdir(root)
    for name, code in ENTRY_POINTS.items():
        imports = "".join(f"from lfrig.{module} import {item}; " for item, module in HOMES.items() if item in code)
        show(name, process(sys.executable, "-c", f"{imports}PAIR = {str(pair)!r}; {code}"))
    for luma in (False, True):
        print(f"Patches, luma={luma}: {patch_ms(root / 'dataset', luma):.2f} ms each")
    os.chdir(folder)
    shutil.rmtree(root)


def patch_ms(dataset, luma, count=1000):
    from lfrig.sr.patches import Patches

    patches = Patches(dataset, None, luma=luma)
    order = random.Random(0).choices(range(len(patches)), k=count)

    def read_all():
        for n in order:
            patches[n]  # and let it go, as a loader does

    return timed(read_all)[0] / count * 1000


def many(folder):
    """The usual number of scenes and ten times that, on a small sensor."""
    calibrated = linked_copy(shots(folder, "tiny", boards=0), folder / "calibrated")
    for command in ("calibrate", "check"):
        rig("-C", calibrated.root, command)
    for count in (189, 1890):
        root = linked_copy(calibrated, folder / "work", count).root
        for words in ("build-dataset", "build-dataset", "status", "check", "verify", "edit scene-100 --tag a"):
            show(f"{count} scenes: {words}", rig("-C", root, *words.split()))
        shutil.rmtree(root)


if __name__ == "__main__":
    what, folder = sys.argv[1], Path(sys.argv[2]).absolute()
    if what == "many":
        many(folder)
    else:
        commands(folder, what)
