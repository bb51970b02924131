"""The network that restores a rig's HR image: it chooses a depth for each pixel, then mends what is left.

It never sees the rig's optics. Those are in the linear filters that make its evidence, so one network serves all rigs.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.sr.networks.base import Network
from lfrig.sr.networks.distg import act, conv
from lfrig.sr.networks.layers import Residual, head, join, soft
from lfrig.sr.ops.pixels import box, encoded, resize

# The depths that have a filter, as the signed width of the whole pupil's blur in view pixels. On the paper's rig they
# run from beyond infinity to 47 cm. A wide blur changes less with depth, so those lie farther apart.
BLURS_PX: tuple[float, ...] = tuple(np.round(3.6 * np.sinh(np.arange(-18, 14) * 0.0855), 2).tolist())
DEPTHS = len(BLURS_PX)
FACTS = 8

# Groups of channels.
BLOCK, FINE_BLOCK = 4, 16  # the pixels at x2 and at x4 within one pixel of a view
COLOURS = 3
SIDE_VIEWS = 8
ALTERNATIVES = 3  # to the first mix of the candidates: the second, the HR image and the enlarged view

# Heads start near zero, so these set where the untrained network begins and how fast it leaves.
HEAD_GAIN, LUMA_GAIN = 6, 1 / 12
NEAR_SHARPNESS, WIDE_SHARPNESS = 2.0, 4.0
USUAL_FINE_WEIGHTS = [0.4, 0.2]


class Evidence(NamedTuple):
    """Each part is (B, C, K, K, H, W): K x K values for each pixel of a view, in space or across the pupil.

    Pictures are linear light.
    """

    candidates: Tensor
    """The sharp picture at x2 if all were at each depth; C is depths x colours."""
    near_misfits: Tensor
    """The log of how badly each depth explains the 3x3 pixels around, over how the best does."""
    wide_misfits: Tensor
    """The same for 7x7."""
    hr: Tensor
    """At x2."""
    centre: Tensor
    """The centre view, freed of ghosts."""
    views: Tensor
    """The luminance of 3x3 such views."""
    facts: Tensor
    """Of the noise, the rig, and how far the arms agree."""
    fine: Tensor
    """The luminance at x4 for each depth, then that of the HR image. C is 0 unless x4 is wanted."""


class Restored(NamedTuple):
    picture: Tensor
    """(B, 3, 2H, 2W) YCbCr."""
    fine_luma: Tensor
    """(B, 1, 4H, 4W), or empty."""
    depth_logits: Tensor
    """(B, DEPTHS, H, W)."""
    blur_px: Tensor
    """(B, 1, H, W): the depth, in the terms of BLURS_PX."""


class Restorer(Network):
    name = "restorer"
    hybrid = True
    label_free_recipes = ()

    def __init__(self, channels: int = 48, blocks: int = 4) -> None:
        super().__init__(channels=channels, blocks=blocks)
        c = channels
        self.squeeze = nn.Conv2d(2 * DEPTHS, DEPTHS, 1)
        seen = DEPTHS + BLOCK + SIDE_VIEWS + COLOURS + 1 + FACTS
        self.choose = nn.Sequential(conv(seen, c, bias=True), Residual(c), Residual(c, 2), Residual(c, 4))
        self.choice = nn.Conv2d(c, 2 * DEPTHS + 2, 1)
        for parameter in self.choice.parameters():
            parameter.data *= 0.05
        self.context = nn.Conv2d(c, c, 1)
        compared = ALTERNATIVES * COLOURS * BLOCK + BLOCK + 2
        self.compare = conv(compared, c, bias=True)
        self.mend = nn.Sequential(*(Residual(c, 1 + (n == 1)) for n in range(blocks)))
        self.mended = head(c, (ALTERNATIVES + COLOURS) * BLOCK + 1)
        self.fine_context = nn.Conv2d(c, c * 2 // 3, 1)
        self.fine_compare = conv(2 * FINE_BLOCK + BLOCK, c * 2 // 3, bias=True)
        self.fine = Residual(c * 2 // 3)
        self.fine_out = head(c * 2 // 3, 2 * BLOCK + FINE_BLOCK)

    @property
    def scales(self) -> tuple[int, ...]:
        return (2, 4)

    @property
    def supervised_scales(self) -> tuple[int, ...]:
        return (2, 2, 4)

    def forward(self, evidence: Evidence) -> Restored:
        centre = encoded(evidence.centre.flatten(1, 3))
        hr = encoded(_picture(evidence.hr))
        features, logits = self._chosen(evidence, centre, hr)

        # The first mix follows the true depth. The second is free, and at an edge may follow the other side.
        weights = logits.softmax(2)
        first, second = _mixed(weights, evidence.candidates)
        blur_px = (weights[:, 0] * weights.new_tensor(BLURS_PX)[:, None, None]).sum(1, keepdim=True)
        picture = encoded(first)
        enlarged = resize(centre, 2)
        changes = torch.stack([encoded(second), hr, enlarged], 1) - picture[:, None]

        # Encoding cuts off what rings below black, so that is shown too.
        level = box(evidence.centre.flatten(1, 3)[:, 1:2], 3) + 0.01
        ringing = F.pixel_unshuffle(first[:, 1:2].clamp(max=0), 2) / level
        compared = join(
            soft(F.pixel_unshuffle(changes.flatten(1, 2), 2), 12), soft(ringing, 10), blur_px / 3, centre[:, :1] * 2 - 1
        )
        features = self.mend(self.context(features) + self.compare(compared))
        shares, invented, nearer = self.mended(features).float().split([ALTERNATIVES * BLOCK, COLOURS * BLOCK, 1], 1)
        picture = picture + (F.pixel_shuffle(shares, 2)[:, :, None] * changes).sum(1)
        picture = picture + F.pixel_shuffle(invented, 2) * LUMA_GAIN

        fine_luma = picture.new_empty(len(picture), 0, *(4 * n for n in centre.shape[2:]))
        if evidence.fine.shape[1]:
            fine_luma = self._finer(evidence.fine, weights[:, :1].detach(), features, picture[:, :1], enlarged[:, :1])
        return Restored(picture, fine_luma, logits[:, 0], blur_px + nearer)

    def _chosen(self, evidence: Evidence, centre: Tensor, hr: Tensor) -> tuple[Tensor, Tensor]:
        """Features, and two sets of logits over the depths (B, 2, DEPTHS, H, W)."""
        near, wide = (misfits.flatten(1, 3).float() for misfits in (evidence.near_misfits, evidence.wide_misfits))
        luma = centre[:, :1]
        views = encoded(evidence.views.flatten(0, 3)[:, None]).reshape(len(luma), -1, *luma.shape[2:])
        sides = torch.cat([views[:, : SIDE_VIEWS // 2], views[:, -SIDE_VIEWS // 2 :]], 1)
        seen = join(
            self.squeeze(join(torch.exp(-near), torch.exp(-2 * wide))).float() * 3,
            soft(F.pixel_unshuffle(hr[:, :1], 2) - luma, 30),
            soft(sides - views[:, SIDE_VIEWS // 2, None], 50),
            soft(centre - box(centre, 3), 20),
            luma * 2 - 1,
            evidence.facts.flatten(1, 3).float(),
        )
        features = self.choose(seen)
        votes, sharpness = self.choice(features).float().split([2 * DEPTHS, 2], 1)
        near_sharpness, wide_sharpness = F.softplus(2 * sharpness + 0.5).chunk(2, 1)
        measured = NEAR_SHARPNESS * near_sharpness * near + WIDE_SHARPNESS * wide_sharpness * wide
        return features, votes.unflatten(1, (2, DEPTHS)) * HEAD_GAIN - measured[:, None]

    def _finer(self, fine: Tensor, weights: Tensor, features: Tensor, luma: Tensor, enlarged: Tensor) -> Tensor:
        """The luma at x2, with the detail that only x4 can hold."""
        (mix,) = _mixed(weights, fine[:, :DEPTHS])
        sources = torch.cat([encoded(mix), encoded(_picture(fine[:, DEPTHS:]))], 1)
        details = sources - resize(F.avg_pool2d(sources, 2), 2)
        compared = join(soft(F.pixel_unshuffle(details, 4), 30), soft(F.pixel_unshuffle(luma - enlarged, 2), 12))
        features = self.fine(act(self.fine_context(features) + self.fine_compare(compared)))
        shares, invented = self.fine_out(features).float().split([2 * BLOCK, FINE_BLOCK], 1)
        shares = F.interpolate(F.pixel_shuffle(shares, 2), scale_factor=2)
        carried = ((shares + shares.new_tensor(USUAL_FINE_WEIGHTS)[:, None, None]) * details).sum(1, keepdim=True)
        return resize(luma, 2) + carried + F.pixel_shuffle(invented, 4) * LUMA_GAIN


def _picture(blocks: Tensor) -> Tensor:
    """(B, C, K, K, H, W) -> (B, C, KH, KW)."""
    return F.pixel_shuffle(blocks.flatten(1, 3).float(), blocks.shape[2])


def _mixed(weights: Tensor, candidates: Tensor) -> list[Tensor]:
    """A picture for each of the sets of weights (B, N, DEPTHS, H, W)."""
    by_depth = candidates.flatten(1, 3).unflatten(1, (DEPTHS, -1))
    mixes = weights.new_zeros(*weights.shape[:2], *by_depth.shape[2:])
    for weight, candidate in zip(weights.unbind(2), by_depth.unbind(1), strict=True):  # einsum would first copy both
        mixes.addcmul_(weight[:, :, None], candidate[:, None])
    return [F.pixel_shuffle(mix, candidates.shape[2]) for mix in mixes.unbind(1)]
