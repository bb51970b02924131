"""`rig export`: light fields in other tools' layouts. All hold sRGB-encoded values, cut off at white."""

import csv
import hashlib
import os
from pathlib import Path

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts import files_of, read_light_field, scenes_under
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.layouts.basiclfsr import write_basiclfsr
from lfrig.decode.layouts.eslf import write_eslf
from lfrig.decode.layouts.gif import write_gif
from lfrig.decode.layouts.hci import write_hci
from lfrig.decode.layouts.mat import write_mat
from lfrig.decode.layouts.views import write_views
from lfrig.decode.lightfield import LightField, widest_stride
from lfrig.decode.lightfield_file import is_pair, read_h5_hr
from lfrig.decode.manifest import MANIFEST, Manifest, PairEntry
from lfrig.decode.outputs import Output
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.files import write_bytes
from lfrig.decode.support.progress import Progress, quiet, track

SUFFIXES = {"mat": ".mat", "basiclfsr": ".h5", "hci": "", "eslf": ".eslf.png", "views": "", "gif": ".gif"}
USUAL_VIEWS = {"mat": 5, "basiclfsr": 5, "hci": 9}
"""These layouts cannot mark a view as invalid, so they get a square that lies inside the pupil."""
SPLITS_FILE = "splits.csv"
HR_SCALES = (2, 4, 8)


def export(
    source: Path | str,
    layout: str,
    out: Path | str,
    views: int | None = None,
    stride: int | None = None,
    scale: int = 2,
    progress: Progress = quiet,
    force: bool = False,
    split: str | None = None,
    arrangement: Arrangement = MEASURED,
) -> list[Path]:
    """Each light field of a dataset or a folder, or just one, into the folder `out`.

    A dataset's export has splits.csv too. With a `split`, only its pairs are written.
    """
    source, out = Path(source), Path(out)
    is_dataset = (source / MANIFEST).is_file()
    entries = Manifest.read(source / MANIFEST).pairs if is_dataset else []
    chosen = [entry for entry in entries if split in (None, "all", entry.split)]
    if split not in (None, "all") and not chosen:
        raise RigError(f"{source}: has no pair in a {split} split. Use `rig edit --split`, or leave out --split.")
    paths = [source / entry.path for entry in chosen] if is_dataset else scenes_under(source)
    names = [path.name if path.is_dir() else path.stem.removesuffix(".eslf") for path in paths]
    if len(set(names)) < len(names):
        raise RigError(f"{source}: holds light fields of the same name. Export their folders one by one.")
    targets = [f"{name}{SUFFIXES[layout]}" for name in names]
    # A folder may gather the exports of several sources, so only what this one left there before is replaced.
    part = f"{layout} {hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:16]}"
    part += f" {split}" if split not in (None, "all") else ""
    inputs = [file for path in paths for file in files_of(path)]
    with Output(out, "export", inputs, force).folder(lambda path: path.name in targets, part) as folder:
        for path, target in zip(track(paths, "Exporting", progress), targets, strict=True):
            lf, bits = read_light_field(path, arrangement=arrangement)
            hr = {s: image for s in HR_SCALES if is_pair(path) and (image := read_h5_hr(path, s)) is not None}
            with about(path):
                _write(layout, folder / target, _chosen_views(lf, layout, views, stride), hr, bits, scale)
        if is_dataset:
            _write_splits(folder / SPLITS_FILE, entries)
    return [out / target for target in targets]


def _write_splits(path: Path, entries: list[PairEntry]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "split", "tags", "note", "simulated"])
        writer.writerows([pair.name, pair.split, ",".join(pair.tags), pair.note, pair.simulated] for pair in entries)


def _chosen_views(lf: LightField, layout: str, views: int | None, stride: int | None) -> LightField:
    side = min(lf.valid_views.shape)
    all_at_stride = (side - 1) // 2 // stride * 2 + 1 if stride and stride > 1 else 0
    if count := views or min(USUAL_VIEWS.get(layout, all_at_stride), side):
        lf = lf.select(count, stride or (widest_stride(lf.valid_views, count) if lf.is_dense else 1))
    if layout in USUAL_VIEWS and not lf.valid_views.all():
        raise RigError("some of these views lie outside the pupil. Ask for fewer, or a smaller stride.")
    return lf


def _write(layout: str, target: Path, lf: LightField, hr: dict[int, Array], bits: int, scale: int) -> None:
    match layout:
        case "mat":
            write_mat(target, lf, hr)
        case "basiclfsr":
            write_basiclfsr(target, lf, scale)
        case "eslf":
            write_eslf(target, lf)
        case "gif":
            write_gif(target, lf)
        case "hci":
            write_hci(target, lf)
            _write_hr_images(target, hr, 8)
        case _:
            write_views(target, lf, bits)
            _write_hr_images(target, hr, 16)


def _write_hr_images(folder: Path, hr: dict[int, Array], bits: int) -> None:
    for scale, image in hr.items():
        write_bytes(folder / f"hr_x{scale}.png", encode_png(linear_to_display(image, bits)))
