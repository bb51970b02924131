"""A calibration of the whole rig, and its file."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import SmoothMap
from lfrig.decode.optics.hr_camera import HrCamera, HrFootprint, HrSampling
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.hdf5 import create_h5, open_h5

FORMAT = 2


@dataclass(frozen=True)
class Alignment:
    hr_from_view: SmoothMap
    """hr sensor pixels from view pixels, for things in the focal plane."""
    hr_aperture_steps: float
    """How much of the pupil the hr arm sees, as a diameter in view steps."""
    hr_centre_steps: tuple[float, float]
    """Where in the pupil it looks from."""
    residual_px: float
    """RMS on held-out points, in view pixels."""
    points: int
    hr_focus_disparity: float = 0.0
    """The disparity of the plane that the hr arm has in focus."""
    hr_blur_px2: float = 0.0
    """The variance of the hr arm's blur in that plane, beyond the lf arm's, in square view pixels."""
    hr_blur_scatter: float = 0.0
    """How far the calibration's own shots differ from the blur that these figures give, as a share of its variance."""

    @classmethod
    def affine(cls, hr_from_view: Array, pupil_steps: float) -> Self:
        """A first guess, from a (3, 3) matrix: the hr arm sees the whole pupil, and shares the views' focus."""
        per_x, per_y, origin = hr_from_view[:2].T
        coefficients = np.array([[origin, per_y], [per_x, np.zeros(2)]])
        return cls(SmoothMap(np.eye(3), coefficients), pupil_steps, (0.0, 0.0), np.inf, 0)

    @property
    def hr_defocus_px(self) -> float:
        """The width of the hr arm's blur in the views' focal plane, positive if it is focused nearer."""
        return self.hr_focus_disparity * self.hr_aperture_steps

    @property
    def hr_stop(self) -> Stop:
        return Stop(self.hr_centre_steps, self.hr_aperture_steps, 0.0, self.hr_focus_disparity, self.hr_blur_px2)


@dataclass(frozen=True)
class ColourCheck:
    """Mean CIEDE2000 over the chart's patches. Each arm's is with the patch left out of the fit."""

    lf_delta_e: float
    hr_delta_e: float
    between_arms_delta_e: float
    left_out: dict[str, str]
    """Patches that were not used, and why."""


@dataclass(frozen=True)
class Estimate:
    value: float
    sigma: float


@dataclass(frozen=True)
class Intrinsics:
    """The light-field camera model of docs/calibration.md, in view pixels and millimetres."""

    parameters: dict[str, Estimate]
    held_out_px: float
    """RMS reprojection error in views across the pupil, of poses that the fit did not see."""
    ray_error_mm: float
    poses: int
    depth_range_mm: tuple[float, float]

    @property
    def values(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.parameters.items()}


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Calibration:
    """The field names, here and in the types below it, are the stored format."""

    lf: LensletCamera
    hr: HrCamera
    lf_mirrored: bool | None
    """None until a chart has shown it."""
    colour: ColourCheck | None
    alignment: Alignment | None
    intrinsics: Intrinsics | None

    def hr_sampling(self, scale: int) -> HrSampling:
        """Where the HR image at that scale lies on the hr sensor. A shot's own move comes after that."""
        if scale not in self._samplings:
            self._samplings[scale] = HrSampling.at(self._hr_from_view(self.lf.grid.pixels(scale)), self.hr)
        return self._samplings[scale]

    @cached_property
    def hr_footprint(self) -> HrFootprint:
        return HrFootprint.of(self._hr_from_view, self.lf.grid)

    @property
    def _hr_from_view(self) -> SmoothMap:
        if self.alignment is None:
            raise RigError("the calibration has no alignment. Take board shots, then run `rig calibrate`.")
        return self.alignment.hr_from_view

    @cached_property
    def _samplings(self) -> dict[int, HrSampling]:
        return {}

    @property
    def missing(self) -> list[str]:
        """The steps that a dataset still needs. A mono rig needs no colour."""
        needs_colour = self.colour is None and self.lf.response.pattern != "Y"
        return ["colour"] * needs_colour + ["alignment"] * (self.alignment is None)


def write_calibration(calibration: Calibration, path: Path) -> None:
    with create_h5(path) as file:
        file.attrs["format_version"] = FORMAT
        _write_group(file, TypeAdapter(Calibration).dump_python(calibration))


def read_calibration(path: Path) -> Calibration:
    with open_h5(path, FORMAT) as file:
        return TypeAdapter(Calibration).validate_python(_read_group(file))


def _write_group(group: h5py.Group, fields: dict[str, Any]) -> None:
    """Arrays become datasets, types that hold them become groups, and the rest one JSON attribute."""
    plain = {}
    for name, value in fields.items():
        if isinstance(value, dict) and _holds_arrays(value):
            _write_group(group.create_group(name), value)
        elif isinstance(value, np.ndarray):
            group.create_dataset(name, data=value, fletcher32=value.size > 0)
        else:
            plain[name] = value
    group.attrs["fields"] = json.dumps(plain)


def _holds_arrays(value: Any) -> bool:
    return any(map(_holds_arrays, value.values())) if isinstance(value, dict) else isinstance(value, np.ndarray)


def _read_group(group: h5py.Group) -> dict[str, Any]:
    members = {name: _read_group(m) if isinstance(m, h5py.Group) else m[()] for name, m in group.items()}
    return {**json.loads(group.attrs["fields"]), **members}
