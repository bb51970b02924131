"""Describe a board pose, and suggest the next one."""

import numpy as np
from scipy.spatial.transform import Rotation

from lfrig.calibration.geometry.board import BoardView
from lfrig.calibration.geometry.bundle import locate
from lfrig.decode.optics.camera_model import pinhole
from lfrig.decode.optics.geometry import fit_affine

Pose = dict[str, float]

ENOUGH_POSES = 10
CORNERS = {"top left": (-1, -1), "bottom right": (1, 1), "top right": (1, -1), "bottom left": (-1, 1)}


def describe_pose(board: BoardView, size: tuple[int, int]) -> Pose:
    """Place as a share of the field from its middle, tilts in degrees, and the side of a square in pixels."""
    pose, _ = locate(board, pinhole(5.0 * max(size), np.array(size) / 2))
    normal = np.abs(np.degrees(np.arcsin(Rotation.from_rotvec(pose[:3]).as_matrix()[:2, 2])))
    x, y = board.corners.mean(0) / size - 0.5
    px_per_mm = np.linalg.norm(fit_affine(board.points_mm, board.corners)[:2, :2], 2)
    return {
        "x": float(x),
        "y": float(y),
        "yaw_deg": float(normal[0]),
        "pitch_deg": float(normal[1]),
        "px_per_mm": float(px_per_mm),
    }


def next_pose(poses: list[Pose]) -> str:
    """The first thing that these poses lack."""
    wants = []
    for name, (right, down) in CORNERS.items():
        if not any(pose["x"] * right > 0.04 and pose["y"] * down > 0.03 for pose in poses):
            wants.append(f"toward the {name} of the picture")
            break
    if sum(pose["yaw_deg"] > 15 for pose in poses) < 3:
        wants.append("turned about 25 degrees to one side")
    elif sum(pose["pitch_deg"] > 15 for pose in poses) < 3:
        wants.append("leaning about 25 degrees forward or back")
    scales = [pose["px_per_mm"] for pose in poses]
    if max(scales) < 1.15 * min(scales):
        wants.append(f"about 8 cm {'farther away' if scales[-1] <= np.median(scales) else 'nearer'}")
    if wants:
        return f"Next, hold the board {', '.join(wants)}."
    if len(poses) < ENOUGH_POSES:
        return f"Good coverage. Take {ENOUGH_POSES - len(poses)} more, at any new place and tilt."
    return "That is enough poses."
