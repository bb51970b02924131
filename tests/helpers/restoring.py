"""Pairs with their true pinhole views, and the gain of a model over bicubic on them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage

from lfrig.calibration.registration.drift import Drift
from lfrig.calibration.registration.shot import CalibratedShot
from lfrig.decode.depth import estimate_depth
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import read_h5, read_h5_hr
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.images import display_to_linear, read_image
from lfrig.decode.support.arrays import linear_to_ycbcr
from lfrig.rig.simulator import hr_arm, lf_arm, optics
from lfrig.rig.simulator.optics import true_view
from lfrig.sr.inference import ViewRenderer, super_resolve
from lfrig.sr.models import load_model
from lfrig.sr.restoration.pairs import as_model_takes_it
from lfrig.sr.scenes.shapes import Scene, card, turn
from simulated import field_points, frame_of

SCALES = (2, 4)
PIXELS_PER_MICROLENS = 4  # of a public light field
PLACES = [(0, 0), (1, 0), (-1, 1), (0, -1)]  # (u, v) in a 3x3
# scikit-image's samples, which no bundled weights have seen.
PHOTOGRAPHS = [
    "astronaut.png",
    "coffee.png",
    "chelsea.png",
    "motorcycle_left.png",
    "rocket.jpg",
    "ihc.png",
    "brick.png",
]


@cache
def photograph(n):
    linear = display_to_linear(read_image(Path(skimage.__file__).parent / "data" / PHOTOGRAPHS[n % len(PHOTOGRAPHS)]))
    return cv2.resize(linear * np.full(3, 0.85, np.float32), (512, 400), interpolation=cv2.INTER_AREA)


def photograph_at(distance_mm, seed):
    """Four photographs that fill the field."""
    a, b, c, d = map(photograph, np.random.default_rng(seed).permutation(len(PHOTOGRAPHS))[:4])
    size_mm = np.multiply((200, 150), distance_mm / 800)
    return Scene(
        (card(np.vstack([np.hstack([a, b]), np.hstack([c, d])]), size_mm, np.array([0, 0, distance_mm]), turn()),)
    )


def cut_outs(seed):
    """At 62, 80 and 100 cm, before a wall at 140."""
    rng = np.random.default_rng(seed)
    shapes = list(photograph_at(1400, seed).shapes)
    for mm in (1000, 1000, 800, 800, 620, 620):
        size_mm, place_mm = rng.uniform(25, 60, 2) * mm / 800, rng.uniform(-1, 1, 2) * (60, 40) * mm / 800
        shapes.append(
            card(
                photograph(rng.integers(99))[50:300, 50:400],
                size_mm,
                np.r_[place_mm, mm],
                turn(*rng.uniform(-25, 25, 3)),
            )
        )
    return Scene(tuple(shapes))


@dataclass(frozen=True)
class Trial:
    lf: LightField
    hr: dict
    stride: int
    truth: dict
    """By scale and place."""

    @classmethod
    def shot(cls, rig, calibration, scene, frames=None, truths=None, drift=None):
        """`frames` may stand in for either arm's, and `truths` is scenes with their shares, to be added up."""
        frames = {arm: (frames or {}).get(arm) or frame_of(rig, arm, scene, seed=3) for arm in ("lf", "hr")}
        shot = CalibratedShot(frames["lf"], frames["hr"], calibration)
        pair = shot.pair(drift or shot.drift(), calibration.lf.lattice.max_views)
        stride = round(calibration.lf.lattice.pitch_px / 4)

        def true(scale, place):
            points = field_points(rig, calibration.lf, scale)
            return sum(
                share * true_view(rig, each, np.multiply(place, stride), points, scale)
                for share, each in truths or [(1, scene)]
            )

        truth = {(scale, place): true(scale, place) for scale in SCALES for place in PLACES}
        return cls(pair.lf, {scale: image.pixels for scale, image in pair.hr.items()}, stride, truth)


@dataclass(frozen=True)
class Gains:
    centre: float
    sides: list
    fallen_back: float


def gains_db(trial, model):
    """In luma, up to white. The truth gets the gain in each channel that the exposure gave the views."""
    chosen = trial.lf.select(3, trial.stride)
    hr = as_model_takes_it(trial.lf, trial.hr[model.scale], model)
    result = super_resolve(chosen if model.restorer else trial.lf.thinned(3, trial.stride), hr, model)
    bicubic = super_resolve(chosen, None, load_model("bicubic", model.scale)).views
    gains = []
    for (scale, (u, v)), truth in trial.truth.items():
        if scale == model.scale:
            unclipped = cv2.erode(np.uint8(bicubic[v + 1, u + 1].max(-1) < 0.9), np.ones((4 * scale + 1,) * 2)) > 0
            truth = truth * bicubic[v + 1, u + 1][unclipped].mean(0) / truth[unclipped].mean(0)
            true, *found = (
                linear_to_ycbcr(np.float32(x).clip(0, 1))[..., 0]
                for x in (truth, bicubic[v + 1, u + 1], result.views[v + 1, u + 1])
            )
            before, after = (np.mean((luma - true) ** 2) for luma in found)
            gains.append(float(10 * np.log10(before / after)))
    return Gains(gains[0], gains[1:], result.provenance.enlargement.fallen_back or 0)


def key_views_gain_db(rig, calibration, scene, every):
    """At x4, over rendering each view: the mean change in PSNR of every so many valid views."""
    trial = Trial.shot(rig, calibration, scene)
    renderer = ViewRenderer(trial.lf, trial.hr[4], load_model("warp", 4, "cpu"))
    places = renderer.places[::every]
    all_views = zip(np.ndindex(trial.lf.valid_views.shape), renderer.all_views(), strict=True)
    carried = [view for place, view in all_views if place in places]
    points = field_points(rig, calibration.lf, 4)
    gains = []
    for place, *views in zip(places, renderer.several(places), carried, strict=True):
        truth = true_view(rig, scene, np.subtract(place[::-1], len(trial.lf.views) // 2), points, 4)
        truth = truth * views[0].mean((0, 1)) / truth.mean((0, 1))
        true, *found = (linear_to_ycbcr(np.float32(x).clip(0, 1))[..., 0] for x in (truth, *views))
        before, after = (np.mean((luma - true) ** 2) for luma in found)
        gains.append(10 * np.log10(before / after))
    return float(np.mean(gains))


def _clipped(rig, calibration, seed):
    scene = cut_outs(seed)
    frames = {arm: frame_of(rig, arm, scene, shutter_s=shutter_s) for arm, shutter_s in {"lf": 0.8, "hr": 2.5}.items()}
    return Trial.shot(rig, calibration, scene, frames)


def _behind_glass(rig, calibration, seed):
    layers = [(0.65, photograph_at(600, seed)), (0.35, photograph_at(1500, seed + 50))]
    frames = {}
    for arm in ("lf", "hr"):
        parts = [(share, frame_of(rig, arm, scene, seed=k)) for k, (share, scene) in enumerate(layers)]
        frames[arm] = Frame(sum(np.float32(share) * frame.planes for share, frame in parts), parts[0][1].pattern)
    return Trial.shot(rig, calibration, None, frames, layers)


def _noisy(rig, calibration, seed):
    scene = cut_outs(seed)
    frames = {
        arm: frame_of(rig, arm, scene, shutter_s=shutter_s / 64, iso=6400)
        for arm, shutter_s in {"lf": 0.25, "hr": 0.5}.items()
    }
    return Trial.shot(rig, calibration, scene, frames)


def _moved(rig, calibration, seed):
    scene = cut_outs(seed)
    still, moving = scene.shapes[:-3], scene.shapes[-3:]
    later = Scene(
        (
            *still,
            *(
                replace(s, centre_mm=np.add(s.centre_mm, (mm, mm / 2, 0)))
                for s, mm in zip(moving, (1.5, 4, -9), strict=True)
            ),
        )
    )
    return Trial.shot(rig, calibration, scene, {"hr": frame_of(rig, "hr", later)}, drift=Drift())


def _refocused(rig, calibration, seed):
    return Trial.shot(replace(rig, hr_defocus_mm=120), calibration, cut_outs(seed))


def _stopped_down(rig, calibration, seed):
    return Trial.shot(replace(rig, hr_stop=0.6), calibration, cut_outs(seed))


def _unrelated(rig, calibration, seed):
    trial = Trial.shot(rig, calibration, cut_outs(seed))
    return replace(trial, hr={scale: image[::-1, ::-1].copy() for scale, image in trial.hr.items()})


def _with_no_optics(rig, calibration, seed):
    """As a pair of the first release is."""
    trial = Trial.shot(rig, calibration, cut_outs(seed))
    made = trial.lf.provenance
    return replace(trial, lf=replace(trial.lf, provenance=replace(made, lenslets=replace(made.lenslets, optics=None))))


HARD_CASES = {
    "clipping": _clipped,
    "glass": _behind_glass,
    "ISO 6400": _noisy,
    "things that moved": _moved,
    "hr focus 12 cm off": _refocused,
    "a stop not calibrated": _stopped_down,
    "an unrelated HR image": _unrelated,
    "a pair with no optics": _with_no_optics,
}


def import_wave_rig(folder, root, rig, scenes):
    """`rig` runs a command."""
    rig("init", root)
    boards = sorted(path.stem for path in folder.glob("lf/board*"))
    for kind, names in {"white": ["white"], "chart": ["chart"], "board": boards, "scene": scenes}.items():
        for name in names:
            files = ["--lf", folder / f"lf/{name}.dng", "--hr", folder / f"hr/{name}.dng"]
            rig("-C", root, "import", "--as", kind, *files, "--name", name)


def wave_rig_trial(folder, pair):
    """Its true views are 6 steps out, and cover more than the field."""
    lf, hr = read_h5(pair), {scale: read_h5_hr(pair, scale) for scale in SCALES}
    ideal = {
        (u, v): cv2.imread(folder / f"ideal/{pair.stem}_u{6 * u}_v{6 * v}.png", -1)[..., ::-1] / np.float32(65535)
        for u, v in PLACES[:3]
    }
    likeness = cv2.matchTemplate(ideal[0, 0], hr[4], cv2.TM_CCOEFF_NORMED)[::4, ::4]
    top, left = np.multiply(np.unravel_index(likeness.argmax(), likeness.shape), 4)
    crop = np.s_[top : top + hr[4].shape[0], left : left + hr[4].shape[1]]
    truth = {
        (scale, place): cv2.resize(image[crop], hr[scale].shape[1::-1], interpolation=cv2.INTER_AREA)
        for scale in SCALES
        for place, image in ideal.items()
    }
    return Trial(lf, hr, 6, truth)


class RealLightField:
    """Stands in for the simulator's ray caster, so that a public light field is shot through the rig's optics.

    Its 5x5 views span the pupil. Those between them are the nearest one, moved by its own disparity.
    """

    def __init__(self, lf, disparity, radius_steps, lens, scale):
        self.lf, self.disparity, self.lens, self.scale = lf, disparity, lens, scale
        self.steps_per_view = radius_steps / 2
        self.scene = Scene((None,))

    def render(self, steps):
        size = (self.lens.width * self.scale, self.lens.height * self.scale)
        zoom = PIXELS_PER_MICROLENS / self.scale
        grid = (np.dstack(np.meshgrid(*map(np.arange, size))) + 0.5 - np.divide(size, 2)) * zoom
        grid = np.float32(grid + np.divide(self.disparity.shape[::-1], 2) - 0.5)
        disparity = cv2.remap(self.disparity, grid, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        places = np.reshape(steps, (-1, 2)) / self.steps_per_view
        image = 0
        for place in places:
            u, v = nearest = np.clip(np.round(place), -2, 2).astype(int)
            moved = grid + np.float32(disparity[..., None] * (place - nearest))
            image += cv2.remap(
                self.lf.views[v + 2, u + 2], moved, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
        per_step = disparity / PIXELS_PER_MICROLENS / self.steps_per_view
        depth_mm = self.lens.focus_mm / np.maximum(1 + per_step * self.lens.pixel_mm / self.lens.step_mm, 0.01)
        return np.maximum(0.85 * image / len(places), 0), np.float32(depth_mm)


def real_light_field(rig, calibration, lf):
    """With true occlusion and gloss. A stride of half the pupil's radius falls on its own views."""
    disparity = np.float32(estimate_depth(lf).disparity)

    def caster(scene, lens, scale):
        return RealLightField(lf, disparity, 2 * round(calibration.lf.lattice.pitch_px / 4), lens, scale)

    with pytest.MonkeyPatch.context() as patch:
        for module in (lf_arm, hr_arm, optics):
            patch.setattr(module, "Renderer", caster)
        return Trial.shot(rig, calibration, Scene((None,)))
