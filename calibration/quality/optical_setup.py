"""Measure how well the optics are aligned, from one shot of any detailed subject and no calibration."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.lenslets.field import lit_grid
from lfrig.calibration.lenslets.lattice import find_lattice
from lfrig.calibration.lenslets.micro_image import changed_harmonics, fit_micro_image
from lfrig.calibration.quality.focal_planes import focal_planes_apart
from lfrig.calibration.registration.tracking import guess_affine, track_coarse
from lfrig.decode.depth.slopes import DenseViews
from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import Lattice, apply_affine, fit_affine, view_steps
from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.lenslet_camera import DIMMEST_VIEW, LensletCamera
from lfrig.decode.optics.microlens import MicroImage, gaussian_transfer
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame, Response
from lfrig.decode.support.arrays import Array

FINE_CYCLES_PER_PITCH = 2.0
REGIONS = 8  # each reading of the focus is from this share of the field


@dataclass(frozen=True)
class Aim:
    """Directions are as seen in the lf camera's raw picture. What the shot cannot show is absent."""

    values: dict[str, float] = field(default_factory=dict)
    blink: tuple[Array, Array] | None = None
    """The central view, and what the hr arm sees about its own centre."""


def measure_aim(lf: Frame, hr: Frame) -> Aim:
    try:
        lattice = find_lattice(lf, in_scene=True)
        grid = lit_grid(lattice)
    except RigError:
        return Aim()
    tiles = Tiles.on(lattice.sensor_from_index, lattice.lit, lf)
    harmonics = tiles.measure(lf).values.real
    micro_image = fit_micro_image(np.median(harmonics, 0)[None], tiles).micro_image
    values = _array_pose(lattice) | _relay_focus(tiles, harmonics, micro_image)
    values["fill"] = 2 * micro_image.pupil_radius_px / lattice.pitch_px

    green = np.eye(lf.channels.max() + 1)[[lf.channels.max() // 2]]
    camera = LensletCamera(_even(lf, lf.planes.shape), lattice, grid, green, micro_image)
    images = GreenImages.of("", _unshaded_views(lf, camera), camera, hr, _even(hr, (len(hr.planes), 1, 1)))
    hr_from_view = guess_affine(images)
    if hr_from_view is None:
        return Aim(values)
    points, shifts = track_coarse(images.view, _seen(images, partial(apply_affine, hr_from_view)))
    if (near := np.linalg.norm(shifts, axis=1) < 1).sum() >= 12:
        hr_from_view = hr_from_view @ fit_affine(points[near], (points + shifts)[near])

    view_from_hr = np.linalg.inv(hr_from_view)
    middle = apply_affine(np.linalg.inv(camera.sensor_from_view), (np.array(lf.size) - 1) / 2)
    offset = (apply_affine(view_from_hr, (np.array(hr.size) - 1) / 2) - middle) / (grid.width, grid.height)
    x, y = view_from_hr[:2, 0]
    values |= {
        "hr_x": 100 * offset[0],
        "hr_y": 100 * offset[1],
        "hr_rotation": (np.degrees(np.arctan2(y, x)) + 45) % 90 - 45,
    }
    if (apart := focal_planes_apart(images, hr_from_view)) is not None:
        values["hr_focus"] = apart

    # For the blink, the hr arm is only turned upright and scaled, so that its offset and roll show.
    upright = np.round(hr_from_view[:2, :2] / np.abs(hr_from_view[:2, :2]).max()) * np.sqrt(
        abs(np.linalg.det(hr_from_view))
    )
    seen = _seen(images, lambda points: (points - middle) @ upright.T + (np.array(hr.size) - 1) / 2)
    return Aim({name: float(value) for name, value in values.items()}, (images.view, seen))


def _unshaded_views(frame: Frame, camera: LensletCamera) -> DenseViews:
    """With no white frame, the model of a micro-image stands in for it."""
    lf = decode_views(frame, camera)
    assert camera.optics is not None
    brightness = camera.optics.brightness(view_steps(len(lf.views)).reshape(-1, 2)).reshape(lf.valid_views.shape)
    valid = lf.valid_views & (brightness > DIMMEST_VIEW * brightness.max())
    lf.views[valid] /= brightness[valid][:, None, None, None]
    lf = replace(lf, valid_views=valid)
    return DenseViews(lf, PupilMoments.of(lf), Move(frame.size))


def _seen(images: GreenImages, hr_from_view: Callable[[Array], Array]) -> Array:
    return images.seen_by_hr(HrFootprint.of(hr_from_view, images.camera.grid))


def _even(frame: Frame, shape: tuple[int, ...]) -> Response:
    return Response(frame.pattern, frame.size, np.ones(shape, np.float32))


def _relay_focus(tiles: Tiles, harmonics: Array, micro_image: MicroImage) -> dict[str, float]:
    """The contrast, in percent, that is left of a fine wave, in the middle of the field and in its worst corner.

    With them goes what a perfect relay would leave, since the microlenses' diffraction takes most of it.
    """
    low, high = tiles.centres_px.min(0), tiles.centres_px.max(0)
    fine_wave = np.array([FINE_CYCLES_PER_PITCH / tiles.pitch_px, 0])
    passed = micro_image.transfer(fine_wave, tiles.basis_px)

    def contrast(share: tuple[float, float]) -> float:
        distance = np.linalg.norm(tiles.centres_px - low - (high - low) * share, axis=1)
        nearest = np.argsort(distance)[: len(distance) // REGIONS + 1]
        measured = np.median(harmonics[nearest], 0)
        blur_px2 = least_squares(lambda blur: changed_harmonics(micro_image, tiles, 0, blur[0]) - measured, 0).x[0]
        return float(100 * passed * gaussian_transfer(blur_px2, fine_wave))

    corners = [(0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]
    return {
        "focus_centre": contrast((0.5, 0.5)),
        "focus_corners": min(map(contrast, corners)),
        "focus_allowed": 100 * float(replace(micro_image, blur_px=0.0).transfer(fine_wave, tiles.basis_px)),
    }


def _array_pose(lattice: Lattice) -> dict[str, float]:
    centres, pitch = lattice.centres, lattice.pitch_px
    low, high = centres.min(0), centres.max(0)
    # An array that leans is magnified more on its nearer side.
    index = lattice.lit[:: len(lattice.lit) // 400 + 1]
    at = lattice.sensor_from_index(index)
    steps = np.stack([lattice.sensor_from_index(index + step) - at for step in np.eye(2)], -1)
    scale = np.sqrt(np.abs(np.linalg.det(steps))) / pitch
    _, tilt_x, tilt_y = np.linalg.lstsq(np.c_[np.ones(len(at)), (at - low) / (high - low)], 100 * scale)[0]
    return {"rotation": lattice.rotation_deg, "tilt_x": float(tilt_x), "tilt_y": float(tilt_y)}
