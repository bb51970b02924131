"""Whether a shot's hr picture is as sharp, at each depth, as its views say that it should be."""

import numpy as np

from lfrig.calibration.registration.drift import Reading
from lfrig.calibration.registration.move_fit import SIGMAS, cauchy_weights, equal_parts, jackknife
from lfrig.calibration.registration.tracking import Tracks
from lfrig.decode.optics.calibration import Alignment
from lfrig.decode.support.arrays import Array

NEAR_DISPARITY = 0.03  # 6 cm before the focus, on the paper's rig
FEATURE_ERROR = 0.15  # of its blur's variance; neighbouring features share much of it
USUAL_SHARES = (2.0, 0.15, 0.05)  # the sigmas of the focus's move, of the blur in focus, and of the defocus's size
LEAST_SCATTER = 0.08  # scenes have other detail than boards, so they differ more than boards do
REWEIGHTINGS = 4
SHARPEST_PX2 = 0.05  # the variance of the blur of an hr picture in focus, counting its other errors as blur


def hr_blur_change(tracks: Tracks, disparity: Array, alignment: Alignment) -> Reading:
    """The variance that the hr picture's blur has gained, as a share of what it should have."""
    usual_px2 = _in_focus_px2(alignment) + _disc_widths_px(tracks, disparity, alignment) ** 2 / 16
    shares = tracks.blur / usual_px2
    weights = tracks.blur_information * usual_px2**2
    weights = weights * cauchy_weights(weights * (shares - np.median(shares)) ** 2)
    members = equal_parts(tracks.points, weights) * weights
    mean, variance = jackknife(members.sum(1)[:, None, None], (members @ shares)[:, None, None])
    between_subjects = max(alignment.hr_blur_scatter, LEAST_SCATTER)
    return Reading(float(mean[0]), float(SIGMAS * np.sqrt(variance[0] + between_subjects**2)))


def hr_focus_change(tracks: Tracks, disparity: Array, alignment: Alignment) -> Reading:
    """How far the hr arm's focal plane has moved, positive if away, as the share by which that blurs a near thing.

    It softens things on one side of the plane and sharpens those on the other. On the whole those may cancel, but
    they show as a slope of the blur against depth, which errors that are alike at every depth do not upset.
    """
    widths_px = _disc_widths_px(tracks, disparity, alignment)
    in_focus_px2 = _in_focus_px2(alignment)
    disc_px2 = widths_px**2 / 16
    near_width_px = NEAR_DISPARITY * alignment.hr_aperture_steps
    design = np.c_[in_focus_px2 * widths_px / near_width_px, np.full_like(widths_px, in_focus_px2), disc_px2]
    prior = np.diag(np.array(USUAL_SHARES) ** -2.0)

    trust = 1 / (1 / tracks.blur_information + (FEATURE_ERROR * (in_focus_px2 + disc_px2)) ** 2)
    weights = trust
    for _ in range(REWEIGHTINGS):
        covariance = np.linalg.inv((design.T * weights) @ design + prior)
        shares = covariance @ (design.T * weights) @ tracks.blur
        weights = trust * cauchy_weights(trust * (tracks.blur - design @ shares) ** 2)

    weighted = (equal_parts(tracks.points, weights) * weights)[:, None] * design.T
    _, variances = jackknife(weighted @ design + prior / len(weighted), weighted @ tracks.blur[:, None])
    # Where all lies at one depth, it is the prior that parts the three.
    from_prior = (covariance @ prior @ covariance)[0, 0]
    return Reading(float(shares[0]), float(SIGMAS * np.sqrt(variances[0] + from_prior)))


def _in_focus_px2(alignment: Alignment) -> float:
    return SHARPEST_PX2 + max(alignment.hr_blur_px2, 0)


def _disc_widths_px(tracks: Tracks, disparity: Array, alignment: Alignment) -> Array:
    """(N,): each feature's defocus, positive when near. A disc's variance is its width squared over 16."""
    defocus = np.nan_to_num(tracks.values_of(disparity) - alignment.hr_focus_disparity)
    return np.asarray(defocus * alignment.hr_aperture_steps)
