"""What the restorer is trained to minimise, and its score."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.sr.data.restoring import RestoringSample
from lfrig.sr.networks.restorer import BLURS_PX, DEPTHS, Restored, Restorer

BLANK_MSE = 1.5e-5  # keeps blank patches from ruling
CHROMA_WEIGHT = 0.25
RIM_PX, RIM_WEIGHT = 3, 0.25  # a patch's rim lacks what lies beyond it; in a whole picture that is rare
CHOICE_WEIGHT, DEPTH_WEIGHT = 0.1, 0.3
CLOSE_DEPTH_PX = 0.15  # errors in depth count less and less beyond this


def restoring_loss(network: Restorer, batch: RestoringSample) -> Tensor:
    restored: Restored = network(batch.evidence)
    blur_px = batch.blur_px[:, 0, 0]
    choice = F.cross_entropy(restored.depth_logits, _nearest_depths(blur_px))
    depth = torch.log1p((restored.blur_px - blur_px).abs() / CLOSE_DEPTH_PX).mean()
    return _log_errors(restored, batch).mean() + CHOICE_WEIGHT * choice + DEPTH_WEIGHT * depth


@torch.no_grad()
def restored_db(network: Restorer, batches: list[RestoringSample]) -> float:
    errors = torch.cat([_log_errors(network(batch.evidence), batch) for batch in batches])
    return float(-10 * errors.exp().log10().mean())


def _log_errors(restored: Restored, batch: RestoringSample) -> Tensor:
    """(B,): the log of the mean square error, which is what PSNR averages. At x4 both scales count."""
    squares = (F.pixel_unshuffle(restored.picture, 2) - batch.sharp.flatten(1, 3)).square().unflatten(1, (3, -1))
    at_each_scale = [squares[:, 0] + CHROMA_WEIGHT * squares[:, 1:].sum(1)]
    if restored.fine_luma.shape[1]:
        at_each_scale.append((F.pixel_unshuffle(restored.fine_luma, 4) - batch.fine_luma.flatten(1, 3)).square())
    inner = [side - 2 * RIM_PX for side in squares.shape[-2:]]
    weights = F.pad(squares.new_ones(inner), (RIM_PX,) * 4, value=RIM_WEIGHT)
    means = [(each * weights).mean((1, 2, 3)) / weights.mean() for each in at_each_scale]
    return torch.log(torch.stack(means) + BLANK_MSE).mean(0)


def _nearest_depths(blur_px: Tensor) -> Tensor:
    """(B, 1, H, W) -> (B, DEPTHS, H, W): weights on the two depths that it lies between."""
    blurs = blur_px.new_tensor(BLURS_PX)
    below = (torch.bucketize(blur_px, blurs) - 1).clamp(0, DEPTHS - 2)
    place = below + ((blur_px - blurs[below]) / blurs.diff()[below]).clamp(0, 1)
    return (1 - (place - torch.arange(DEPTHS, device=blur_px.device)[:, None, None]).abs()).clamp(min=0)
