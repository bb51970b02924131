"""Random histories of a lab: imports in any order, bumps, lamps, rejections, edits, damage and kills.

LFRIG_HISTORIES says how many are tried, and LFRIG_HISTORY_SEED which.
"""

import hashlib
import os
import pickle
import shutil
import tempfile
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from lab import files, manifest_of, name_of, pixels_of, scene, targets
from lfrig.decode.errors import RigError
from lfrig.decode.support.files import sha256
from lfrig.decode.verify import verify_dataset
from lfrig.rig.calibrate import calibrate
from lfrig.rig.dataset import build_dataset
from lfrig.rig.importing import import_shots
from lfrig.rig.status import status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.edit import Edit, edit_shots, reject_shots

HISTORIES = int(os.environ.get("LFRIG_HISTORIES", 2))
SEED = int(os.environ.get("LFRIG_HISTORY_SEED", 0))
# Each is imported as a whole. The lamp changes on the first day, and the aperture on the second.
BATCHES = [
    targets(0, kinds=("white", "chart")),
    targets(2, kinds=("board",) * 3),
    [scene(0, 10)],
    [("chart", 0, 20, "first", True)],
    [scene(1, 21, "crept", True)],
    [("board", 7, 22, "crept")],
    [scene(2, 99, "stopped down", True)],
    targets(100, "stopped down", ("white", "board", "board", "board")),
]
SHOTS = [shot for batch in BATCHES for shot in batch]
REMAKEABLE = ["dataset/manifest.json", "shots/*/review.json", "calibrations/*/*.h5", "calibrations/in-use.json"]
# These answer from pixels alone, and every history holds the same few, so their answers are remembered.
PURE = [
    *(f"lfrig.rig.calibrate.judging.{name}" for name in ("recognise", "measure_lenslets", "has_lattice", "shake_px")),
    "lfrig.rig.calibrate.measuring.micro_image_drift",
    "lfrig.calibration.registration.shot.micro_image_drift",
    "lfrig.calibration.lenslets.flat.measure_lenslets",
    "lfrig.calibration.colour.chart_shot.find_chart",
    "lfrig.calibration.colour.chart_shot.fit_colour",
    "lfrig.calibration.geometry.board.rough_corners",
]
any_shot = st.integers(0, len(SHOTS))


class Killed(BaseException):
    pass


@contextmanager
def killed_at(write):
    """Every file reaches its place by a rename, so the work is cut off before one of those, and all after it."""
    count = 0

    def deadly(usual):
        def renamed(path, target):
            nonlocal count
            count += 1
            if count >= write:
                raise Killed
            return usual(path, target)

        return renamed

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("rename", "replace"):
            patch.setattr(Path, name, deadly(getattr(Path, name)))
        yield


def remembered(function):
    answers = {}

    def answer(*arguments, **options):
        parts = [getattr(getattr(given, "white", given), "planes", given) for given in arguments]
        key = hashlib.sha1(pickle.dumps([parts, options])).digest()
        if key not in answers:
            answers[key] = function(*arguments, **options)
        return answers[key]

    return answer


def build(workspace):
    with suppress(RigError):  # there may be nothing to build yet
        build_dataset(workspace, views=3, scales=[2])


def try_to_calibrate(workspace):
    with suppress(RigError):
        calibrate(workspace)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.workspace = Workspace.create(self.folder / "lab")
        self.imported, self.damaged, self.pairs = {}, set(), {}

    def pick(self, number):
        shots = self.workspace.shots()
        return shots[number % len(shots)]

    def add(self, shot):
        lf, hr = files(*shot)
        self.imported[sha256(lf)] = shot
        import_shots(self.workspace, None, lf, hr, name_of(shot))
        self.damaged.discard(sha256(lf))

    @initialize(order=st.permutations(BATCHES), count=st.integers(3, len(BATCHES)))
    def begin(self, order, count):
        for shot in (shot for batch in order[:count] for shot in batch):
            self.add(shot)

    @rule(batch=st.sampled_from(BATCHES), write=st.none() | st.integers(1, 7))
    def import_files(self, batch, write):
        with killed_at(write or np.inf):
            for shot in batch:
                self.add(shot)

    @rule(write=st.none() | st.integers(1, 12))
    def calibrate_and_build(self, write):
        with killed_at(write or np.inf):
            try_to_calibrate(self.workspace)
            build(self.workspace)

    @rule(number=any_shot)
    def reject_or_restore(self, number):
        shot = self.pick(number)
        reject_shots(self.workspace, [shot.name], not shot.rejected)

    @rule(
        number=any_shot, change=st.sampled_from(["name", "tag", "group", "split"]), write=st.none() | st.integers(1, 3)
    )
    def edit(self, number, change, write):
        shot = self.pick(number)
        values = {"name": f"{shot.name}x", "tag": ["glass"], "group": "shelf", "split": "test"}
        with killed_at(write or np.inf):
            edit_shots(self.workspace, [shot.name], Edit(**{change: values[change]}))

    @rule(number=any_shot)
    def damage_a_raw(self, number):
        shot = self.pick(number)
        path = self.workspace.raw_path(shot, "hr")
        path.write_bytes(path.read_bytes()[:9000])
        self.damaged.add(shot.files["lf"].sha256)

    @rule(pattern=st.sampled_from(REMAKEABLE), number=any_shot)
    def damage_what_can_be_made_again(self, pattern, number):
        if paths := sorted(self.workspace.root.glob(pattern)):
            paths[number % len(paths)].write_bytes(b"damaged")

    @rule()
    def do_as_status_says(self):
        """A step that needs no camera must lead on to another, within a few."""
        for _ in range(3):
            step = status(self.workspace).next
            if step == "`rig calibrate`":
                try_to_calibrate(self.workspace)
            elif step.startswith("`rig build-dataset`"):
                build_dataset(self.workspace, views=3, scales=[2])
            else:
                return
        raise AssertionError(f"status keeps saying {step}")

    @invariant()
    def no_raw_is_lost(self):
        for shot in self.workspace.shots():
            assert self.workspace.raws_are_whole(shot) or shot.files["lf"].sha256 in self.damaged

    @invariant()
    def no_pair_is_lost_that_cannot_be_made_again(self):
        on_disk = {sha256(path) for path in self.workspace.dataset_folder.glob("pairs/*.h5")}
        assert all(digest in on_disk for source, digest in self.pairs.items() if source in self.damaged)
        with suppress(FileNotFoundError, ValueError):
            listed = manifest_of(self.workspace.dataset_folder)["pairs"]
            self.pairs = {pair["source"]: pair["sha256"] for pair in listed if not pair["next_sha256"]}
            assert not [name for name in verify_dataset(self.workspace.dataset_folder)[1] if name.startswith("pairs")]

    def teardown(self):
        """With its raws restored, the dataset must equal the one that the same shots give in one go."""
        for source in list(self.damaged):
            self.add(self.imported[source])
        fresh = Workspace.create(self.folder / "fresh")
        for shot in sorted(self.workspace.shots(), key=lambda shot: shot.files["lf"].exif.taken):
            ((added, _),) = import_shots(fresh, None, *files(*self.imported[shot.files["lf"].sha256]), shot.name).added
            fresh.save(added.changed(**shot.model_dump(include={"rejected", "tags", "group", "split"})))
        ours, theirs = (self.finished(workspace) for workspace in (self.workspace, fresh))
        np.testing.assert_equal(ours, theirs)
        shutil.rmtree(self.folder)

    def finished(self, workspace):
        try_to_calibrate(workspace)
        build(workspace)
        folder = workspace.dataset_folder
        pairs = manifest_of(folder)["pairs"] if folder.exists() else []
        # A pair whose calibration shots have all been rejected is kept, but says that it is out of date.
        current = [pair for pair in pairs if not pair["out_of_date"]]
        return {pair["name"]: [pair["split"], pair["tags"], pixels_of(folder, pair["name"])] for pair in current}


def test_no_history_loses_anything_or_changes_the_dataset(monkeypatch):
    for name in PURE:
        module, function = name.rsplit(".", 1)
        monkeypatch.setattr(name, remembered(getattr(import_module(module), function)))
    chosen = settings(
        max_examples=HISTORIES,
        stateful_step_count=8,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(History), settings=chosen)
