"""Register one shot to its calibration: the lattice first, and then the arms on the views that it gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lfrig.calibration.geometry.board import BoardView
from lfrig.calibration.geometry.bundle import locate, points_in_space
from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.registration.arms import match_arms
from lfrig.calibration.registration.drift import Drift, Reading
from lfrig.calibration.registration.hr_focus import hr_blur_change, hr_focus_change
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.depth.slopes import DenseViews
from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.errors import about
from lfrig.decode.lightfield import Pair
from lfrig.decode.optics.calibration import Calibration, Intrinsics
from lfrig.decode.optics.camera_model import depth_mm
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.pair import decode_pair
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame


class CalibratedShot:
    """A shot's frames under one calibration. Measuring its drift and building its pair share the work kept here."""

    def __init__(self, lf: Frame, hr: Frame, calibration: Calibration) -> None:
        self.lf, self.hr_frame, self.calibration = lf, hr, calibration
        self._views: DenseViews | None = None

    @cached_property
    def hr(self) -> Frame:
        with about("the hr frame"):
            return self.calibration.hr.response.signal(self.hr_frame)

    def views(self, lattice: Move | None) -> DenseViews:
        camera = self.calibration.lf
        correction = lattice.correction() if lattice else Move(self.lf.size)
        if self._views is None or self._views.lattice != correction:
            with about("the lf frame"):
                lf = decode_views(self.lf, camera, move=correction)
            self._views = DenseViews(lf, PupilMoments.of(lf, camera.green_from_output), correction)
        return self._views

    def images(self, name: str, lattice: Move | None) -> GreenImages:
        return GreenImages.of(name, self.views(lattice), self.calibration.lf, self.hr, self.calibration.hr.response)

    def lattice_drift(self) -> Drift:
        with about("the lf frame"):
            return micro_image_drift(self.lf, self.calibration.lf)

    def drift(self) -> Drift:
        """All that a picture can show. The arms are left out if the lattice is lost."""
        drift = self.lattice_drift()
        alignment = self.calibration.alignment
        if alignment is None or drift.lost:
            return drift
        images = self.images("", drift.lattice)
        footprint = self.calibration.hr_footprint
        match = match_arms(images, images.through(alignment.hr_stop), footprint)
        if match is None:
            return drift
        drift = replace(drift, arms=match.move, overlap=footprint.after(match.move).share_on(self.hr.size))
        if self.calibration.lf.optics is None:  # such a calibration does not know how sharp the hr arm was
            return drift
        measured = match.tracks, images.disparity, alignment
        return replace(drift, hr_focus=hr_focus_change(*measured), hr_blur=hr_blur_change(*measured))

    def pair(self, drift: Drift, views: int, scales: Sequence[int] = (2, 4)) -> Pair:
        """With that drift corrected. Raises RigError if the arms do not show the same scene."""
        arms = drift.arms.correction() if drift.arms else Move(self.calibration.hr_footprint.size)
        return decode_pair(self.views(drift.lattice), self.hr, self.calibration, arms, views, scales)


def in_green(calibration: Calibration) -> Calibration:
    """One whose views are the camera's own green alone, which is all that geometry needs."""
    channels = len(set(calibration.lf.response.pattern))
    return replace(calibration, lf=replace(calibration.lf, colour=np.eye(channels)[[channels // 2]]))


def focus_drift(board: BoardView, intrinsics: Intrinsics) -> Reading:
    """A board's size gives its distance, and so does its disparity; a turned focus ring parts the two."""
    assert board.disparity is not None
    model = intrinsics.values
    by_size = points_in_space(board, locate(board, model)[0])[:, 2]
    by_disparity = depth_mm(model, board.disparity.mean(1))
    return Reading(float(np.nanmedian(1 / by_disparity - 1 / by_size) * model["focus_mm"]))
