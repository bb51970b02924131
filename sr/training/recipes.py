"""What a network is trained to minimise, stage by stage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.sr.data.samples import Sample, corner, one_size_down
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.hlfssr import BDNetCBD, BDNetVDSR, CVSNet
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.ops.pixels import single_precision
from lfrig.sr.ops.stereo import carried_detail
from lfrig.sr.training.restoring import restoring_loss

WARP_TARGETS = 3  # a sample's views share most of what they can teach
ANCHOR_WEIGHT = 4.0
PAPERS_CHANNELS, PAPERS_BLOCKS = 64, 4
BLANK_MSE = 2e-5
CVS_SHARE, BD_SHARE = 0.12, 0.03  # of a run
PAPERS_WEIGHT = 8.0  # beside log MSE, whose gradient is about a hundred times that of L1
RIM_WEIGHT = 0.15  # a patch's rim shows what the centre view does not; in a whole picture that is rare


@dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module
    """The part that this stage trains; all else is frozen."""
    loss: Callable[[Any], Tensor]
    share: float
    """Of the steps or the time."""


def epi_gradient_loss(a: Tensor, b: Tensor) -> Tensor:
    """L1 between the gradients of all EPIs of (B, V, U, H, W): along x and u, and along y and v."""
    return torch.stack([(a - b).diff(dim=axis).abs().mean() for axis in (1, 2, 3, 4)]).sum()


def supervised_loss(network: Network, batch: Sample, loss: str, without: Sequence[str]) -> Tensor:
    if network.free_views:
        lots = torch.rand(batch.lr.shape[1] * batch.lr.shape[2], device=batch.lr.device)
        targets = lots.argsort()[:WARP_TARGETS]
        error = network(batch.lr, batch.hr, batch.offsets, targets) - batch.truth.flatten(1, 2)[:, targets]
    else:
        result = network(batch.lr, batch.hr)
        error = result - batch.truth
        if loss == "l1-epi":
            epi = epi_gradient_loss(result, batch.truth) if "epi-loss" not in without else 0
            return torch.as_tensor(error.abs().mean() + epi)
    # The mean of log MSE is the mean PSNR, which is what is scored. The floor keeps blank patches from ruling.
    rim = error.shape[-1] // 16
    weights = F.pad(error.new_ones([side - 2 * rim for side in error.shape[-2:]]), (rim,) * 4, value=RIM_WEIGHT)
    return torch.log((error.square() * weights).flatten(1).mean(1) + BLANK_MSE).mean()


def stages_for(
    recipe: str,
    network: Network,
    real_data: bool,
    loss: str,
    without: Sequence[str],
    channels: int | None = None,
    blocks: int | None = None,
    hr_is_defocused: bool = False,
) -> list[Stage]:
    """The helper networks are sized like HLFSSR. For a user's network, `channels` and `blocks` size them."""

    def half_size_loss(batch: Sample) -> Tensor:
        return supervised_loss(network, one_size_down(batch), loss, without)

    if isinstance(network, Restorer):
        return [Stage("network", network, lambda batch: restoring_loss(network, batch), 1)]
    if recipe == "supervised":
        return [Stage("network", network, lambda batch: supervised_loss(network, batch, loss, without), 1)]
    if recipe == "half-size":
        return [Stage("network", network, half_size_loss, 1)]

    channels = channels or network.settings.get("channels", PAPERS_CHANNELS)
    blocks = blocks or network.settings.get("blocks", PAPERS_BLOCKS)
    scale = network.scales[0]
    grouped = "reorganisation" not in without
    cvs = CVSNet(channels, max(blocks // 2, 1), 2 if grouped else 3)
    bd = (BDNetCBD if real_data else BDNetVDSR)(scale, channels)

    def synthesised_centre(lf: Tensor) -> Tensor:
        views = lf.flatten(1, 2)
        corners = lf[:, ::2, ::2].flatten(1, 2)
        cross = views[:, 1::2]
        if grouped:
            chosen = torch.where(torch.rand((), device=lf.device) < 0.5, corners, cross)
        else:
            blank = (corners + cross).mean(1, keepdim=True) / 2
            chosen = torch.cat([views[:, :4], blank, views[:, 5:]], 1)
        centre: Tensor = cvs(chosen)
        return centre

    def cvs_loss(batch: Sample) -> Tensor:
        return (synthesised_centre(batch.lr) - batch.lr[:, 1, 1, None]).abs().mean()

    def bd_loss(batch: Sample) -> Tensor:
        return torch.as_tensor(bd(batch.hr) - batch.lr[:, 1, 1, None]).abs().mean()

    def papers_loss(batch: Sample, result: Tensor) -> Tensor:
        degraded = bd(result.flatten(0, 2)[:, None]).reshape(batch.lr.shape)
        terms = [
            (synthesised_centre(result) - batch.hr).abs().mean() * ("hr-loss" not in without),
            epi_gradient_loss(degraded, batch.lr) * ("epi-loss" not in without),
            (degraded - batch.lr).abs().mean() * (recipe == "stable"),
        ]
        return torch.stack(terms).sum()

    def network_loss(batch: Sample) -> Tensor:
        # The paper's terms see only a group's combined detail, and only gradients of the reduced views. Detail
        # that cancels within a group is free, so the stable recipe ties each view's detail to something.
        if recipe == "stable" and hr_is_defocused:
            # As shot, a rig's HR image is blurred where its views are not, so warping it gives a poor anchor.
            part = corner(batch)
            return half_size_loss(batch) + PAPERS_WEIGHT * papers_loss(part, network(part.lr, part.hr))
        result = network(batch.lr, batch.hr)
        if recipe == "paper":
            return papers_loss(batch, result)
        with single_precision(result):
            anchor, trust = carried_detail(batch.lr, batch.hr, batch.offsets)
        return papers_loss(batch, result) + ANCHOR_WEIGHT * torch.mean(trust * (result - anchor).abs())

    return [
        Stage("cvs", cvs, cvs_loss, CVS_SHARE),
        Stage("bd", bd, bd_loss, BD_SHARE),
        Stage("network", network, network_loss, 1 - CVS_SHARE - BD_SHARE),
    ]
