"""The light on the lf sensor: rays through the microlenses, then their diffraction."""

from typing import NamedTuple

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, inlined, kernel
from lfrig.rig.simulator.diffraction import diffracted, inside_microlens
from lfrig.rig.simulator.model import RigModel, sensor_to_field
from lfrig.rig.simulator.optics import airy_sigma_pitches, sample_field
from lfrig.sr.scenes.render import FAR, Renderer
from lfrig.sr.scenes.shapes import Scene

RAYS = 6  # per pitch
SAMPLING_VARIANCE_RAYS2 = 0.42  # the blur that textures, the aperture's taps and interpolation add
EDGE_SIGMA_PX = 0.45  # the pupil's edge is drawn this soft, so that it does not alias
SMOOTHSTEP_SIGMAS = 4.47  # the width of a smoothstep, in standard deviations of its slope
BARREL = 1.3  # the barrel's outline is wider than the pupil that it cuts
SLIGHT_OCCLUSION_PITCHES = 1.0

_sensor_to_field = inlined(sensor_to_field)


class Views(NamedTuple):
    """A few rendered views. Those between them are the nearest one, moved by its own disparity."""

    pictures: Array
    """(N, N, h, w, 3) camera colour, as a microlens at each ray would gather it."""
    disparity: Array
    """(N, N, rows, columns) at the microlenses."""
    spacing_steps: float


class Microlenses(NamedTuple):
    basis: Array
    """(2, 2): field from index."""
    lit: Array
    """(rows, columns) bool, with index (0, 0) in the middle."""
    pitch_px: float
    pupil_radius_px: float
    barrel_shift_px: float
    """How far the barrel's outline moves in a micro-image, for each pitch from the axis."""


def lf_light(rig: RigModel, scene: Scene) -> Array:
    """(H, W): the Bayer mosaic, 1 being a white surface on the axis."""
    columns = int(2 * rig.lit_half.max())
    rows = int(rig.lit_half[1] / rig.array_basis[1, 1]) + 2
    index = np.stack(np.meshgrid(np.arange(-columns, columns + 1), np.arange(-rows, rows + 1)), -1)
    places = index @ rig.array_basis.T
    cut_px = (BARREL - 1 + 2 * rig.cats_eye) * rig.pupil_radius_steps if rig.cats_eye else 0.0
    microlenses = Microlenses(
        basis=rig.array_basis,
        lit=np.asarray((np.abs(places) <= rig.lit_half).all(-1)),
        pitch_px=float(rig.lf.px_per_pitch),
        pupil_radius_px=float(rig.pupil_radius_steps),
        barrel_shift_px=float(cut_px / np.hypot(*rig.lit_half)),
    )
    width, height = rig.lf.file_size
    light = np.zeros((3, height, width), np.float32)
    in_bands(_trace_rows, height, 64, rig.lf.mount, microlenses, _views(rig, scene, places), light)
    return diffracted(rig, light, EDGE_SIGMA_PX)


def _views(rig: RigModel, scene: Scene, places: Array) -> Views:
    renderer = Renderer(scene, rig.lens, RAYS)
    side = _views_across(rig, renderer)
    spacing_steps = 2 * rig.pupil_radius_steps / side
    aperture = _aperture_taps(rig)
    pictures = np.empty((side, side, rig.lens.height * RAYS, rig.lens.width * RAYS, 3), np.float32)
    disparity = np.empty((side, side, *places.shape[:2]), np.float32)
    for row, column in np.ndindex(side, side):
        image, depth_mm = renderer.render((np.array([[column, row]]) - side // 2) * spacing_steps)
        pictures[row, column] = cv2.transform(cv2.filter2D(image, -1, aperture), rig.lf.colour)
        # An outline moves with the nearer of the things that meet at it.
        nearest_mm = cv2.erode(depth_mm, np.ones((2 * RAYS + 1,) * 2, np.uint8))
        disparity[row, column] = rig.lens.disparity(sample_field(rig, nearest_mm, places, cv2.INTER_NEAREST))
    return Views(pictures, disparity, spacing_steps)


def _views_across(rig: RigModel, renderer: Renderer) -> int:
    """Moving a view is exact but for what it hides, so only scenes with much occlusion need many."""
    if not renderer.scene.shapes:
        return 1
    _, depth_mm = renderer.render(np.zeros((1, 2)))
    disparity = rig.lens.disparity(depth_mm[depth_mm < FAR])
    occlusion_pitches = np.ptp(disparity) * rig.pupil_radius_steps if disparity.size else 0
    return 3 if occlusion_pitches < SLIGHT_OCCLUSION_PITCHES else 5


def _aperture_taps(rig: RigModel) -> Array:
    """What one microlens gathers on the grid of rays: its aperture, blurred by the objective."""
    side = RAYS + 3  # it holds a hexagon and the blur. OpenCV takes a slower path from 11 on.
    fine = 16
    points = ((np.indices((side * fine,) * 2).T + 0.5) / fine - side / 2) / RAYS
    taps = inside_microlens(rig, points).reshape(side, fine, side, fine).mean((1, 3))
    variance_rays2 = max((airy_sigma_pitches(rig) * RAYS) ** 2 - SAMPLING_VARIANCE_RAYS2, 0)
    blur = np.array([variance_rays2 / 2, 1 - variance_rays2, variance_rays2 / 2])
    return np.asarray(cv2.sepFilter2D(taps / taps.sum(), -1, blur, blur, borderType=cv2.BORDER_CONSTANT))


@inlined
def _edge(inside_px: float) -> float:
    t = min(max(inside_px / (SMOOTHSTEP_SIGMAS * EDGE_SIGMA_PX) + 0.5, 0.0), 1.0)
    return t * t * (3 - 2 * t)


@kernel
def _trace_rows(
    start: int, stop: int, mount: tuple[float, ...], microlenses: Microlenses, views: Views, light: Array
) -> None:
    """Add to `light` (3, H, W) what each pixel gets through every microlens whose pupil image covers it."""
    basis, lit, pitch_px, radius_px, barrel_shift_px = microlenses
    pictures, disparity, spacing_steps = views
    side, _, height, width, _ = pictures.shape
    rim_px = radius_px + SMOOTHSTEP_SIGMAS * EDGE_SIGMA_PX / 2
    beyond = int(rim_px / pitch_px / basis[1, 1])  # past the four nearest, when the aperture is far too wide
    for y in range(start, stop):
        for x in range(light.shape[2]):
            field_x, field_y = _sensor_to_field(x, y, mount)
            first_j = int(np.floor(field_y / basis[1, 1]))
            first_i = int(np.floor(field_x - field_y / basis[1, 1] * basis[0, 1]))
            for j in range(first_j - beyond, first_j + beyond + 2):
                for i in range(first_i - beyond, first_i + beyond + 2):
                    lens_x, lens_y = i + j * basis[0, 1], j * basis[1, 1]
                    u, v = (field_x - lens_x) * pitch_px, (field_y - lens_y) * pitch_px
                    row, column = j + lit.shape[0] // 2, i + lit.shape[1] // 2
                    on_array = 0 <= row < lit.shape[0] and 0 <= column < lit.shape[1]
                    if u * u + v * v > rim_px**2 or not on_array or not lit[row, column]:
                        continue
                    passed = _edge(radius_px - np.sqrt(u * u + v * v))
                    if barrel_shift_px:
                        off_x, off_y = u + lens_x * barrel_shift_px, v + lens_y * barrel_shift_px
                        passed *= _edge(BARREL * radius_px - np.sqrt(off_x * off_x + off_y * off_y))

                    view_u = min(max(int(u / spacing_steps + side / 2), 0), side - 1)
                    view_v = min(max(int(v / spacing_steps + side / 2), 0), side - 1)
                    slope = disparity[view_v, view_u, row, column]
                    seen_x = lens_x + slope * (u - (view_u - side // 2) * spacing_steps)
                    seen_y = lens_y + slope * (v - (view_v - side // 2) * spacing_steps)
                    ray_x = min(max(seen_x * RAYS + (width - 1) / 2, 0.0), width - 1.001)
                    ray_y = min(max(seen_y * RAYS + (height - 1) / 2, 0.0), height - 1.001)
                    left, top = int(ray_x), int(ray_y)
                    right_share, lower_share = ray_x - left, ray_y - top
                    for c in range(3):
                        upper = pictures[view_v, view_u, top, left, c] * (1 - right_share)
                        upper += pictures[view_v, view_u, top, left + 1, c] * right_share
                        lower = pictures[view_v, view_u, top + 1, left, c] * (1 - right_share)
                        lower += pictures[view_v, view_u, top + 1, left + 1, c] * right_share
                        light[c, y, x] += passed * (upper * (1 - lower_share) + lower * lower_share)
