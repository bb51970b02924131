"""What `warp`'s networks are shown: measurements, scaled to about 1. Nothing here is learnt."""

from math import log2

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.sr.networks.layers import join, soft
from lfrig.sr.ops.pixels import box, extremes, resize, slopes
from lfrig.sr.ops.stereo import as_seen, flow_step, reprojection_errors

MOST_REPROJECTED_VIEWS = 8
EVIDENCE_CHANNELS, CLOSE_CHANNELS = 11, 5  # of `second_look`
HINT_CHANNELS = 19  # of `view_hints`


@torch.no_grad()
def second_look(guide: Tensor, views: Tensor, offsets: Tensor, disparity: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """How the views depart from the guide moved by `disparity`: at their size, at its size, and as two corrections."""
    every = -(-views.shape[1] // MOST_REPROJECTED_VIEWS)
    moments, steps, unexplained = reprojection_errors(guide, views[:, ::every], offsets[:, ::every], disparity)
    push = (moments[:, 1:] * slopes(guide)).sum(1, keepdim=True)
    evidence = join(
        soft(steps, 20), soft(unexplained, 100), soft(F.avg_pool2d(moments, 2), 150),
        soft(F.pixel_unshuffle(push, 2), 3000), soft(disparity - box(disparity, 3), 10),
    )  # fmt: skip
    close = join(soft(guide - box(guide, 3), 12), soft(moments, 150), soft(push, 3000))
    return evidence, close, steps


@torch.no_grad()
def view_hints(
    guide: Tensor, luma: Tensor, disparity: Tensor, offset: Tensor, scale: int
) -> tuple[Tensor, Tensor, Tensor]:
    """For one view and its own disparity map: the hints, a correction to its flow, and the nearby extremes of depth."""
    step = offset[..., None, None]
    flow = disparity * step
    first, low = as_seen(guide, flow, "bilinear")
    nudge = flow_step(luma, low)
    bounds = extremes(disparity, 3) - disparity
    # Where the flow stretches or folds, the centre does not see what this view sees.
    fold = torch.diff(flow[:, :1], dim=3, append=flow[:, :1, :, -1:]) + torch.diff(
        flow[:, 1:], dim=2, append=flow[:, 1:, -1:]
    )
    texture = F.pixel_unshuffle(first - resize(luma, 2), 2)
    constants = torch.cat([offset, offset.new_full((len(offset), 1), log2(scale) - 1)], 1)[..., None, None]
    hints = [
        soft(texture, 20), soft(luma - low, 60), soft(luma - box(luma, 3), 20), luma * 2 - 1, nudge * 4,
        (nudge * step).sum(1, keepdim=True) * 4, (flow_step(luma, low, 3) * step).sum(1, keepdim=True) * 4,
        soft(bounds, 3), soft(fold, 3), soft(torch.hypot(flow[:, :1], flow[:, 1:]), 2),
        soft(box((luma - low).abs(), 9), 60), constants.expand(-1, -1, *luma.shape[-2:]),
    ]  # fmt: skip
    return torch.cat(hints, 1), nudge, bounds
