"""Disparity from views at any angular places, and HR detail carried along it. Nothing here is learnt.

Offsets are (u, v) with the farthest view at about 1. A thing at x in the centre with disparity d lies at
x - d * offset in a view.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.sr.ops.pixels import box, resize, slopes, spread, warp

PLANE_PX = 0.3
MOST_PLANES = 48
SEARCH_PX = 24
SEARCHED_FROM_PX = 48  # a smaller picture is too small to search, and is taken to hold the usual range


def differences(centre: Tensor, views: Tensor, offsets: Tensor, disparity: Tensor) -> Tensor:
    """(B, N, H, W): views (B, N, H, W) at offsets (B, N, 2), moved onto the centre (B, 1, H, W), less it."""
    flow = (-disparity[:, None] * offsets[..., None, None]).flatten(0, 1)
    return warp(views.flatten(0, 1)[:, None], flow).reshape(views.shape) - centre


def mismatch(centre: Tensor, views: Tensor, offsets: Tensor, disparity: Tensor) -> Tensor:
    """(B, 2, H, W): the mean difference over all views, and over the best half: one side may be hidden."""
    sides = torch.cat([offsets > 0.01, offsets < -0.01, torch.ones_like(offsets[..., :1]) > 0], -1).float()
    sides = torch.where(sides.sum(1, keepdim=True) > 0, sides, 1)
    costs = torch.einsum(
        "bnhw,bnk->bkhw", differences(centre, views, offsets, disparity).abs(), sides / sides.sum(1, keepdim=True)
    )
    return torch.stack([costs[:, -1], costs[:, :-1].amin(1)], 1)


def _sweep(centre: Tensor, views: Tensor, offsets: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
    """The best plane (B, 1, H, W), and how far it stands out. `planes` is (B, P)."""
    costs = torch.stack([mismatch(centre, views, offsets, d[:, None, None, None]).mean(1) for d in planes.T], 1)
    near = box(costs, 3)
    costs = near + 0.5 * box(near, 5) + 0.1 * box(near, 15)  # wide windows decide only where there is no texture
    least, best = costs.min(1, keepdim=True)
    return planes[..., None, None].expand_as(costs).gather(1, best), costs.mean(1, keepdim=True) - 2 * least


def disparity_range(centre: Tensor, views: Tensor, offsets: Tensor) -> tuple[float, float]:
    """The range that the scene takes up, from a wide search at a quarter of the size."""
    if min(centre.shape[-2:]) < SEARCHED_FROM_PX:
        return -3.6, 3.6
    planes = torch.linspace(-SEARCH_PX, SEARCH_PX, 2 * SEARCH_PX + 1, device=centre.device).expand(len(centre), -1)
    found, clear = _sweep(resize(centre, 0.25), resize(views, 0.25), offsets, planes / 4)
    sure = found[clear >= clear.median()] * 4
    return float(sure.quantile(0.005)) - 1.5, float(sure.quantile(0.995)) + 1.5


@torch.no_grad()
def estimate_disparity(centre: Tensor, views: Tensor, offsets: Tensor) -> Tensor:
    """(B, 1, H, W): a plane sweep, then Gauss-Newton steps in which hidden views count less."""
    low, high = disparity_range(centre, views, offsets)
    count = min(int((high - low) / PLANE_PX) + 1, MOST_PLANES)
    # A little blur keeps interpolation from favouring whole-pixel shifts.
    centre, views = (torch.lerp(x, box(x, 3), 0.5) for x in (centre, views))
    disparity, _ = _sweep(
        centre, views, offsets, torch.linspace(low, high, count, device=centre.device).expand(len(centre), -1)
    )
    along = torch.einsum("bchw,bnc->bnhw", slopes(centre), offsets)
    for _ in range(2):
        misses = differences(centre, views, offsets, disparity)
        trust = along / (1 + (misses / (misses.abs().mean(1, keepdim=True) + 1e-3)) ** 2)
        # Each pixel's own best disparity is averaged, so that neighbours on other planes do no harm.
        weight = (trust * along).mean(1, keepdim=True) + 1e-6
        own = disparity + ((trust * misses).mean(1, keepdim=True) / weight).clamp(-PLANE_PX, PLANE_PX)
        disparity = disparity + (box(weight * own, 3) / box(weight, 3) - disparity).clamp(-PLANE_PX, PLANE_PX)
    return disparity


def seen_from(disparity: Tensor, offset: Tensor) -> Tensor:
    """The centre's disparity map (B, 1, H, W) as the view at `offset` (B, 2) sees it."""
    step = offset[..., None, None]
    return warp(disparity, warp(disparity, disparity * step) * step)


def as_seen(hr: Tensor, flow: Tensor, mode: str = "bicubic") -> tuple[Tensor, Tensor]:
    """`hr` (B, C, sH, sW) moved along a view's `flow` (B, 2, H, W), and that reduced to the view's size."""
    scale = hr.shape[-1] // flow.shape[-1]
    moved = warp(hr, spread(flow, scale) * scale, mode)
    return moved, resize(moved, 1 / scale)


def flow_step(target: Tensor, guess: Tensor, side: int = 5) -> Tensor:
    """(B, 2, H, W): one damped Lucas-Kanade step that moves `guess` onto `target`."""
    miss = target - guess
    (gx, gy) = slopes(guess).chunk(2, 1)
    xx, xy, yy, x, y = box(torch.cat([gx * gx, gx * gy, gy * gy, gx * miss, gy * miss], 1), side).chunk(5, 1)
    damping = 0.05 * (xx + yy) + 2e-5
    xx, yy = xx + damping, yy + damping
    return (torch.cat([yy * x - xy * y, xx * y - xy * x], 1) / (xx * yy - xy * xy)).clamp(-0.7, 0.7)


def reprojection_errors(
    guide: Tensor, views: Tensor, offsets: Tensor, disparity: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Predict the views from `guide` (B, 1, 2H, 2W), and bring what they miss back to the centre's frame.

    It returns the misses' mean and their moments in u and v (B, 3, 2H, 2W), the Gauss-Newton steps in disparity
    over a small and a large window (B, 2, H, W), and the misses' mean size (B, 1, H, W).
    """
    count = views.shape[1]
    offset = offsets.flatten(0, 1)
    each = disparity.repeat_interleave(count, 0)
    step = offset[..., None, None]
    _, predicted = as_seen(guide.repeat_interleave(count, 0), seen_from(each, offset) * step)
    miss = views.flatten(0, 1)[:, None] - predicted
    miss = miss - box(miss, 5)  # the arms may differ in level
    along = (slopes(predicted) * step).sum(1, keepdim=True)

    terms = warp(torch.cat([miss * along, along**2, miss.abs()], 1), -each * step)
    push, weight, size = torch.unflatten(terms, 0, (-1, count)).unbind(2)
    trust = 1 / (1 + (size / (size.mean(1, keepdim=True) + 1e-3)) ** 2)  # a view that cannot see the point counts less
    sums = torch.stack([(trust * push).mean(1), (trust * weight).mean(1) + 1e-5], 1)
    steps = torch.cat([torch.div(*box(sums, side).chunk(2, 1)) for side in (3, 7)], 1).clamp(-PLANE_PX, PLANE_PX)
    fine = warp(resize(miss, 2), spread(-each * step, 2) * 2).reshape(-1, count, *guide.shape[-2:])
    moments = torch.einsum("bnhw,bnk->bkhw", fine, F.pad(offsets, (1, 0), value=1)) / count
    return moments, steps, size.mean(1, keepdim=True)


@torch.no_grad()
def carried_detail(lr: Tensor, hr: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """Each view of `lr` (B, V, U, H, W) with the HR image's detail warped onto it, and a trust in [0, 1]."""
    views = lr.flatten(1, 2)
    offsets = offsets.flatten(1, 2)
    scale = hr.shape[-1] // lr.shape[-1]
    count = views.shape[1]
    own = views.flatten(0, 1)[:, None]
    disparity = estimate_disparity(views[:, count // 2, None], views, offsets).repeat_interleave(count, 0)
    flow = seen_from(disparity, offsets.flatten(0, 1)) * offsets.flatten(0, 1)[..., None, None]
    for _ in range(3):
        warped, low = as_seen(hr.repeat_interleave(count, 0), flow)
        flow = flow + 0.7 * flow_step(own, low, 3)
    miss = own - low
    contrast = box((low - box(low, 3)) ** 2, 3) + 1e-5
    trust = spread(1 / (1 + 2 * box((miss - box(miss, 3)) ** 2, 3) / contrast), scale)
    result = resize(own, scale) + trust.sqrt() * (warped - resize(low, scale))
    result = result + resize(own - resize(result, 1 / scale), scale)
    shape = (*lr.shape[:3], *hr.shape[-2:])
    return result.reshape(shape), trust.reshape(shape)
