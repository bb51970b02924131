"""A rig does not stand still: warmth makes its arms creep, and each mirror slap jolts them."""

from dataclasses import replace

import numpy as np

from lfrig.rig.simulator.model import Arm, RigModel

WARM_UP_SHOTS, ROOM_CYCLE_SHOTS = 40, 150
# For each arm: x and y in sensor px, turn in degrees, and scale as a share.
CREEP = {"lf": (1.0, 1.0, 0.01, 3e-5), "hr": (5.0, 5.0, 0.015, 5e-5)}
JITTER = {"lf": (0.04, 0.04, 3e-4, 0.0), "hr": (0.2, 0.2, 5e-4, 0.0)}


def at_shot(rig: RigModel, number: int) -> RigModel:
    """The rig as it stands after that many shots. Before the first it is `rig` itself."""
    if number == 0:
        return rig
    warmth = 1 - np.exp(-number / WARM_UP_SHOTS)
    room = np.sin(2 * np.pi * number / ROOM_CYCLE_SHOTS) / 2
    habits = np.random.default_rng([rig.seed, 4])  # each rig creeps its own way
    jolts = np.random.default_rng([rig.seed, number, 5])

    def drifted(name: str) -> Arm:
        creep = np.array([warmth, room]) @ habits.uniform(-1, 1, (2, 4)) * CREEP[name]
        x, y, turn_deg, scale = rig.drift * (creep + jolts.standard_normal(4) * JITTER[name])
        return moved(getattr(rig, name), (x, y), turn_deg, scale)

    return replace(rig, lf=drifted("lf"), hr=drifted("hr"))


def moved(arm: Arm, shift_px: tuple[float, float], turn_deg: float = 0.0, scale: float = 0.0) -> Arm:
    """The arm after its picture has moved on the sensor. Dust and hot pixels stay where they are."""
    return replace(
        arm,
        shift_px=(arm.shift_px[0] + shift_px[0], arm.shift_px[1] + shift_px[1]),
        rotation_deg=arm.rotation_deg + turn_deg,
        px_per_pitch=arm.px_per_pitch * (1 + scale),
    )
