"""How far a restored picture can be believed. Each trust is (1, 1, H, W), from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support.arrays import linear_to_srgb
from lfrig.sr.networks.restorer import Evidence
from lfrig.sr.ops.pixels import box, luminance, resize
from lfrig.sr.restoration.evidence import DARKEST

WINDOW_PX = 5
LEAST_CONTRAST = 0.01  # of encoded values
NOISE_IN_CHECK = 0.6  # of a sample's
# A miss is measured against the local contrast and the noise. Trust falls from 1 to 0 between these.
SOUND_MISS, UNSOUND_MISS = 0.35, 0.7
GLASS_WINDOW_PX = 21  # an edge between two depths is as doubtful as glass, but it is thin
HALF_TRUSTED_DOUBT = 0.5
DOUBT_STEEPNESS = 3


def trust_in_fit(seen: list[Tensor], predicted: list[Tensor], noise: float) -> Tensor:
    """From each arm's picture (3, H, W), and what the result predicts of it."""
    light = torch.stack([luminance(picture) for picture in (*seen, *predicted)])[None]
    actual, expected = linear_to_srgb(light + DARKEST, torch).chunk(2, 1)
    misses = box((actual - expected).square(), WINDOW_PX).amax(1, keepdim=True)
    miss = _against_contrast(misses, actual[:, :1], noise)
    return box(((UNSOUND_MISS - miss) / (UNSOUND_MISS - SOUND_MISS)).clamp(0, 1), 3)


def trust_in_depth(evidence: Evidence, restored_luma: Tensor, centre_luma: Tensor, noise: float) -> Tensor:
    """Through glass two depths overlap, and sharpening for one makes the other ring.

    Both arms' blur hides that ringing, so the result still fits. But no depth then fits much better than the others.
    The same is true of a blank wall, where nothing was added and so nothing is at risk.
    """
    best_over_usual_misfit = torch.exp(-box(evidence.wide_misfits.mean(1).flatten(1, 2) / 2, GLASS_WINDOW_PX))
    added = F.avg_pool2d((restored_luma - resize(centre_luma, 2)).square(), 2)
    at_risk = _against_contrast(box(added, 2 * WINDOW_PX - 1), centre_luma, noise)
    return 1 / (1 + at_risk * (best_over_usual_misfit / HALF_TRUSTED_DOUBT) ** DOUBT_STEEPNESS)


def _against_contrast(mean_squares: Tensor, luma: Tensor, noise: float) -> Tensor:
    contrast = box((luma - box(luma, 3)).square(), WINDOW_PX + 2)
    return (mean_squares / (contrast + LEAST_CONTRAST**2 + (NOISE_IN_CHECK * noise) ** 2)).sqrt()
