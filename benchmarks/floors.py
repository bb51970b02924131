"""Commands beside the least work that they need: python benchmarks/floors.py FOLDER [PAIRS]

FOLDER is as for speed.py, and needs 0.2 GB for each pair. The floor of a calibration is to hash and unpack each raw
once. That of a dataset also writes and hashes as many bytes as each pair has. Both use all the cores.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

import rawpy
from common import rig, show, timed
from speed import linked_copy, shots

from lfrig.decode.support.cores import usable_cores
from lfrig.decode.support.files import sha256, write_bytes
from lfrig.decode.support.threads import mapped


def unpack(shot_folder):
    for path in shot_folder.glob("*.dng"):
        sha256(path)
        with rawpy.imread(str(path)) as raw:
            raw.unpack()


def unpack_and_write(data, out, shot_folder):
    unpack(shot_folder)
    write_bytes(out / shot_folder.name, data)
    sha256(out / shot_folder.name)


def compare(name, measured, floor_work, shot_folders):
    show(name, measured)
    floor_s = timed(lambda: list(mapped(floor_work, shot_folders, usable_cores())))[0]
    print(f"its floor is {floor_s:.1f} s, so it takes {measured[0] / floor_s:.2f} times that", flush=True)


folder, pairs = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 189
calibrated = linked_copy(shots(folder, "full"), folder / "calibrated")
shot_folders = list(calibrated.root.glob("shots/*"))
list(mapped(sha256, calibrated.root.glob("shots/*/*.dng")))  # so that neither waits for the disk
compare("calibrate", rig("-C", calibrated.root, "calibrate"), unpack, shot_folders)

rig("-C", calibrated.root, "check")  # `rig capture` registers each scene as it lands
root = linked_copy(calibrated, folder / "work", pairs).root
built = rig("-C", root, "build-dataset")
for words in ("build-dataset", "status"):
    show(f"then {words}", rig("-C", root, words))
data = os.urandom((root / "dataset/pairs/scene-001.h5").stat().st_size)
shutil.rmtree(root / "dataset")
compare(
    f"build-dataset, {pairs} pairs", built, partial(unpack_and_write, data, root / "floor"), root.glob("shots/scene-*")
)
shutil.rmtree(root)
