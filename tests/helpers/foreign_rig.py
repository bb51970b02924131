"""A second rig that shares nothing with the simulator: flat pictures, plain NumPy, PNG and TIFF files.

Its micro-images are Gaussian spots, its hr arm is smaller, turned and unmirrored, and its lf arm is mirrored.
"""

import cv2
import numpy as np
import skimage.data

from lfrig.calibration.colour.reference import SPYDERCHECKR_LAB, lab_to_linear

PITCH, FINE = 11.37, 6
WORLD = (960, 660)  # FINE pixels to a microlens
LF_SIZE, HR_SIZE = (1700, 1150), (700, 1000)
LF_MIX = np.array([[0.5, 0.2, 0.05], [0.15, 0.7, 0.15], [0.02, 0.2, 0.4]])
HR_MIX = np.array([[0.35, 0.1, 0.0], [0.1, 0.45, 0.1], [0.05, 0.15, 0.45]])


def picture(kind, n=0):
    """(660, 960, 3) linear."""
    if kind in ("white", "dark"):
        return np.full((*WORLD[::-1], 3), 0.9 * (kind == "white"), np.float32)
    if kind == "scene":
        photo = [skimage.data.coffee, skimage.data.chelsea, skimage.data.astronaut][n]()
        return (cv2.resize(photo, WORLD, interpolation=cv2.INTER_CUBIC) / np.float32(255)) ** 2.2
    if kind == "chart":
        patches = lab_to_linear(SPYDERCHECKR_LAB).reshape(4, 6, 3).swapaxes(0, 1)
        card = np.pad(
            patches[:, None, :, None].repeat(60, 1).repeat(60, 3),
            [(0, 0), (9, 9), (0, 0), (9, 9), (0, 0)],
            constant_values=0.02,
        )
        card = np.pad(card.reshape(6 * 78, 4 * 78, 3), [(10, 10), (10, 10), (0, 0)], constant_values=0.02)
    else:  # 5 x 8 inner corners
        card = (
            np.pad(np.indices((6, 9)).sum(0) % 2, 1, constant_values=1).repeat(54, 0).repeat(54, 1)[..., None]
            * np.full(3, 0.8)
            + 0.04
        )
    place = cv2.getRotationMatrix2D((card.shape[1] / 2, card.shape[0] / 2), 9 - 7 * n, 1)
    place[:, 2] += (np.array(WORLD) - card.shape[1::-1]) / 2 + (90 * (n - 1), 20 * (n - 1))
    return cv2.GaussianBlur(
        cv2.warpAffine(card.astype(np.float32), place, WORLD, borderValue=(0.3,) * 3),
        (0, 0),
        4 if kind == "chart" else 1,
    )


def world_from_lf(points):
    turn = cv2.getRotationMatrix2D((0, 0), 1.7, FINE / PITCH)[:, :2] * [-1, 1]
    return (points - np.array(LF_SIZE) / 2) @ turn.T + np.array(WORLD) / 2


def world_from_hr(points):
    centred = points - np.array(HR_SIZE) / 2
    centred = centred * (1 - 0.02 * (centred**2).sum(-1, keepdims=True) / 600**2)
    return centred @ cv2.getRotationMatrix2D((0, 0), 92.5, 0.93)[:, :2].T + np.array(WORLD) / 2 + (11, -6)


def frames(world, seed=0, lf_gain=1.0, hr_gain=1.0):
    """uint16 RGB, with a black level that no file states."""
    rng = np.random.default_rng(seed)
    lf_points, hr_points = (
        to_world(np.indices(size).T.astype(float))
        for to_world, size in [(world_from_lf, LF_SIZE), (world_from_hr, HR_SIZE)]
    )
    lenslets = np.round(lf_points / FINE) * FINE
    spots = np.exp(-((lf_points - lenslets) ** 2).sum(-1, keepdims=True) / (0.27 * FINE) ** 2 / 2)
    lf = (
        cv2.remap(cv2.GaussianBlur(world, (0, 0), 2), lenslets.astype(np.float32), None, cv2.INTER_NEAREST)
        @ LF_MIX.T
        * spots
        * lf_gain
    )
    hr = cv2.remap(world, hr_points.astype(np.float32), None, cv2.INTER_LINEAR) @ HR_MIX.T * hr_gain
    return [
        np.clip(800 + 60000 * image + rng.normal(0, 90, image.shape), 0, 65535).astype(np.uint16) for image in (lf, hr)
    ]
