"""`rig sr`: from a stored light field, or a whole dataset, to stored light fields."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Any

from lfrig.decode.depth.maps import FILES as DEPTH_FILES
from lfrig.decode.depth.maps import write_depth
from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts import files_of, light_field_writer, read_light_field
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.layouts.views import write_views
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.lightfield_file import is_pair, read_h5, read_h5_hr, views_stored
from lfrig.decode.limits import MAX_SCALE
from lfrig.decode.outputs import Output
from lfrig.decode.provenance import Enlargement
from lfrig.decode.resample.second_picture import SecondPicture
from lfrig.decode.sensor.images import read_photograph
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.data.stored import pair_files, pairs_in_split
from lfrig.sr.inference import stream_views
from lfrig.sr.models import Model, NoSuchScale, default_model, load_model
from lfrig.sr.naming import files_named
from lfrig.sr.restoration.pairs import as_model_takes_it, fallback_warnings
from lfrig.sr.restoration.restored import Restoration

PAIR_VIEWS = 3
PAIR_BITS = 16


def super_resolve_file(
    source: Path | str,
    out: Path | str,
    hr: Path | str | None = None,
    model: str | None = None,
    scale: int | None = None,
    views: int | None = None,
    stride: int | None = None,
    device: str | None = None,
    progress: Progress = quiet,
    force: bool = False,
    split: str | None = None,
    tuned: Path | None = None,
    restore: bool = True,
    depth: Path | str | None = None,
    arrangement: Arrangement = MEASURED,
) -> dict[str, Any]:
    """Returns what was done. Each pair of a dataset, or of its `split`, becomes a folder of views under `out`.

    `hr` may be any second picture of the scene. It has optics of its own, so it is never restored.
    `tuned` and `restore` are as in `load_model`. `depth` is a folder for the depth map of a restored pair.
    """
    source, out, hr = Path(source), Path(out), Path(hr) if hr else None
    request = _Request(model, scale, views, stride, device, tuned, restore and not hr, arrangement)
    named = files_named(model) if model else []
    if pair_files(source):
        if hr or depth or out.suffix.lower() == ".h5":
            raise RigError(f"{source}: is a dataset. It takes no --hr or --depth, and -o must name a folder.")
        pairs = pairs_in_split(source, split or "all")
        return _whole_dataset(pairs, Output(out, "sr", [*pairs, *named], force), request, progress)
    if split:
        raise RigError(f"{source}: is not a dataset, so it has no splits. Leave out --split.")

    inputs = [*files_of(source), hr, *named]
    if depth and Path(depth).resolve().is_relative_to(out.resolve()):
        raise RigError(f"{depth}: lies in the output, which holds only views. Give --depth a folder of its own.")
    depth_output = (
        Output(Path(depth), "sr", inputs, force).folder(lambda path: path.name in DEPTH_FILES)
        if depth
        else nullcontext()
    )
    with light_field_writer(Output(out, "sr", inputs, force)) as write, depth_output as depth_folder:
        centre, _ = read_light_field(source, 1, 1, arrangement=arrangement)
        second = None
        if hr:
            picture = read_photograph(hr)
            with about(hr):
                second = SecondPicture.found(picture, centre.centre)
        loaded, views = request.settle(source, centre, second)
        image = second.as_hr(loaded.scale, hr) if second and loaded.network.hybrid else None
        stream, bits = _super_resolved(source, image, loaded, views, request, progress, depth_folder)
        write(stream, bits)
    return _summary(out, loaded, stream, {source.stem: stream.about.provenance.enlargement})


@dataclass(frozen=True)
class _Request:
    model: str | None
    scale: int | None
    views: int | None
    stride: int | None
    device: str | None
    tuned: Path | None
    restore: bool
    arrangement: Arrangement

    def settle(self, source: Path, centre: LightField, second: SecondPicture | None) -> tuple[Model, int | None]:
        """The model for that light field, and the number of views to read. None is all of them."""
        takes_three = centre.is_dense or self.stride or len(files_of(source)) == PAIR_VIEWS**2
        usual_views = self.views or (PAIR_VIEWS if takes_three else None)
        has_hr = second is not None or (is_pair(source) and read_h5_hr(source, self.scale or 2) is not None)

        def at(scale: int | None) -> Model:
            name = self.model or default_model(has_hr, usual_views, scale or 2, self.device)
            return load_model(name, scale, self.device, self.views, self.tuned, self.restore)

        loaded = at(self.scale) if self.scale or second is None else _nearest_to(second.magnification, at)
        return loaded, self.views or loaded.network.views or usual_views


def _nearest_to(magnification: float, model_at: Callable[[int], Model]) -> Model:
    """At the scale nearest to the second picture's, of those that the model has."""
    *others, last = sorted(range(2, MAX_SCALE + 1), key=lambda scale: abs(log(scale / magnification)))
    for scale in others:
        with suppress(NoSuchScale):
            return model_at(scale)
    return model_at(last)


def _whole_dataset(pairs: list[Path], output: Output, request: _Request, progress: Progress) -> dict[str, Any]:
    names = [pair.stem for pair in pairs]
    with output.folder(lambda path: path.name in names) as folder:
        loaded, views = request.settle(pairs[0], read_h5(pairs[0], 1, 1), None)
        made = {}
        for pair in track(pairs, "Pairs", progress):
            stream, _ = _super_resolved(pair, None, loaded, views, request, quiet)
            write_views(folder / pair.stem, stream, PAIR_BITS)
            made[pair.stem] = stream.about.provenance.enlargement
    return _summary(output.path, loaded, stream, made) | {"pairs": names}


def _super_resolved(
    source: Path,
    image: Array | None,
    model: Model,
    views: int | None,
    request: _Request,
    progress: Progress,
    depth_folder: Path | None = None,
) -> tuple[ViewStream, int]:
    denoised = model.network.learnt and not _restores(source, model)
    lf, bits = read_light_field(source, views, request.stride, denoised, request.arrangement)
    hr: Array | Restoration | None = image
    with about(source):
        if model.network.views and not lf.valid_views.all():
            raise RigError("some of these views lie outside the pupil. Use a smaller --stride.")
        if image is None and model.network.hybrid and is_pair(source):
            hr = read_h5_hr(source, model.scale)
        if _restores(source, model):
            whole = lf if len(lf.views) == views_stored(source) else read_h5(source)
            hr = as_model_takes_it(whole, hr, model)
            if depth_folder and isinstance(hr, Restoration):
                write_depth(depth_folder, whole, hr.depth)
        if depth_folder and not isinstance(hr, Restoration):
            raise RigError("--depth needs a rig's pair that is restored, by warp or hlfssr. Use `rig depth` instead.")
        return stream_views(lf, hr, model, progress), bits


def _restores(source: Path, model: Model) -> bool:
    return model.restorer is not None and is_pair(source)


def _summary(out: Path, model: Model, stream: ViewStream, made: dict[str, Enlargement | None]) -> dict[str, Any]:
    shares = {name: how.fallen_back for name, how in made.items() if how and how.fallen_back is not None}
    return {
        "out": str(out),
        **model.describe(),
        "shape": stream.shape,
        "view_step": stream.about.view_step,
        "restored": bool(shares),
        "fallen_back": sum(shares.values()) / len(shares) if shares else None,
        "warnings": [f"{name}: {text}" for name, share in shares.items() for text in fallback_warnings(share)],
    }
