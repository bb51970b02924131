"""`rig evaluate`: the papers' protocols."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from lfrig.decode.layouts import scenes_under
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.data.samples import one_size_down, reduced
from lfrig.sr.data.stored import pair_files, pair_sample, scene_luma
from lfrig.sr.evaluation.metrics import epi_ssim, psnr, side_views, ssim
from lfrig.sr.inference import super_resolve_luma
from lfrig.sr.models import Model

SCORES = ("psnr_db", "ssim", "epi_ssim", "lpips")


def evaluate(
    folder: Path | str,
    model: Model,
    protocol: str | None = None,
    views: int | None = None,
    stride: int | None = None,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Scores for each scene and each view, and their mean over scenes."""
    folder = Path(folder)
    network = model.network
    protocol = protocol or ("mpvr" if views == 5 and not network.hybrid else network.protocol)
    views = views or network.views or (5 if protocol == "mpvr" else 3)
    scored = torch.flatten if protocol == "mpvr" else side_views
    pairs = pair_files(folder)
    lpips = _lpips()
    scenes: dict[str, dict[str, Any]] = {}
    for path in track(pairs or scenes_under(folder), "Scoring", progress):
        if pairs:
            lr, hr, _, truth = (
                part[0] for part in one_size_down(pair_sample(path, views, model.scale, stride=stride).batched())
            )
        else:
            lr, hr, _, truth = reduced(scene_luma(path, views, stride or 1), model.scale)
        result = super_resolve_luma(lr, hr, model).cpu()
        per_view = {"psnr_db": psnr(result, truth), "ssim": ssim(result, truth)} | (
            {"lpips": lpips(result, truth)} if lpips else {}
        )
        name = path.stem if path == folder or pairs else path.relative_to(folder).as_posix()
        scenes[name] = {
            "lpips": None,
            **{score: float(scored(values).mean()) for score, values in per_view.items()},
            "epi_ssim": float(epi_ssim(result, truth)),
            "views": {score: values.tolist() for score, values in per_view.items()},
        }
    mean = {
        score: fmean(scene[score] for scene in scenes.values()) if score != "lpips" or lpips else None
        for score in SCORES
    }
    method = (
        f"{network.name} x{model.scale}, {'all' if protocol == 'mpvr' else 'the side'} views of {views}x{views}, "
        "luma, data range 1"
    )
    if pairs:
        method += ". Label-free: each pair is reduced once more, and scored against its captured views"
    return {
        "method": method,
        "label_free": bool(pairs),
        "protocol": protocol,
        "data_range": 1,
        "scenes": scenes,
        "mean": mean,
    }


def _lpips() -> Callable[[Tensor, Tensor], Tensor] | None:
    """LPIPS (AlexNet) per view, where the `lpips` package is installed and can get its weights."""
    if find_spec("lpips") is None:
        return None
    import lpips

    try:
        network = lpips.LPIPS(net="alex", verbose=False)
    except OSError:
        return None

    @torch.no_grad()
    def score(a: Tensor, b: Tensor) -> Tensor:
        first, second = (x.flatten(0, 1)[:, None].expand(-1, 3, -1, -1) for x in (a, b))
        return torch.as_tensor(network(first, second, normalize=True)).reshape(a.shape[:2])

    return score
