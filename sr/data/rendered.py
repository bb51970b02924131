"""Samples rendered on the fly: clean ones as the papers make them, and ones as the rig delivers them."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from lfrig.decode.support.arrays import Array
from lfrig.sr.data.samples import Sample, reduced
from lfrig.sr.ops.pixels import grid_offsets, linear_to_ycbcr
from lfrig.sr.scenes.clutter import clutter
from lfrig.sr.scenes.render import Renderer, disc_points

USELESS_HR = 0.05  # the share of samples whose HR image shows something else


@dataclass(frozen=True)
class RenderedScenes:
    bank: list[Array]
    views: int
    rig_share: float
    free_views: bool = False
    """Whether views may leave the regular grid."""
    has_truth = True

    def sample(self, rng: np.random.Generator, side: int, scale: int, validation: bool = False) -> Sample:
        like_rig = rng.uniform() < self.rig_share
        parallax_px = (
            np.exp(rng.uniform(np.log(0.15), np.log(2.5)))
            if like_rig
            else rng.uniform(0.3, 3.2) * (1 if self.free_views else 2 / scale * (self.views // 2) ** 0.5)
        )
        rays = max(6, scale * 3 // 2)
        renderer = Renderer(*clutter(rng, self.bank, side, scale, parallax_px), rays)
        offsets = grid_offsets(self.views, self.views).numpy()
        if self.free_views and rng.uniform() < 0.4:
            offsets = (
                offsets * rng.uniform(0.25, 1, (*offsets.shape[:2], 1))
                + rng.uniform(-0.2, 0.2, offsets.shape) * offsets.any(-1, keepdims=True)
            ).astype(np.float32)

        channel = rng.integers(3)
        light = np.stack([renderer.render(offset[None])[0][..., channel] for offset in offsets.reshape(-1, 2)])
        # Glossy surfaces change a little with the view.
        gloss = np.stack(
            [
                cv2.resize(g, light.shape[1:], interpolation=cv2.INTER_CUBIC)
                for g in rng.standard_normal((2, 6, 6), np.float32)
            ]
        )
        light *= 1 + np.tensordot(offsets.reshape(-1, 2), gloss, 1) * np.float32(0.04 * rng.uniform() ** 4)

        def luma(images: Array, factor: int, noise: float = 0) -> Tensor:
            small = np.stack(
                [cv2.resize(image, (side * factor,) * 2, interpolation=cv2.INTER_AREA) for image in images]
            )
            small += (
                np.float32(noise) * np.sqrt(np.maximum(small, 0) + 0.01) * rng.standard_normal(small.shape, np.float32)
            )
            return linear_to_ycbcr(np.minimum(small, 1.1)[..., None])[:, 0]

        grid = (self.views, self.views)
        if not like_rig:
            softness = (0.01 + 0.45 * rng.uniform() ** 1.5) * rays / scale
            truth = luma(np.stack([_blurred(view, softness) for view in light]), scale, 0.012 * rng.uniform() ** 2)
            sample = reduced(truth.unflatten(0, grid), scale)
        else:
            hr = light[len(light) // 2]
            if rng.uniform() < 0.65:  # the whole pupil, whose edge the corner views touch
                hr = renderer.render(disc_points(12) * rng.uniform(1, 1.6))[0][..., channel]
            shift = np.c_[np.eye(2), rng.normal(0, 0.06 * rng.uniform(), 2) * rays]
            hr = cv2.warpAffine(hr, shift, hr.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            hr = _blurred(hr, rays * rng.uniform(0.02, 0.14)) * np.float32(1 + rng.normal(0, 0.03 * rng.uniform()))
            softness = rays * (0.01 + 0.4 * rng.uniform() ** 2)
            lr = luma(np.stack([_blurred(view, softness) for view in light]), 1, 0.03 * rng.uniform() ** 2)
            lr = lr * torch.from_numpy(1 + rng.normal(0, 0.004 * rng.uniform(), (len(lr), 1, 1))).float()
            sample = Sample(
                lr.unflatten(0, grid),
                luma(hr[None], scale, 0.006 * rng.uniform()),
                torch.empty(0),
                luma(light, scale).unflatten(0, grid),
            )
        hr_image = sample.hr
        if self.rig_share and not validation and rng.uniform() < USELESS_HR:
            hr_image = hr_image.mT.flip(1)
        return Sample(sample.lr, hr_image.contiguous(), torch.from_numpy(offsets), sample.truth)


def _blurred(image: Array, sigma_px: float) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))
