"""Pair the files of two card dumps: by time where they have it, and always checked by content."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lfrig.calibration.quality.content import POSES, SAME_SCENE, best_pose, is_featureless, likeness, miniature
from lfrig.decode.errors import RigError
from lfrig.decode.sensor.exif import read_exif
from lfrig.decode.sensor.raw import FRAME_SUFFIXES, RAW_SUFFIXES, read_frame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.progress import Progress, track
from lfrig.decode.support.records import SAME_TIME_S

UNTOLD = 0.01  # the credit for a pair whose content cannot tell
CONTENT_SLACK = 0.25  # how far under the best likeness a true pair may be
REACH = 8  # how far the dumps may be out of step, beyond the difference in their lengths


@dataclass(frozen=True)
class Take:
    path: Path
    time_s: float | None
    miniature: Array | None
    """None if the file is unreadable; it still holds its place in the order."""


def files_under(folder: Path) -> list[Path]:
    """The frames in a folder and its subfolders, without hidden files or a raw's developed copy."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in FRAME_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    raws = {path.with_suffix("") for path in paths if path.suffix.lower() in RAW_SUFFIXES}
    paths = [path for path in paths if path.suffix.lower() in RAW_SUFFIXES or path.with_suffix("") not in raws]
    if not paths:
        raise RigError(f"{folder}: holds no raw, PNG or TIFF files. Name the folder that the card was copied to.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path).lower()))


def pair_files(lf_paths: Sequence[Path], hr_paths: Sequence[Path], progress: Progress) -> list[tuple[Path, Path]]:
    """Pairs in the order shot. A file with no sure partner is in none."""
    with ThreadPoolExecutor(2) as pool:
        pending = [pool.submit(_take, path) for path in [*lf_paths, *hr_paths]]
        takes = [future.result() for future in track(pending, "Reading the dumps", progress)]
    lf, hr = takes[: len(lf_paths)], takes[len(lf_paths) :]
    # Files that all bear one time were stamped by a converter, not by a camera.
    timed = all(None not in (times := {t.time_s for t in side}) and len(times) > len(side) / 2 for side in (lf, hr))
    if timed:
        lf, hr = (sorted(side, key=lambda take: take.time_s or 0) for side in (lf, hr))

    content = _content_scores(lf, hr)
    if timed:
        gaps = np.subtract.outer([take.time_s or 0 for take in lf], [take.time_s or 0 for take in hr])
        # The clocks' offset is the one under which most files meet a partner that shows the same scene.
        credit = np.where(np.isnan(content), UNTOLD, content)
        offsets = np.unique(np.round(gaps[credit > 0], 1))
        closeness = (np.maximum(1 - np.abs(gaps - offset) / SAME_TIME_S, 0) ** 0.25 for offset in offsets)
        scores = max((near * credit for near in closeness), key=lambda s: s.max(1).clip(0).sum(), default=credit)
    elif np.isnan(content).all() and len(lf) != len(hr):
        scores = np.equal.outer([take.path.stem for take in lf], [take.path.stem for take in hr]) * 1.0
    else:
        scores = np.where(np.isnan(content), UNTOLD, content)
    return [(lf[i].path, hr[j].path) for i, j in _in_order(scores)]


def _take(path: Path) -> Take:
    taken = read_exif(path).taken
    try:
        small = miniature(read_frame(path))
    except RigError:
        small = None
    return Take(path, taken.timestamp() if taken else None, small)


def _content_scores(lf: list[Take], hr: list[Take]) -> Array:
    """Above 0 where two files show one scene, below 0 where they do not, and NaN where content cannot say."""
    scores = np.full((len(lf), len(hr)), np.nan)
    telling = {i: t.miniature for i, t in enumerate(lf) if t.miniature is not None and not is_featureless(t.miniature)}
    others = {j: take.miniature for j, take in enumerate(hr) if take.miniature is not None}
    reach = REACH + abs(len(lf) - len(hr))
    trials = [best_pose(telling[i], others[j]) for i in list(telling)[:3] for j in others if abs(i - j) <= reach]
    best, pose = max(trials, key=lambda trial: trial[0], default=(0.0, POSES[0]))
    if best < SAME_SCENE:
        return scores  # these arms are too unlike to compare; `rig build-dataset` checks each pair exactly
    for i, small in telling.items():
        for j, other in others.items():
            score = likeness(small, other, pose) if abs(i - j) <= reach else 0
            scores[i, j] = score - max(SAME_SCENE, best - CONTENT_SLACK)
    return scores


def _in_order(scores: Array) -> list[tuple[int, int]]:
    """The pairs with the greatest total score that keep both dumps in order."""
    total = np.zeros(np.add(scores.shape, 1))
    for i, row in enumerate(scores):
        total[i + 1, 1:] = np.maximum.accumulate(np.maximum(total[i, 1:], total[i, :-1] + row))
    pairs = []
    (i, j) = scores.shape
    while i and j:
        if total[i, j] == total[i - 1, j]:
            i -= 1
        elif total[i, j] == total[i, j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return pairs[::-1]
