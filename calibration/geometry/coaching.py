"""Describe a board pose, and suggest the next one."""

import numpy as np
from scipy.spatial.transform import Rotation

from lfrig.calibration.geometry.board import BoardView
from lfrig.calibration.geometry.bundle import locate
from lfrig.decode.optics.camera_model import pinhole
from lfrig.decode.optics.geometry import fit_affine

Pose = dict[str, float]

ENOUGH_POSES = 10
ENOUGH = "That is enough poses."
LEAST_COVERED = 0.45  # of the field, by the box round all the corners; a calibration with less is poor
WANTED_COVERED = 0.48
EDGES = {"left": (0, -1), "right": (0, 1), "top": (1, -1), "bottom": (1, 1)}
CORNERS = {"top left": (-1, -1), "bottom right": (1, 1), "top right": (1, -1), "bottom left": (-1, 1)}


def describe_pose(board: BoardView, size: tuple[int, int]) -> Pose:
    """Its place and its reach toward each edge, as shares of the field from the middle; its tilts and its size."""
    pose, _ = locate(board, pinhole(5.0 * max(size), np.array(size) / 2))
    normal = np.abs(np.degrees(np.arcsin(Rotation.from_rotvec(pose[:3]).as_matrix()[:2, 2])))
    x, y = board.corners.mean(0) / size - 0.5
    px_per_mm = np.linalg.norm(fit_affine(board.points_mm, board.corners)[:2, :2], 2)
    places = board.corners / size - 0.5
    reaches = {edge: float(np.max(places[:, axis] * way)) for edge, (axis, way) in EDGES.items()}
    return reaches | {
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
    else:
        reach = {edge: max(pose.get(edge, 0) for pose in poses) for edge in EDGES}
        if (reach["left"] + reach["right"]) * (reach["top"] + reach["bottom"]) < WANTED_COVERED:
            wants.append(f"with its squares right up to the {min(EDGES, key=reach.__getitem__)} edge of the picture")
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
    return ENOUGH
