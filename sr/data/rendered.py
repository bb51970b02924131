"""Samples rendered on the fly: clean ones as the papers make them, and ones as the rig delivers them."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from lfrig.decode.support.arrays import Array
from lfrig.sr.data.rig_shots import RAYS, RigShot, gloss
from lfrig.sr.data.samples import Sample
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.ops.pixels import encoded, grid_offsets, linear_to_ycbcr, resize
from lfrig.sr.restoration.evidence import DENOISED_NOISE, SIDE_VIEWS_AT
from lfrig.sr.restoration.restored import restored
from lfrig.sr.scenes.clutter import clutter
from lfrig.sr.scenes.render import Renderer

USELESS_HR = 0.05  # the share of samples whose HR image shows something else
RIGS = (0, 2, 4)  # two near the paper's, and one whose hr arm has a stop
RESTORED_SHARE = 0.8  # of rig shots; a user may also ask for the HR image as it was shot
CAPTURED_SHARE = 0.25  # of the papers' samples: like a lenslet camera's decodes, rather than like renderings
CAPTURED_NOISE = (0.004, 0.04)  # at white


@dataclass(frozen=True)
class RenderedScenes:
    bank: list[Array]
    views: int
    rig_share: float
    free_views: bool = False
    """Whether views may leave the regular grid."""
    restorer: Restorer | None = None
    has_truth = True
    reuse = 8
    """Rendering costs more than a step, so each scene is drawn about this many times."""

    def sample(self, rng: np.random.Generator, side: int, scale: int, validation: bool = False) -> Sample:
        like_rig = rng.uniform() < self.rig_share
        offsets = grid_offsets(self.views, self.views).numpy()
        if self.free_views and rng.uniform() < 0.4:
            nearer = offsets * rng.uniform(0.25, 1, (*offsets.shape[:2], 1))
            offsets = nearer + rng.uniform(-0.2, 0.2, offsets.shape) * offsets.any(-1, keepdims=True)
        make = self._as_the_rig_sees if like_rig else self._as_the_papers_make
        lr, hr, truth = make(rng, offsets.reshape(-1, 2), side, scale)
        if self.rig_share and not validation and rng.uniform() < USELESS_HR:
            hr = hr.mT.flip(1)
        grid = (self.views, self.views)
        return Sample(
            lr.unflatten(0, grid), hr.contiguous(), torch.from_numpy(offsets).float(), truth.unflatten(0, grid)
        )

    def _as_the_papers_make(
        self, rng: np.random.Generator, offsets: Array, side: int, scale: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Luma: the views (N, H, W), the HR image (1, sH, sW) and the true views (N, sH, sW)."""
        parallax_px = rng.uniform(0.3, 3.2) * (1 if self.free_views else 2 / scale * (self.views // 2) ** 0.5)
        captured = rng.uniform() < CAPTURED_SHARE
        if captured:
            parallax_px *= rng.uniform(0.2, 0.7)  # one lens gives a narrow baseline
        rays = max(6, scale * 3 // 2)
        renderer = Renderer(*clutter(rng, self.bank, side, scale, parallax_px), rays)
        channel = rng.integers(3)
        light = np.stack([renderer.render(offset[None])[0][..., channel] for offset in offsets])
        light *= 1 + np.tensordot(offsets.astype(np.float32), gloss(rng, side * rays), 1)

        softness = (0.01 + 0.45 * rng.uniform() ** 1.5) * rays / scale
        size = (side * scale,) * 2
        views = np.stack(
            [cv2.resize(cv2.GaussianBlur(v, (0, 0), softness), size, interpolation=cv2.INTER_AREA) for v in light]
        )
        if captured:
            views *= rng.normal(1, 0.02 * rng.uniform() ** 2, (len(views), 1, 1)).astype(np.float32)
            noise = _lenslet_noise(rng, offsets * (self.views // 2), views.shape)
        else:
            noise = rng.standard_normal(views.shape, np.float32) * np.float32(0.012 * rng.uniform() ** 2)
        views += noise * np.sqrt(np.maximum(views, 0) + 0.01)
        truth = linear_to_ycbcr(np.minimum(views, 1.1)[..., None])[:, 0]
        return resize(truth, 1 / scale), truth[len(truth) // 2, None], truth

    def _as_the_rig_sees(
        self, rng: np.random.Generator, offsets: Array, side: int, scale: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        shot = RigShot(rng, self.bank, side, RIGS)
        steps = offsets * SIDE_VIEWS_AT * shot.optics.pupil_steps * rng.uniform(0.85, 1.15)
        rendered_scale = min(scale, RAYS)
        if self.restorer and rng.uniform() < RESTORED_SHARE:
            restoration = restored(shot.measurements(rendered_scale), self.restorer)
            lr, hr = restoration.views(steps), restoration.ycbcr[None]
        else:
            lr = encoded(shot.views(steps, DENOISED_NOISE).transpose(0, 1))
            hr = encoded(shot.hr(rendered_scale)[None])
        truth = encoded(shot.truth(steps, rendered_scale).transpose(0, 1))
        return lr[:, 0], resize(hr[:, 0], scale / rendered_scale), resize(truth[:, 0], scale / rendered_scale)


def _lenslet_noise(rng: np.random.Generator, steps: Array, shape: tuple[int, ...]) -> Array:
    """(N, H, W) for views at `steps` (N, 2). Demosaicing shares it between views, and resampling between pixels."""
    apart_steps = np.linalg.norm(steps[:, None] - steps, axis=-1)
    shares = np.exp(-0.5 * (apart_steps / rng.uniform(0.2, 0.9)) ** 2).astype(np.float32)
    noise = np.tensordot(shares, rng.standard_normal(shape, np.float32), 1)
    grain_px = rng.uniform(0.1, 0.7)
    noise = np.stack([cv2.GaussianBlur(view, (0, 0), grain_px) for view in noise])
    strength = np.exp(rng.uniform(*np.log(CAPTURED_NOISE)))
    return np.asarray(noise * np.float32(strength / noise.std()))
