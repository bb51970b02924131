"""The true make-up of a simulated rig.

Its "field" is the array's plane, upright, in units of the microlens pitch, with the origin on the axis.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.rig.workspace.config import FULL_SIZE
from lfrig.sr.scenes.render import Lens

FIELD_WIDTH_MM = 168.0
FOCUS_MM = 800.0
LIT_SHARE = 0.945  # the array's holder shades the sensor's borders
BASELINE_PX = 0.34  # a view step in view pixels: 0.05 px of parallax for a thing 10 cm nearer than the focus

# Camera colour from linear sRGB: broad filters, with green the most sensitive.
SENSOR_FROM_SRGB = np.array([[0.66, 0.29, 0.05], [0.11, 0.72, 0.17], [0.03, 0.25, 0.72]]) * [[0.5], [1], [0.68]]


def sensor_to_field(x: Any, y: Any, mount: tuple[float, ...]) -> tuple[Any, Any]:
    """Sensor pixels to the field. Scalars or arrays; `mount` comes from `Arm.mount`."""
    centre_x, centre_y, reach_px, radial, tilt_x, tilt_y, a, b, c, d = mount
    x, y = (x - centre_x) / reach_px, (y - centre_y) / reach_px
    stretch = (1 + radial * (x * x + y * y)) / (1 + tilt_x * x + tilt_y * y)
    return (a * x + b * y) * stretch, (c * x + d * y) * stretch


@dataclass(frozen=True)
class Arm:
    size: tuple[int, int]
    px_per_pitch: float
    shift_px: tuple[float, float] = (0.0, 0.0)
    rotation_deg: float = 0.0
    quarter_turns: int = 0
    """The body's turn. An odd count gives portrait files, so that the sensor still covers the field."""
    mirrored: bool = False
    radial: float = 0.0
    """Distortion at the sensor's corner, as a share of the radius."""
    tilt: tuple[float, float] = (0.0, 0.0)
    vignetting: float = 0.25
    """Light lost at the corner."""
    transmission: float = 1.0
    colour: Array = field(default_factory=lambda: SENSOR_FROM_SRGB)
    pattern: str = "RGGB"
    dust: int = 0
    hot_pixels: int = 0

    @property
    def file_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.quarter_turns % 2 else self.size

    @property
    def mount(self) -> tuple[float, ...]:
        centre = (np.array(self.file_size) - 1) / 2 + self.shift_px
        reach_px = np.hypot(*self.size) / 2
        angle = np.radians(self.rotation_deg + 90 * self.quarter_turns)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        linear = np.diag([-1 if self.mirrored else 1, 1]) @ turn * reach_px / self.px_per_pitch
        return tuple(map(float, (*centre, reach_px, self.radial, *self.tilt, *linear.ravel())))

    @property
    def sites(self) -> Array:
        """(2, 2): the colour channel of each pixel of a Bayer cell."""
        return np.array(["RGB".index(colour) for colour in self.pattern]).reshape(2, 2)

    @property
    def field_from_px(self) -> Array:
        """(2, 2): the linear part of the mount, on the axis."""
        return np.asarray(np.reshape(self.mount[6:], (2, 2)) / self.mount[2])

    def field_xy(self, x: Array, y: Array) -> tuple[Array, Array]:
        return sensor_to_field(x, y, self.mount)

    def field_from_sensor(self, points: Array) -> Array:
        return np.stack(self.field_xy(points[..., 0], points[..., 1]), -1)

    def sensor_from_field(self, points: Array) -> Array:
        inverse = np.linalg.inv(self.field_from_px)
        guess: Array = np.zeros_like(points, float) + self.mount[:2]
        for _ in range(12):
            guess += (points - self.field_from_sensor(guess)) @ inverse.T
        return guess


@dataclass(frozen=True)
class RigModel:
    lf: Arm
    hr: Arm
    seed: int = 0
    hexagonal: bool = False
    pupil_fill: float = 0.98
    """The micro-image's diameter over the pitch."""
    first_zero_pitches: float = 0.272
    """Of a microlens's diffraction pattern in green: wavelength x focal length / pitch^2."""
    relay_blur_px: float = 0.7
    """Sigma of the lf relay's blur."""
    cats_eye: float = 0.0
    """How far the lens barrel cuts into the pupil at the field's corner, as a share of its diameter."""
    hr_stop: float = 1.0
    """The share of the pupil's diameter that the hr arm sees."""
    hr_stop_steps: tuple[float, float] = (0.0, 0.0)
    """The centre of that stop in the pupil."""
    focus_mm: float = FOCUS_MM
    hr_defocus_mm: float = 0.0
    """How much farther the hr arm's focal plane lies than the lf arm's."""
    hr_blur_px: float = 0.0
    """Sigma of any further blur in the hr arm, the same at every depth."""
    noise: float = 1.0
    drift: float = 1.0
    """Scales the creep and jitter from shot to shot; 0 is a rig that stands still."""

    @property
    def lit_half(self) -> Array:
        """Half the lit field's width and height."""
        return np.multiply(self.lf.size, LIT_SHARE / self.lf.px_per_pitch / 2)

    @property
    def pupil_radius_steps(self) -> float:
        return self.pupil_fill * self.lf.px_per_pitch / 2

    @property
    def lens(self) -> Lens:
        """Ideal views, one pixel per pitch, a little larger than the sensors."""
        across = np.array(self.lf.size) / self.lf.px_per_pitch
        width, height = (int(n / 2 * 1.04) * 2 + 1 for n in across)
        pixel_mm = FIELD_WIDTH_MM / across[0] * self.focus_mm / FOCUS_MM
        return Lens(width, height, pixel_mm, self.focus_mm, BASELINE_PX * FIELD_WIDTH_MM / across[0])

    @property
    def array_basis(self) -> Array:
        return np.array([[1, 0.5], [0, np.sqrt(0.75)]]) if self.hexagonal else np.eye(2)

    def lenslets(self) -> Array:
        """(N, 2) field positions of the lit microlenses."""
        reach = int(2 * self.lit_half.max())
        points = (np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach) @ self.array_basis.T
        return np.asarray(points[(np.abs(points) <= self.lit_half).all(1)])

    def with_arm(self, name: str, **changes: Any) -> RigModel:
        """The same rig with one arm changed, as after a bump."""
        changed: dict[str, Any] = {name: replace(getattr(self, name), **changes)}
        return replace(self, **changed)


def random_rig(seed: int = 0, size: tuple[int, int] = FULL_SIZE, pitch_px: float | None = None) -> RigModel:
    """The paper's rig, assembled with the small errors of a careful hand."""
    rng = np.random.default_rng([seed, 1])
    pitch_px = pitch_px or rng.uniform(19.4, 20.4)

    def pair(limit: float) -> tuple[float, float]:
        return rng.uniform(-limit, limit), rng.uniform(-limit, limit)

    def either_way(low: float, high: float) -> float:
        return float(rng.uniform(low, high) * rng.choice([-1, 1]))

    lf = Arm(size, pitch_px, pair(10), either_way(0.1, 0.5), radial=either_way(0.001, 0.004), tilt=pair(0.001))
    hr = Arm(
        size,
        pitch_px * rng.uniform(0.97, 1.02),
        pair(size[0] * 0.008),
        either_way(0.3, 1.2),
        mirrored=True,
        radial=either_way(0.003, 0.008),
        tilt=pair(0.002),
        vignetting=0.35,
        transmission=30 / 70,
        colour=(SENSOR_FROM_SRGB + rng.uniform(-0.015, 0.015, (3, 3))) * rng.uniform(0.8, 1.15, (3, 1)),
    )
    return RigModel(replace(lf, dust=4, hot_pixels=30), replace(hr, dust=3, hot_pixels=30), seed)


def with_knobs(rig: RigModel, knobs: dict[str, float]) -> RigModel:
    """The rig after its mounts have been turned, each by -1 to 1."""
    lf, hr = rig.lf, rig.hr
    sideways, height = np.array(hr.size) * 0.08 * (knobs["hr_sideways"], knobs["hr_height"])
    return replace(
        rig,
        lf=replace(
            lf,
            rotation_deg=lf.rotation_deg + 3 * knobs["array_rotation"],
            tilt=(lf.tilt[0] + 0.01 * knobs["array_tilt"], lf.tilt[1]),
        ),
        hr=replace(
            hr,
            shift_px=(hr.shift_px[0] + sideways, hr.shift_px[1] + height),
            rotation_deg=hr.rotation_deg + 4 * knobs["hr_rotation"],
        ),
        relay_blur_px=float(np.hypot(rig.relay_blur_px, 3 * knobs["relay_focus"])),
        pupil_fill=rig.pupil_fill * (1 + 0.2 * knobs["aperture"]),
        hr_defocus_mm=80 * knobs["hr_focus"],
    )
