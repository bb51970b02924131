"""Make any second picture of a scene into an HR image: in the centre view's frame, and as bright."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from lfrig.decode.errors import RigError, note
from lfrig.decode.optics.geometry import pixel_centres
from lfrig.decode.support.arrays import Array, linear_to_display, linear_to_srgb, luminance, srgb_to_linear
from lfrig.decode.support.matching import affine_by_features

LEAST_AGREEMENT = 0.6  # of the two pictures' detail
LEAST_COVERED = 0.3  # of the view
LEAST_MAGNIFICATION = 1.2
FEATURELESS = 0.003  # the detail of a blank view, in encoded values
DETAIL_PX = (0.8, 4.0)
IN_PLACE_PX = 0.1  # a picture that is off by less is left alone, since resampling would soften it
SAME_LIGHT = 0.01
CLIPPED_LIGHT, DARKEST_LIGHT = 0.9, 0.004
REFINING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-5)


@dataclass(frozen=True)
class SecondPicture:
    picture: Array
    """(h, w, C) linear."""
    centre: Array
    """(H, W, C) linear: the centre view."""
    picture_from_view: Array
    """(3, 3), projective."""

    @classmethod
    def found(cls, picture: Array, centre: Array) -> Self:
        """Raises RigError if it does not show the view's scene, or shows it no finer."""
        framed_alike = cls(picture, centre, _scaling(centre.shape, picture.shape))
        best = framed_alike
        if _detail(_grey(centre)).std() > FEATURELESS:
            best, agreement = framed_alike._refined()
            if agreement < 1 - (1 - LEAST_AGREEMENT) / 4:
                guesses = [cls(picture, centre, guess)._refined() for guess in _other_guesses(picture, centre)]
                best, agreement = max([(best, agreement), *guesses], key=lambda each: each[1])
            if agreement < LEAST_AGREEMENT:
                raise RigError(
                    f"does not show the centre view's scene (agreement {max(agreement, 0):.2f}, under "
                    f"{LEAST_AGREEMENT}). Give a picture of the same scene from the same place, or leave out --hr."
                )
        if best.magnification < LEAST_MAGNIFICATION:
            raise RigError(f"shows the scene at x{best.magnification:.1f}, no finer than the views. Give a larger one.")
        return framed_alike if best._distance_px(framed_alike) < IN_PLACE_PX else best

    @property
    def magnification(self) -> float:
        """Its pixels across one of the view's."""
        height, width = self.centre.shape[:2]
        corners = self._places(np.array([[[0, 0], [width, 0], [width, height], [0, height]]]) - 0.5)
        return float(np.sqrt(cv2.contourArea(corners) / (width * height)))

    def as_hr(self, scale: int, name: object) -> Array:
        """(sH, sW, C). Where it does not reach, the enlarged view stands in."""
        height, width = self.centre.shape[:2]
        hr, covered = self.picture, np.ones((height * scale, width * scale), bool)
        in_place = np.array_equal(self.picture_from_view, _scaling(self.centre.shape, self.picture.shape))
        if not in_place or hr.shape[:2] != covered.shape:
            encoded, covered = self._resampled(linear_to_srgb(self.picture), scale)
            hr = srgb_to_linear(np.atleast_3d(encoded))
            mirrored = ", mirrored" if np.linalg.det(self.picture_from_view[:2, :2]) < 0 else ""
            shown = f"{covered.mean():.0%} of the centre view at x{self.magnification:.2f}{mirrored}"
            note(name, f"it shows {shown}, and is resampled to x{scale}")
        hr = _as_bright(
            hr if hr.shape[-1] == self.centre.shape[-1] else _in_colours_of(hr, self.centre), self.centre, covered, name
        )
        if covered.all():
            return hr
        enlarged = cv2.resize(self.centre, covered.shape[::-1], interpolation=cv2.INTER_CUBIC).reshape(hr.shape)
        return np.where(covered[..., None], hr, np.maximum(enlarged, 0))

    def _places(self, view_points: Array) -> Array:
        return np.asarray(cv2.perspectiveTransform(view_points.astype(np.float32), self.picture_from_view))

    def _distance_px(self, other: Self) -> float:
        points = pixel_centres(*self.centre.shape[1::-1])[::4, ::4]
        apart = np.linalg.norm(self._places(points) - other._places(points), axis=-1)
        return float(np.sqrt(np.mean(apart**2))) / self.magnification

    def _resampled(self, image: Array, scale: int) -> tuple[Array, Array]:
        """An image of the picture's size, over the view at that scale, and where it reaches."""
        height, width = self.centre.shape[:2]
        finer = max(int(np.ceil(self.magnification / scale - 0.05)), 1)  # so that reducing it does not alias
        places = self._places(pixel_centres(width, height, scale * finer))
        size = (width * scale, height * scale)
        inside = cv2.inRange(places, (-0.51, -0.51), (image.shape[1] - 0.49, image.shape[0] - 0.49))
        sampled = cv2.remap(image, places, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)
        reduced, covered = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (sampled, inside))
        return reduced, covered == 255

    def _refined(self) -> tuple[Self, float]:
        """With the perspective that fits best, and how well the detail then agrees."""
        wanted, grey = _detail(_grey(self.centre)), _grey(self.picture)
        fitted = self
        for _ in range(2):
            seen, covered = fitted._resampled(grey, 1)
            if covered.mean() < LEAST_COVERED:
                return self, 0.0
            with suppress(cv2.error):  # it does not converge on another scene
                start, mask = np.eye(3, dtype=np.float32), covered.astype(np.uint8)
                _, step = cv2.findTransformECC(wanted, _detail(seen), start, cv2.MOTION_HOMOGRAPHY, REFINING, mask, 1)
                fitted = type(self)(self.picture, self.centre, fitted.picture_from_view @ step)
        if not 0.5 < fitted.magnification / self.magnification < 2:
            return self, 0.0
        seen, covered = fitted._resampled(grey, 1)
        if covered.mean() < LEAST_COVERED:
            return self, 0.0
        first, second = wanted[covered], _detail(seen)[covered]
        return fitted, float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-9))


def _scaling(view_shape: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """(3, 3): for a picture that has exactly the view's field."""
    x, y = shape[1] / view_shape[1], shape[0] / view_shape[0]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _other_guesses(picture: Array, centre: Array) -> list[Array]:
    """By features; and, since a scene may have few, the same field in each other orientation."""
    height, width = picture.shape[:2]
    guesses = []
    for transposed, flip_x, flip_y in list(np.ndindex(2, 2, 2))[1:]:
        flips = np.array(
            [[1 - 2 * flip_x, 0, flip_x * (width - 1)], [0, 1 - 2 * flip_y, flip_y * (height - 1)], [0, 0, 1]]
        )
        turn = np.eye(3)[[1, 0, 2]] if transposed else np.eye(3)
        guesses.append(flips @ turn @ _scaling(centre.shape, (width, height) if transposed else (height, width)))
    in_bytes = [
        linear_to_display(grey / max(np.quantile(grey, 0.99), 1e-6)) for grey in map(luminance, (centre, picture))
    ]
    by_features = affine_by_features(*in_bytes)
    return guesses if by_features is None else [by_features, *guesses]


def _grey(image: Array) -> Array:
    return np.asarray(linear_to_srgb(luminance(image)), np.float32)


def _detail(grey: Array) -> Array:
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma_px) for sigma_px in DETAIL_PX)
    return np.asarray(fine - coarse)


def _in_colours_of(hr: Array, centre: Array) -> Array:
    return np.asarray(luminance(hr)[..., None] * np.ones(centre.shape[-1], np.float32))


def _as_bright(hr: Array, centre: Array, covered: Array, name: object) -> Array:
    """Each channel gets a gain, for the exposure and the white balance, and a power, for the tone curve."""
    size = centre.shape[1::-1]

    def smooth(image: Array) -> Array:
        reduced = cv2.resize(linear_to_srgb(image), size, interpolation=cv2.INTER_AREA)
        blurred: Array = cv2.GaussianBlur(reduced, (0, 0), 2)
        return srgb_to_linear(np.atleast_3d(blurred))

    given, wanted = smooth(hr), smooth(centre)
    inside = cv2.erode(cv2.resize(covered.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST), np.ones((9, 9))) > 0
    usable = (
        inside[..., None] & (np.minimum(given, wanted) > DARKEST_LIGHT) & (np.maximum(given, wanted) < CLIPPED_LIGHT)
    )
    changes = np.log(wanted[usable] / given[usable])
    if not changes.size or np.median(np.abs(changes)) < SAME_LIGHT:
        return hr

    matched = hr.copy()
    for channel in range(hr.shape[-1]):
        x, y = (np.log(image[..., channel][usable[..., channel]]) for image in (given, wanted))
        if x.size:
            power = (y.std() + 0.05) / (x.std() + 0.05)  # a picture of one tone shows no curve
            matched[..., channel] = np.exp(np.median(y - power * x)) * np.maximum(hr[..., channel], 0) ** power
    note(name, f"it is {-np.median(changes) / np.log(2):+.1f} stops from the views, and is matched to them")
    return matched
