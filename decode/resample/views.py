"""From a lenslet frame to views, in one resampling.

Each sample is sum(k * frame) / sum(k * white) over the nearest pixels of its colour, k being bilinear
weights. That divides by the white frame before demosaicing, trusts each pixel as far as it is lit, and
takes nothing from a neighbouring micro-image (David, Le Pendu and Guillemot 2017).
"""

import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import Lattice, apply_affine, moved_from_still, view_steps
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.move import Move
from lfrig.decode.provenance import Lenslets, Provenance
from lfrig.decode.resample.views_kernel import LANES, SKIPPED, Angles, FlatField, sample_lenslets
from lfrig.decode.sensor.frame import Frame, KernelFrame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands

DIMMEST_SAMPLE = 0.04  # of the white frame's centres; under it a sample is all noise and stray light


def require_views(lattice: Lattice, views: int, stride: int = 1) -> None:
    if views < 1 or views % 2 == 0 or (views - 1) * stride >= lattice.max_views:
        raise RigError(
            f"cannot decode {views}x{views} views at a pitch of {lattice.pitch_px:.2f} px. "
            f"Ask for an odd number up to {lattice.max_views}."
        )


def decode_views(
    frame: Frame, camera: LensletCamera, views: int | None = None, stride: int = 1, move: Move | None = None
) -> LightField:
    """A lenslet frame -> views x views of (H, W, C), `stride` sensor pixels apart; by default as many as fit the pitch.

    `move` is how far the array has moved on the sensor since the white frame.
    """
    views = views or camera.lattice.max_views
    require_views(camera.lattice, views, stride)
    response = camera.response
    response.require_match(frame)
    steps = view_steps(views, stride)
    pixels, colour = _needed_for(camera.colour, frame)
    used = pixels.channels != SKIPPED
    centres, white, sensor_from_step = camera.centres, response.white, camera.sensor_from_step
    if move and move.rms_px:
        centres = apply_affine(moved_from_still(move), centres)
        white = camera.movable_white.after(move, used)
        sensor_from_step = moved_from_still(move)[:2, :2] @ sensor_from_step
    # The kernel works along the sensor's own axes; the view's mirroring and quarter turns only reorder views.
    is_upright = np.trace(np.abs(sensor_from_step)) >= np.trace(np.abs(sensor_from_step[::-1]))
    turn = np.sign(sensor_from_step) * (np.eye(2) if is_upright else 1 - np.eye(2))
    view_places = (steps @ turn / stride + views // 2).astype(int)
    angles = Angles(steps[0, :, 0].copy(), sensor_from_step @ turn.T, view_places @ [1, views])
    planes_per_channel = used.sum() / (pixels.channels.max() + 1)
    dimmest = np.float32(DIMMEST_SAMPLE * camera.centre_white * planes_per_channel)
    flat_field = FlatField(white, response.dark_offset, dimmest)

    samples = np.empty((views * views, len(centres), len(camera.colour)), np.float32)
    flags = np.empty(samples.shape[:2], np.uint8)
    given = pixels, flat_field, centres, angles, camera.lattice.walls, colour
    in_bands(sample_lenslets, len(centres), 8 * LANES, *given, samples.reshape(len(samples), -1), flags)
    if camera.lattice.kind == "hexagonal":
        samples = np.stack([camera.blended(view) for view in samples])
        flags = np.bitwise_or.reduce(flags[:, camera.sources[1]], -1)

    shape = (views, views, camera.grid.height, camera.grid.width)
    lattice = camera.lattice
    lenslets = Lenslets(lattice.kind, lattice.pitch_px, lattice.rotation_deg, camera.pupil_steps, camera.optics)
    valid = camera.valid_views(views, stride)
    return LightField(samples.reshape(*shape, -1), valid, flags.reshape(shape), stride, Provenance(lenslets))


def _needed_for(colour: Array, frame: Frame) -> tuple[KernelFrame, Array]:
    """The frame and the matrix for the kernel. Where only one channel is wanted, the other planes are skipped."""
    pixels = frame.for_kernel()
    wanted = np.flatnonzero(colour.any(0))
    if len(wanted) == 1:
        pixels = pixels._replace(channels=np.where(pixels.channels == wanted[0], 0, SKIPPED))
        colour = colour[:, wanted]
    return pixels, np.ascontiguousarray(colour, np.float32)
