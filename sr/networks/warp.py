"""`warp`: estimate geometry once, then render any view by carrying the HR image's detail along it.

A small network at the views' own resolution moves, weighs and corrects that detail. It always looks at the
HR image at x2; its shifts and weights are then spread to the scale asked for, so one network serves all.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.decode.progress import Progress, quiet, track
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.distg import act, conv
from lfrig.sr.networks.warp_inputs import join, second_look, soft, view_hints
from lfrig.sr.pixels import box, grid_offsets, resize, single_precision, spread, warp
from lfrig.sr.stereo import estimate_disparity, mismatch, seen_from

CONTEXT = 6
MOST_STEREO_VIEWS = 16


class Residual(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = conv(channels, channels, dilation, bias=True), conv(channels, channels)
        self.second.weight.data *= 0.2

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.second(act(self.first(x)))
        return x + residual


def _head(channels_in: int, channels_out: int) -> nn.Conv2d:
    head = conv(channels_in, channels_out, bias=True)
    for parameter in head.parameters():
        parameter.data *= 0.02
    return head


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

    def repeated(self, count: int) -> "Geometry":
        return Geometry(*(getattr(self, part.name).repeat_interleave(count, 0) for part in fields(self)))


class Warp(Network):
    name, hybrid = "warp", True

    def __init__(self, channels: int = 32, blocks: int = 2) -> None:
        super().__init__(channels=channels, blocks=blocks)
        c = channels
        self.centre = nn.Sequential(conv(16, c, bias=True), Residual(c), Residual(c, 2), Residual(c, 4))
        self.centre_out = _head(c, 4 + CONTEXT)
        self.review = nn.Sequential(conv(c + 11, c, bias=True), Residual(c), Residual(c, 2))
        self.review_out = _head(c, 3 + CONTEXT)
        self.lift = conv(c, 4 * 4)
        self.fine = nn.Sequential(conv(4 + 5, c // 2, bias=True), Residual(c // 2), Residual(c // 2))
        self.fine_out = _head(c // 2, 2 + 4)
        self.align = nn.Sequential(
            conv(CONTEXT + 20, c, bias=True), *(Residual(c, 1 + n % 2) for n in range(blocks - 1))
        )
        self.shifts = _head(c, 2 * 4 + 1)
        self.fuse = nn.Sequential(conv(c + 2 * 4 + 2 + 4, c, bias=True), *(Residual(c) for _ in range(blocks)))
        self.blend = _head(c, 3 * 4 + 1)
        self.polish, self.polish_out = conv(c + 4 + 1, c, bias=True), _head(c, 4)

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

    def geometry(self, views: Tensor, offsets: Tensor, hr: Tensor) -> Geometry:
        """From luma views (B, N, H, W) at offsets (B, N, 2), one of which lies at or near the centre."""
        scale = hr.shape[-1] // views.shape[-1]
        order = offsets[0].norm(dim=1).argsort(stable=True)
        others = order[1:] if len(order) > 1 else order
        others = others[torch.linspace(len(others) - 1, 0, min(len(others), MOST_STEREO_VIEWS)).long()]
        centre, views, offsets = views[:, order[:1]], views[:, others], offsets[:, others] - offsets[:, order[:1]]

        with torch.no_grad(), single_precision(hr):
            # The light field alone gives the geometry, so a wrong HR image cannot spoil it.
            found = estimate_disparity(centre, views, offsets)
            options = torch.cat([found, F.max_pool2d(found, 5, 1, 2), -F.max_pool2d(-found, 5, 1, 2), box(found, 7)], 1)
            costs = [soft(mismatch(centre, views, offsets, option), 100) for option in options.split(1, 1)]
            guide = resize(hr[:, :1], 2 / scale)
            disagreement = soft(centre - resize(hr[:, :1], 1 / scale), 60)
            detail = soft(F.pixel_unshuffle(guide, 2) - box(centre, 3), 12)
        features = self.centre(join(*costs, soft(options[:, 1:] - found, 3), detail, disagreement))
        x = self.centre_out(features).float()
        choice = (x[:, :4] * 4 + x.new_tensor([2, 0, 0, 0])[:, None, None]).softmax(1)
        disparity, context = (choice * options).sum(1, keepdim=True), x[:, 4:]

        # A second look. Aliasing biases the matching of views with each other, but not with the HR image.
        with single_precision(hr):
            evidence, close, steps = second_look(guide, views, offsets, disparity)
        features = self.review(join(features, evidence))
        x = self.review_out(features).float()
        disparity = disparity + (steps * x[:, :2] * 4).sum(1, keepdim=True) + x[:, 2:3] / 2
        fine = self.fine_out(self.fine(join(F.pixel_shuffle(self.lift(features), 2), close))).float()
        context = torch.cat([(context + x[:, 3:]) * 4, disagreement], 1)
        return Geometry(hr, guide, disparity, context, fine[:, :2], F.pixel_shuffle(fine[:, 2:], 2) / 8)

    def render(self, geometry: Geometry, view: Tensor, offset: Tensor) -> Tensor:
        """The captured `view` (B, C, H, W) at `offset` (B, 2), at the HR image's resolution."""
        scale, step, luma = geometry.hr.shape[-1] // view.shape[-1], offset[..., None, None], view[:, :1]
        disparity = seen_from(geometry.disparity, offset)
        flow = disparity * step
        hints, nudge, bounds = view_hints(geometry.guide, luma, disparity, offset, scale)
        x = self.align(join(warp(geometry.context, flow.detach()), hints))

        # Two guesses at each pixel's source: at an edge, one can follow the near side and one the far.
        shifts = self.shifts(x).float()
        shared = spread(flow + nudge * (0.5 + shifts[:, 8:]), 2)
        guesses = (
            F.pixel_shuffle(shifts[:, :8], 2) + spread(bounds, 2) * 0.25 + warp(geometry.layers, shared.detach() * 2)
        )
        flows = [spread(shared + guess * step, scale / 2) * scale for guess in guesses.split(1, 1)]
        warped = torch.cat([warp(geometry.hr[:, :1], flow, "bicubic") for flow in flows], 1)
        if scale == 2:  # at larger scales the HR image is itself finer than the guide
            warped = warped + torch.cat([warp(geometry.unaliased, flow.detach()) for flow in flows], 1)
        lows = resize(warped, 1 / scale)
        details = warped - resize(lows, scale)

        phase = flow.detach() * (2 * torch.pi * scale)  # interpolation is exact at whole pixels, and worst between
        seen = soft(F.pixel_unshuffle(resize(details, 2 / scale), 2), 20)
        x = self.fuse(join(x, seen, soft(luma - lows, 60), phase.sin(), phase.cos()))
        blend = self.blend(x).float()
        fine = F.pixel_shuffle(blend[:, :12], 2)
        weights = spread(fine[:, :2] + 0.45, scale / 2)
        # The HR image is far less noisy than a view, so where they agree it lends its coarse band too.
        coarse = luma + blend[:, 12:] * (lows.mean(1, keepdim=True) - luma)
        out = resize(coarse, scale) + (weights * details).sum(1, keepdim=True) + resize(fine[:, 2:] / 16, scale / 2)
        added = F.pixel_unshuffle(resize(out, 2 / scale) - resize(luma, 2), 2)
        x = self.polish(join(x, soft(added, 20), soft(luma - resize(out, 1 / scale), 100)))
        out = out + resize(F.pixel_shuffle(self.polish_out(act(x)).float(), 2) / 16, scale / 2)
        if view.shape[1] == 1:
            return out
        chroma = warp(geometry.hr[:, 1:], (flows[0] + flows[1]) / 2)
        trust = weights.sum(1, keepdim=True).clamp(0, 1)
        return torch.cat(
            [out, resize(view[:, 1:], scale) + trust * (chroma - resize(resize(chroma, 1 / scale), scale))], 1
        )
