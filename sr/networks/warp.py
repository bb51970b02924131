"""`warp`: estimate geometry once, then render any view by carrying the HR image's detail along it.

A small network at the views' own resolution moves, weighs and corrects that detail. It always looks at the
HR image at x2; its shifts and weights are then spread to the scale asked for, so one network serves all.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.distg import act, conv
from lfrig.sr.networks.layers import Residual, head, join, soft
from lfrig.sr.networks.warp_inputs import (
    CLOSE_CHANNELS,
    EVIDENCE_CHANNELS,
    HINT_CHANNELS,
    second_look,
    view_hints,
)
from lfrig.sr.ops.pixels import box, extremes, grid_offsets, resize, single_precision, spread, warp
from lfrig.sr.ops.stereo import estimate_disparity, mismatch, seen_from

MOST_STEREO_VIEWS = 16

# Groups of channels.
BLOCK = 4  # the guide's 2x2 pixels within one pixel of a view
OPTIONS = 4  # for the disparity: as matched, the nearest and the farthest around, and smoothed
GUESSES = 2  # at each pixel's source
CONTEXT = 6  # free features that the centre passes to every view
LIFTED = 4  # free features at the guide's resolution
FIRST_LOOK = [2 * OPTIONS, OPTIONS - 1, BLOCK, 1]  # costs, the options' differences, HR detail, its disagreement
REVIEW = [2, 1, CONTEXT]  # weights of the two measured steps in disparity, a free correction, more context
COMPARISON = [GUESSES * BLOCK, GUESSES, 4]  # each guess's detail, its miss, and the flow's phases

# Heads start near zero, so these set where the untrained network begins and how fast it leaves.
HEAD_GAIN, LUMA_GAIN = 4, 1 / 16
FAVOUR_THE_MATCH = 2
USUAL_WEIGHT = 0.45


@dataclass(frozen=True)
class Geometry:
    """What all rendered views share, in the centre's frame."""

    hr: Tensor
    """(B, C, sH, sW): luma, then any chroma."""
    guide: Tensor
    """(B, 1, 2H, 2W)."""
    disparity: Tensor
    context: Tensor
    layers: Tensor
    """(B, 2, 2H, 2W): how two surfaces depart from `disparity`, where an edge runs through a view's pixel."""
    unaliased: Tensor
    """(B, 1, 4H, 4W): what lies between the guide's pixels, beyond what interpolation gives."""

    def repeated(self, count: int) -> Geometry:
        return Geometry(*(getattr(self, part.name).repeat_interleave(count, 0) for part in fields(self)))


class Warp(Network):
    name = "warp"
    hybrid = free_views = takes_restored = recordable = True

    def __init__(self, channels: int = 32, blocks: int = 2) -> None:
        super().__init__(channels=channels, blocks=blocks)
        c = channels
        self.centre = nn.Sequential(conv(sum(FIRST_LOOK), c, bias=True), Residual(c), Residual(c, 2), Residual(c, 4))
        self.centre_out = head(c, OPTIONS + CONTEXT)
        self.review = nn.Sequential(conv(c + EVIDENCE_CHANNELS, c, bias=True), Residual(c), Residual(c, 2))
        self.review_out = head(c, sum(REVIEW))
        self.lift = conv(c, LIFTED * BLOCK)
        self.fine = nn.Sequential(conv(LIFTED + CLOSE_CHANNELS, c // 2, bias=True), Residual(c // 2), Residual(c // 2))
        self.fine_out = head(c // 2, GUESSES + BLOCK)
        self.align = nn.Sequential(
            conv(CONTEXT + 1 + HINT_CHANNELS, c, bias=True), *(Residual(c, 1 + n % 2) for n in range(blocks - 1))
        )
        self.shifts = head(c, GUESSES * BLOCK + 1)
        self.fuse = nn.Sequential(conv(c + sum(COMPARISON), c, bias=True), *(Residual(c) for _ in range(blocks)))
        self.blend = head(c, (GUESSES + 1) * BLOCK + 1)
        self.polish = conv(c + BLOCK + 1, c, bias=True)
        self.polish_out = head(c, BLOCK)

    @property
    def supervised_scales(self) -> tuple[int, ...]:
        """It learns x8 along with x4: the network's part is the same."""
        return (2, 2, 4)

    @property
    def scales(self) -> tuple[int, ...]:
        return (2, 4, 8)

    def forward(self, lr: Tensor, hr: Tensor, offsets: Tensor | None = None, targets: Tensor | None = None) -> Tensor:
        """With `targets`, indices into the flattened grid, only those views: (B, N, sH, sW)."""
        offsets = grid_offsets(*lr.shape[1:3]).to(lr.device).expand(len(lr), -1, -1, -1) if offsets is None else offsets
        views, offsets = lr.flatten(1, 2), offsets.flatten(1, 2)
        geometry = self.geometry(views, offsets, hr)
        if targets is not None:
            views, offsets = views[:, targets], offsets[:, targets]
        out = self.render(geometry.repeated(views.shape[1]), views.flatten(0, 1)[:, None], offsets.flatten(0, 1))
        return out.reshape(*(lr.shape[:3] if targets is None else views.shape[:2]), *hr.shape[-2:])

    def whole(self, lr: Tensor, hr: Tensor | None, progress: Progress = quiet) -> Tensor:
        assert hr is not None
        views = lr.flatten(1, 2)
        offsets = grid_offsets(*lr.shape[1:3]).to(lr.device).flatten(0, 1).expand(len(lr), -1, -1)
        geometry = self.geometry(views, offsets, hr)
        out = [
            self.render(geometry, views[:, k, None], offsets[:, k])
            for k in track(range(views.shape[1]), "warp", progress)
        ]
        return torch.unflatten(torch.cat(out, 1), 1, lr.shape[1:3])

    def geometry(self, views: Tensor, offsets: Tensor, hr: Tensor, known: Tensor | None = None) -> Geometry:
        """From luma views (B, N, H, W) at offsets (B, N, 2), one of which lies at or near the centre.

        A disparity (B, 1, H, W) that is `known` already takes the place of matching the views.
        """
        scale = hr.shape[-1] // views.shape[-1]
        by_distance = offsets[0].norm(dim=1).argsort(stable=True)
        middle = by_distance[:1]
        others = by_distance[1:] if len(by_distance) > 1 else by_distance
        count = min(len(others), MOST_STEREO_VIEWS)
        others = others[torch.linspace(len(others) - 1, 0, count, device=others.device).long()]
        centre = views[:, middle]
        views = views[:, others]
        offsets = offsets[:, others] - offsets[:, middle]

        # A first look. The light field alone gives the geometry, so a wrong HR image cannot spoil it.
        with torch.no_grad(), single_precision(hr):
            matched = estimate_disparity(centre, views, offsets) if known is None else known
            options = torch.cat([matched, extremes(matched, 5), box(matched, 7)], 1)
            costs = [soft(mismatch(centre, views, offsets, option), 100) for option in options.split(1, 1)]
            guide = resize(hr[:, :1], 2 / scale)
            disagreement = soft(centre - resize(hr[:, :1], 1 / scale), 60)
            detail = soft(F.pixel_unshuffle(guide, 2) - box(centre, 3), 12)
        features = self.centre(join(*costs, soft(options[:, 1:] - matched, 3), detail, disagreement))
        votes, context = self.centre_out(features).float().split([OPTIONS, CONTEXT], 1)
        is_the_match = torch.arange(OPTIONS, device=votes.device)[:, None, None] == 0
        choice = (votes * HEAD_GAIN + is_the_match * FAVOUR_THE_MATCH).softmax(1)
        disparity = (choice * options).sum(1, keepdim=True)

        # A second look. Aliasing biases the matching of views with each other, but not with the HR image.
        with single_precision(hr):
            evidence, close, steps = second_look(guide, views, offsets, disparity)
        features = self.review(join(features, evidence))
        step_weights, correction, more_context = self.review_out(features).float().split(REVIEW, 1)
        disparity = disparity + (steps * step_weights * HEAD_GAIN).sum(1, keepdim=True) + correction / 2
        context = torch.cat([(context + more_context) * HEAD_GAIN, disagreement], 1)

        # What is finer than a view's pixels.
        lifted = F.pixel_shuffle(self.lift(features), 2)
        layers, between = self.fine_out(self.fine(join(lifted, close))).float().split([GUESSES, BLOCK], 1)
        return Geometry(hr, guide, disparity, context, layers, F.pixel_shuffle(between, 2) / 8)

    def render(self, geometry: Geometry, view: Tensor, offset: Tensor) -> Tensor:
        """The captured `view` (B, C, H, W) at `offset` (B, 2) -> (B, C, sH, sW)."""
        scale = geometry.hr.shape[-1] // view.shape[-1]
        luma, chroma = view[:, :1], view[:, 1:]
        features, flow, fine_flows = self._sources(geometry, luma, offset, scale)

        # The HR image at each guess, split into what the view has too and the detail that it lacks.
        warped = torch.cat([warp(geometry.hr[:, :1], each, "bicubic") for each in fine_flows], 1)
        if scale == 2:  # at larger scales the HR image is itself finer than the guide
            warped = warped + torch.cat([warp(geometry.unaliased, each.detach()) for each in fine_flows], 1)
        reduced = resize(warped, 1 / scale)
        details = warped - resize(reduced, scale)

        # Weigh each guess by how well it explains the view.
        phase = flow.detach() * (2 * torch.pi * scale)  # interpolation is exact at whole pixels, and worst between
        seen = soft(F.pixel_unshuffle(resize(details, 2 / scale), 2), 20)
        features = self.fuse(join(features, seen, soft(luma - reduced, 60), phase.sin(), phase.cos()))
        blocks, hr_share = self.blend(features).float().contiguous().split([(GUESSES + 1) * BLOCK, 1], 1)
        weights, invented = F.pixel_shuffle(blocks, 2).split([GUESSES, 1], 1)
        weights = spread(weights + USUAL_WEIGHT, scale / 2)

        # The HR image is far less noisy than a view, so where they agree it lends its coarse band too.
        coarse = luma + hr_share * (reduced.mean(1, keepdim=True) - luma)
        carried = (weights * details).sum(1, keepdim=True)
        result = resize(coarse, scale) + carried + resize(invented * LUMA_GAIN, scale / 2)
        result = self._polished(result, features, luma, scale)
        if view.shape[1] == 1:
            return result

        # Colour follows the luma's flow, as far as that was trusted.
        hr_chroma = warp(geometry.hr[:, 1:], (fine_flows[0] + fine_flows[1]) / 2)
        chroma_detail = hr_chroma - resize(resize(hr_chroma, 1 / scale), scale)
        trust = weights.sum(1, keepdim=True).clamp(0, 1)
        return torch.cat([result, resize(chroma, scale) + trust * chroma_detail], 1)

    def _sources(
        self, geometry: Geometry, luma: Tensor, offset: Tensor, scale: int
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Where a view's pixels lie in the HR image: features, the flow (B, 2, H, W), and each guess (B, 2, sH, sW).

        At an edge, one guess can follow the near side and one the far.
        """
        step = offset[..., None, None]
        disparity = seen_from(geometry.disparity, offset)
        flow = disparity * step
        hints, nudge, depth_bounds = view_hints(geometry.guide, luma, disparity, offset, scale)
        features = self.align(join(warp(geometry.context, flow.detach()), hints))

        own_disparity, nudge_share = self.shifts(features).float().contiguous().split([GUESSES * BLOCK, 1], 1)
        shared = spread(flow + nudge * (0.5 + nudge_share), 2)
        toward_bounds = spread(depth_bounds, 2) * 0.25
        guesses = F.pixel_shuffle(own_disparity, 2) + toward_bounds + warp(geometry.layers, shared.detach() * 2)
        return features, flow, [spread(shared + guess * step, scale / 2) * scale for guess in guesses.split(1, 1)]

    def _polished(self, result: Tensor, features: Tensor, luma: Tensor, scale: int) -> Tensor:
        """A last correction, from what was added to the view and from how the result fails to reduce to it."""
        added = F.pixel_unshuffle(resize(result, 2 / scale) - resize(luma, 2), 2)
        miss = luma - resize(result, 1 / scale)
        features = self.polish(join(features, soft(added, 20), soft(miss, 100)))
        correction = F.pixel_shuffle(self.polish_out(act(features)).float(), 2)
        return result + resize(correction * LUMA_GAIN, scale / 2)
