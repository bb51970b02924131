"""`rig sr`: from a stored light field to a stored light field."""

from pathlib import Path
from typing import Any

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts import files_of, light_field_writer, read_light_field
from lfrig.decode.lightfield import ViewStream
from lfrig.decode.lightfield_file import read_h5_hr
from lfrig.decode.outputs import Output
from lfrig.decode.sensor.images import display_to_linear, read_image
from lfrig.decode.support.progress import Progress, quiet
from lfrig.sr.inference import stream_views
from lfrig.sr.models import Model, load_model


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
) -> dict[str, Any]:
    """Returns what was done."""
    source, hr = Path(source), Path(hr) if hr else None
    weights = Path(model) if model else None
    with light_field_writer(Output(Path(out), "sr", [*files_of(source), hr, weights], force)) as write:
        stream, bits, loaded = _super_resolved(source, hr, model, scale, views, stride, device, progress)
        write(stream, bits)
    return {
        "out": str(out),
        "model": loaded.network.name,
        "scale": loaded.scale,
        "device": str(loaded.device),
        "shape": stream.shape,
        "view_step": stream.about.view_step,
    }


def _super_resolved(
    source: Path,
    hr: Path | None,
    model: str | None,
    scale: int | None,
    views: int | None,
    stride: int | None,
    device: str | None,
    progress: Progress,
) -> tuple[ViewStream, int, Model]:
    centre, _ = read_light_field(source, 1, 1)
    image = display_to_linear(read_image(hr)) if hr else None
    if image is not None and scale is None:
        scale = max(round(len(image) / len(centre.centre)), 1)
    is_file = source.suffix.lower() == ".h5"
    if model is None:
        hybrid = image is not None or (is_file and read_h5_hr(source, scale or 2) is not None)
        model = "mpvr" if not hybrid else "hlfssr" if scale in (None, 2) and views in (None, 3) else "warp"
    loaded = load_model(model, scale, device)
    if image is None and is_file and loaded.network.hybrid:
        image = read_h5_hr(source, loaded.scale)

    views = views or loaded.network.views or (3 if centre.is_dense or stride else None)
    lf, bits = read_light_field(source, views, stride, denoised=loaded.network.learnt)
    with about(source):
        if loaded.network.views and not lf.valid_views.all():
            raise RigError("some of these views lie outside the pupil. Use a smaller --stride.")
        return stream_views(lf, image, loaded, progress), bits, loaded
