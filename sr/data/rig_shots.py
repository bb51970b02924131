"""Shots rendered through a rig's optics, with the faults of a real bench."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.depth.synthetic_aperture import Pupil
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.microlens import MicroImage, ViewOptics
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import LUMINANCE, Array
from lfrig.sr.ops.pixels import luminance
from lfrig.sr.restoration.evidence import DARKEST, USUAL_NOISE, Measurements
from lfrig.sr.restoration.optics import RigOptics, array_basis, disc_quadrature, filtered, moment_taps, view_taps
from lfrig.sr.scenes.clutter import DEPTH_MM, clutter, grille
from lfrig.sr.scenes.render import Lens, Renderer, disc_points
from lfrig.sr.scenes.shapes import Scene

RIGS = 32  # each has its own filters, which take seconds to fit
RAYS = 4  # across a view pixel
MARGIN_PX = 4  # rendered beyond the patch, for the ghosts and the blur that reach into it
HEXAGONAL_ROW_PX = 0.75**0.5
VALID_RADIUS = 0.9  # of the pupil's; views farther out are mostly ghosts
WAVELENGTHS = (1.17, 1.0, 0.85)  # of sRGB's red, green and blue, as the colour matrix leaves them

# sRGB from camera colour, and each camera colour's noise. Green has twice the pixels, and gets the most light.
COLOUR_MATRIX = np.array([[1.7, -0.65, -0.05], [-0.25, 1.55, -0.3], [0.03, -0.55, 1.52]])
CAMERA_NOISE = np.array([2.0, 1.0, 1.7])

# The shares of the shots that have each fault.
HIGH_ISO, HIGHLIGHTS, GLASS, MOVEMENT, WRONG_OPTICS = 0.15, 0.12, 0.15, 0.08, 0.06
BARE_WALL, BEHIND_GRILLE = 0.25, 0.2
WORKING_RANGE = (-3.6, 2.1)  # of disparity, from infinity to the nearest that the rig is used at


@dataclass(frozen=True)
class RenderedRig:
    calibrated: RigOptics
    true_views: tuple[ViewOptics, ...]
    """In each colour."""


@lru_cache(RIGS)
def rendered_rig(number: int) -> RenderedRig:
    """Most are near the paper's. By turns they have a hexagonal array, a stop in the hr arm, or few views kept."""
    rng = np.random.default_rng([number, 7])
    pitch = rng.uniform(19.3, 21.3) if number % 4 != 1 else rng.uniform(12, 25)
    radius = pitch * rng.uniform(0.9, 1.05) / 2
    first_zero = pitch * (0.272 * rng.uniform(0.95, 1.05) if number % 4 != 1 else rng.uniform(0.12, 0.32))
    blur = rng.uniform(0.95, 1.2) if rng.uniform() < 0.6 else rng.uniform(1.2, 1.8)
    basis = array_basis(pitch, hexagonal=number % 8 == 6)
    views = ViewOptics(MicroImage(radius, (first_zero,), blur), basis)

    steps = view_steps(int(pitch - 1) // 2 * 2 + 1)
    if number % 16 == 11:
        steps = view_steps(3, int(radius * 0.55))
    steps = steps[np.linalg.norm(steps, axis=-1) < VALID_RADIUS * radius]

    focus = rng.normal(0, 0.015 * rng.uniform() ** 2)
    hr = Stop(diameter=2 * radius, focus_disparity=focus, blur_px2=0.03 * rng.uniform() ** 4)
    if number % 8 == 4 or number % 16 == 7:
        share = rng.uniform(0.25, 0.7)
        u, v = rng.uniform(-0.25, 0.25, 2) * radius * (1 - share)
        diffraction_px2 = RigOptics(Pupil((), views), hr).airy_px2 * (share**-2 - 1)
        hr = Stop((u, v), 2 * radius * share, focus_disparity=focus, blur_px2=diffraction_px2)

    true_radius, true_zero, true_blur = np.array([radius, first_zero, blur]) * rng.normal(1, [0.004, 0.04, 0.08])
    true_views = [ViewOptics(MicroImage(true_radius, (true_zero * w,), true_blur), basis) for w in WAVELENGTHS]
    return RenderedRig(RigOptics(Pupil(tuple(map(tuple, steps.tolist())), views), hr), tuple(true_views))


class RigShot:
    """One random scene on one random rig. Pictures are linear (3, ...) and cover `side` x `side` view pixels."""

    def __init__(
        self, rng: np.random.Generator, bank: list[Array], side: int, rigs: Sequence[int] = range(RIGS)
    ) -> None:
        self.rng = rng
        self.rig = rendered_rig(rigs[int(rng.integers(len(rigs)))])
        self.optics = self.rig.calibrated
        self.radius_steps = self.optics.pupil_steps / 2

        # The lens counts its steps in pupil radii, so that a disparity is half the whole pupil's blur.
        scene, self.lens = self._staged(bank, side + 2 * MARGIN_PX)
        self.layers = [(1.0, scene, self.lens)]
        if rng.uniform() < GLASS:
            reflected = rng.uniform(0.1, 0.5)
            self.layers = [(1 - reflected, scene, self.lens), (reflected, *self._reflection(bank))]
        self.renderers = [Renderer(scene, lens, RAYS) for _, scene, lens in self.layers]

        self.gloss = gloss(rng, self.lens.width * RAYS)
        self.exposure = float(np.exp(rng.uniform(-0.7, 0.2)))
        self.lf_clip, self.hr_clip = rng.uniform(1.2, 2.2, 2).tolist()
        self.noise = USUAL_NOISE * np.exp(rng.uniform(-0.3, 0.5) + rng.uniform(0, 2.3) * (rng.uniform() < HIGH_ISO))
        # A wider blur takes more points of the pupil to come out smooth.
        self.widest_blur_px = max(float(_blur_px(each).abs().max()) for each in self.renderers)
        self.rings = int(np.clip(3 + self.widest_blur_px / 2, 4, 6))

    def _staged(self, bank: list[Array], side: int) -> tuple[Scene, Lens]:
        rng = self.rng
        scene, lens = clutter(rng, bank, side, RAYS, np.exp(rng.uniform(np.log(0.8), np.log(4.5))))
        wall, *things = scene.shapes
        kept = 0 if rng.uniform() < BARE_WALL else rng.uniform(0.15, 1)
        shapes = [wall, *(thing for thing in things if rng.uniform() < kept)]
        if rng.uniform() < BEHIND_GRILLE:
            other_wall = clutter(rng, bank, side // 2, RAYS, 1)[0].shapes[0]
            depth_mm = wall.centre_mm[2] - rng.uniform(0.2, 1) * DEPTH_MM
            shapes += grille(rng, other_wall.textures[2], side, depth_mm)
        if rng.uniform() < HIGHLIGHTS:
            for k in rng.integers(len(shapes), size=2):
                shapes[k] = replace(shapes[k], textures=tuple(_gleaming(rng, t) for t in shapes[k].textures))

        # Focus so that the middle of the scene lies anywhere in the working range, mostly near the focus.
        middle_mm = float(np.mean([wall.centre_mm[2], *(shape.centre_mm[2] for shape in shapes)]))
        wanted = np.clip(rng.normal(-0.2, 1.3), *WORKING_RANGE) if rng.uniform() < 0.92 else rng.uniform(-3.9, -2.5)
        return replace(scene, shapes=tuple(shapes)), _refocused(
            lens, float(lens.disparity(np.array(middle_mm))) - wanted
        )

    def _reflection(self, bank: list[Array]) -> tuple[Scene, Lens]:
        """A wall at any depth."""
        scene, lens = clutter(self.rng, bank, self.lens.width, RAYS, 1)
        wall = scene.shapes[0]
        disparity = float(lens.disparity(np.array(wall.centre_mm[2])))
        return Scene((wall,)), _refocused(lens, disparity - self.rng.uniform(*WORKING_RANGE))

    @property
    def blur_px(self) -> Tensor:
        """(H, W): the depth of the centre view, as the signed width of the whole pupil's blur."""
        return _blur_px(self.renderers[0])

    def truth(self, steps: Array, scale: int) -> Tensor:
        """(3, N, sH, sW): what pinholes at `steps` (N, 2) would see."""
        fine = torch.stack([self._pinhole(step / self.radius_steps) for step in steps], 1)
        return _inner(F.adaptive_avg_pool2d(fine, self.lens.width * scale), scale).clamp(max=self.lf_clip)

    def measurements(self, scale: int) -> Measurements:
        """With the noise as roughly known as a real shot's is."""
        taps = [moment_taps(optics, self.optics.pupil, self.rings) for optics in self.rig.true_views]
        guessed_noise = float(self.noise * np.exp(self.rng.normal(0, 0.2)))
        return Measurements(self.optics, self._mixed(taps, self.noise), self.hr(scale), guessed_noise)

    def views(self, steps: Array, noise_share: float) -> Tensor:
        """(3, N, H, W): the views at `steps` (N, 2) as they are captured, with that share of a sample's noise."""
        places = tuple(map(tuple, steps.tolist()))
        taps = [view_taps(optics, places, self.rings) for optics in self.rig.true_views]
        return self._mixed(taps, self.noise * noise_share).clamp(min=0)

    def hr(self, scale: int) -> Tensor:
        """(3, sH, sW)."""
        rng, stop = self.rng, self._true_stop()
        count = 2 * round(8 + 6 * min(self.widest_blur_px, 8) * stop.diameter / self.optics.pupil_steps)
        points = (disc_points(count) * stop.diameter / 2 + stop.centre) / self.radius_steps
        apart_px = rng.normal(0, 0.03 * rng.uniform() * (1 if self.optics.hr_sees_whole_pupil else 3), 2)
        moving = rng.choice([0.3, 1]) * (rng.uniform() < MOVEMENT)
        movement_px = rng.normal(0, np.exp(rng.uniform(-1.5, 2)), 2)

        light: Array = np.zeros((), np.float32)
        for share, scene, lf_lens in self.layers:
            lens = _refocused(lf_lens, stop.focus_disparity * self.radius_steps)
            shapes = [
                replace(shape, centre_mm=shape.centre_mm + np.r_[apart_px + movement_px * (rng.uniform() < moving), 0])
                for shape in scene.shapes
            ]
            light = light + share * Renderer(replace(scene, shapes=tuple(shapes)), lens, RAYS).render(points)[0]
        gains = self.exposure * torch.from_numpy(rng.normal(1, 0.01, (3, 1, 1))).float()
        side = self.lens.width
        places = (np.arange(side * scale) + 0.5) / scale
        sampler = _sampler(partial(replace(self.optics, hr=stop).hr_transfer, scale=scale), places, side)
        image = _inner(sampler @ torch.from_numpy(light).movedim(-1, 0) @ sampler.T, scale) * gains
        noise = self.noise * self.optics.hr_noise(scale) * np.exp(rng.normal(0.1, 0.35))
        return torch.clamp(image + self._noise(image, image.shape[1:]) * noise, 0, self.hr_clip)

    def _true_stop(self) -> Stop:
        """A stop is measured less well than the whole pupil is. And a ring may have been turned since."""
        rng, stop = self.rng, self.optics.hr
        doubt = rng.uniform() * (1 if self.optics.hr_sees_whole_pupil else 8)
        doubt = rng.uniform(5, 20) if rng.uniform() < WRONG_OPTICS else doubt
        return replace(
            stop,
            diameter=stop.diameter * np.exp(rng.normal(0, 0.02 * doubt)),
            focus_disparity=stop.focus_disparity + rng.normal(0, 0.003 * doubt),
            blur_px2=stop.blur_px2 + rng.normal(0, 0.002 * doubt),
        )

    @cached_property
    def _gathered(self) -> Tensor:
        """(3, P, h, w): what the microlenses gather through each point of the pupil, margin and all."""
        samplers = _view_samplers(self.optics, self.lens.width)
        pinholes = map(self._pinhole, disc_quadrature(self.rings)[0])
        gathered = [[down @ pinhole @ across.T for down, across in samplers] for pinhole in pinholes]
        return torch.stack([torch.stack(parts).sum(0) for parts in gathered], 1)

    def _mixed(self, taps: list[Tensor], noise: float) -> Tensor:
        gathered = self._gathered.clamp(max=self.lf_clip)
        clean = _inner(torch.cat([filtered(colour[None], own) for colour, own in zip(gathered, taps, strict=True)]), 1)
        return clean + self._noise(_inner(gathered.mean(1, keepdim=True), 1), clean.shape[1:]) * noise

    def _pinhole(self, point: Array) -> Tensor:
        """(3, h, w) rays, margin and all."""
        shares = (share for share, _, _ in self.layers)
        light = sum(share * each.render(point[None])[0] for share, each in zip(shares, self.renderers, strict=True))
        shine = self.exposure * (1 + np.tensordot(point.astype(np.float32), self.gloss, 1))
        return torch.from_numpy(light).movedim(-1, 0) * torch.from_numpy(shine)

    def _noise(self, light: Tensor, shape: tuple[int, ...]) -> Tensor:
        """(3, *shape), whose luminance has the variance of `light`'s."""
        from_camera = COLOUR_MATRIX * CAMERA_NOISE
        from_camera /= np.linalg.norm(LUMINANCE @ from_camera)
        chance = np.tensordot(from_camera.astype(np.float32), self.rng.standard_normal((3, *shape), np.float32), 1)
        return torch.from_numpy(chance) * (luminance(light).clamp(min=0) + DARKEST).sqrt()


def gloss(rng: np.random.Generator, side: int) -> Array:
    """(2, side, side): how glossy surfaces brighten with the view's u and v."""
    coarse = rng.standard_normal((2, 8, 8), np.float32) * np.float32(0.05 * rng.uniform() ** 4)
    return np.stack([cv2.resize(each, (side, side), interpolation=cv2.INTER_CUBIC) for each in coarse])


def _blur_px(renderer: Renderer) -> Tensor:
    depth_mm = renderer.render(np.zeros((1, 2)))[1]
    disparity = torch.from_numpy(renderer.lens.disparity(depth_mm)).float()
    return _inner(2 * F.pixel_unshuffle(disparity[None], RAYS).median(0).values, 1)


def _refocused(lens: Lens, disparity: float) -> Lens:
    """The same lens, focused on what had that disparity. The picture keeps its size."""
    farther = 1 / (1 + disparity * lens.pixel_mm / lens.step_mm)
    return replace(lens, focus_mm=lens.focus_mm * farther, pixel_mm=lens.pixel_mm * farther)


def _gleaming(rng: np.random.Generator, texture: Array) -> Array:
    """With its brightest parts many times brighter than the sensors can hold."""
    brightness = texture.mean(-1, keepdims=True)
    gleams = brightness > np.quantile(brightness, rng.uniform(0.85, 0.999))
    return np.where(gleams, texture + np.float32(np.exp(rng.uniform(0.5, 3))), texture)


def _view_samplers(optics: RigOptics, side: int) -> list[tuple[Tensor, Tensor]]:
    """Pairs of matrices, down and across, whose products with the rays add up to a view."""
    centres = np.arange(side) + 0.5
    in_line = _sampler(optics.microlens_transfer, centres, side)
    if not optics.hexagonal:
        return [(in_line, in_line)]
    # Every second row is half a pitch aside. Each pixel is interpolated from the rows above and below it.
    aside = sum(_sampler(optics.microlens_transfer, centres + shift, side) for shift in (-0.5, 0.5)) / 2
    rows = np.arange(0, side + 1, HEXAGONAL_ROW_PX)
    shares = torch.from_numpy(np.maximum(1 - np.abs(centres[:, None] - rows) / HEXAGONAL_ROW_PX, 0)).float()
    at_rows = _sampler(optics.microlens_transfer, rows, side)
    return [(shares[:, 0::2] @ at_rows[0::2], in_line), (shares[:, 1::2] @ at_rows[1::2], torch.as_tensor(aside))]


def _sampler(transfer: Callable[[Array], Array], places_px: Array, side: int) -> Tensor:
    """(places, rays) along one axis. Places are in view pixels from the picture's edge."""
    cycles = np.fft.rfftfreq(side * RAYS) * RAYS
    passed = transfer(cycles) / np.sinc(cycles / RAYS)  # a ray already stands for its own square
    return torch.from_numpy(
        np.fft.irfft(passed * np.exp(-2j * np.pi * np.outer(places_px - 0.5 / RAYS, cycles)))
    ).float()


def _inner(images: Tensor, scale: int) -> Tensor:
    margin = MARGIN_PX * scale
    return images[..., margin:-margin, margin:-margin]
