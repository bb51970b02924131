"""Turn the two frames of a shot into an aligned pair on one brightness scale."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lfrig.decode.arrays import Array, luminance
from lfrig.decode.calibration import Calibration
from lfrig.decode.disparity import local_disparity
from lfrig.decode.errors import RigError, about
from lfrig.decode.frame import Frame
from lfrig.decode.geometry import fit_affine
from lfrig.decode.hr import resample_hr
from lfrig.decode.lenslet import decode_views
from lfrig.decode.lightfield import CLIPPED, INVALID, HrImage, Pair

LEAST_AGREEMENT = 0.6


def decode_pair(
    lf_frame: Frame, hr_frame: Frame, calibration: Calibration, views: int, scales: Sequence[int] = (2, 4)
) -> Pair:
    """Raises RigError if the arms do not show the same scene."""
    samplings = {scale: calibration.hr_sampling(scale) for scale in scales}
    alignment, camera = calibration.alignment, calibration.lf
    assert alignment is not None
    with about("the lf frame"):
        lf = decode_views(lf_frame, camera, views)
        # Few views do not span the pupil that the hr arm sees, so the comparison decodes its own.
        wide = lf if views >= min(19, camera.lattice.max_views) else decode_views(lf_frame, camera, None)
    with about("the hr frame"):
        signal = calibration.hr.response.signal(hr_frame)
    hr = {scale: resample_hr(signal, sampling) for scale, sampling in samplings.items()}

    def at_view_size(image: Array) -> Array:
        size = (camera.grid.width, camera.grid.height)
        return np.asarray(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA))

    assert wide.flags is not None
    smallest, middle = hr[min(scales)], len(wide.views) // 2
    sound = (wide.flags[middle, middle] & (CLIPPED | INVALID) == 0) & (at_view_size(smallest.flags & CLIPPED) == 0)
    seen_by_hr = at_view_size(luminance(smallest.pixels))
    # Flat calibration shots can leave the hr arm's aperture unknown, which must not cost a deep scene its pair.
    for aperture in (alignment.hr_aperture_steps, 1, camera.pupil_steps):
        gain, agreement = _match(luminance(wide.mean_within(aperture)), seen_by_hr, sound)
        if agreement >= LEAST_AGREEMENT:
            break
    else:
        raise RigError(
            f"the arms do not show the same picture (agreement {agreement:.2f}, under {LEAST_AGREEMENT}). "
            "Check that the two files belong together; if the rig was bumped, take new white and board shots."
        )

    pixels = camera.grid.pixels()[::3, ::3]
    geometry = lf.geometry | {
        "lf_sensor_from_view": camera.sensor_from_view.tolist(),
        "hr_sensor_from_view": fit_affine(pixels, alignment.hr_from_view(pixels)).tolist(),
        "hr_aperture_steps": alignment.hr_aperture_steps,
        "hr_gain": gain,
        "agreement": agreement,
        "intrinsics": calibration.intrinsics and calibration.intrinsics.values,
    }
    return Pair(
        replace(lf, geometry=geometry),
        {scale: HrImage(image.pixels * np.float32(gain), image.flags) for scale, image in hr.items()},
        np.abs(local_disparity(wide)) * alignment.hr_aperture_steps,
    )


def _match(lf: Array, hr: Array, sound: Array) -> tuple[float, float]:
    """The gain that brings hr to lf, and the correlation of their detail.

    The gain comes from the pictures: it then holds for any shutter or ISO, and for files with no EXIF.
    """
    lf, hr = cv2.GaussianBlur(lf, (0, 0), 1.0), cv2.GaussianBlur(hr, (0, 0), 1.0)
    sound = cv2.erode(sound.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    if sound.mean() < 0.02:
        raise RigError("nearly the whole picture is clipped. Shorten the shutter and shoot it again.")
    bright = sound & (lf >= np.quantile(lf[sound], 0.6))
    if min(lf[bright].mean(), hr[bright].mean()) < 1e-3:
        raise RigError("one arm's picture is black. Check the cap and the exposure, and shoot it again.")
    gain = float(np.median(lf[bright] / np.maximum(hr[bright], 1e-6)))

    a, b = ((root - cv2.GaussianBlur(root, (0, 0), 6.0))[sound] for root in (np.sqrt(lf), np.sqrt(hr * gain)))
    # The floor stands for noise: two pictures of a blank wall agree.
    floor = len(a) * 0.01**2 * lf[sound].mean()
    agreement = float((2 * a @ b + floor) / (a @ a + b @ b + floor))
    return gain, agreement
