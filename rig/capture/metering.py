"""`rig meter`: choose each arm's shutter from test shots."""

import math
from typing import Any

from lfrig.calibration.quality.exposure import highlight_level
from lfrig.decode.errors import RigError
from lfrig.rig.capture import Session, frames_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS, seconds
from lfrig.rig.workspace.records import Kind

HIGHLIGHT_TARGET = 0.85
MOST_TEST_SHOTS = 6
# Canon's third stops.
SHUTTERS = [
    *"30 25 20 15 13 10 8 6.3 5 4 3.2 2.5 2 1.6 1.3 1 0.8 0.6 0.5 0.4 0.3".split(),  # noqa: SIM905
    *(
        f"1/{n}"
        for n in (4, 5, 6, 8, 10, 13, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 160, 200, 250, 320, 400, 500, 640, 800)
    ),
    *(f"1/{n}" for n in (1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000)),
]


def meter(workspace: Workspace, kind: Kind = "scene") -> dict[str, dict[str, Any]]:
    """For each arm, the longest shutter that keeps the highlights under saturation."""
    with Session(workspace) as session:
        return meter_with(session, kind)


def meter_with(session: Session, kind: Kind) -> dict[str, dict[str, Any]]:
    config = present = session.workspace.config
    for _ in range(MOST_TEST_SHOTS):
        levels = {arm: highlight_level(frame) for arm, frame in frames_of(session.trial(config, kind)).items()}
        # A clipped frame does not say by how much, so go two stops down and look again.
        ideal = {
            arm: config.arm(arm).shutter * (0.25 if level >= 1 else HIGHLIGHT_TARGET / max(level, 0.01))
            for arm, level in levels.items()
        }
        chosen = {
            arm: next((s for s in SHUTTERS if seconds(s) <= wanted), SHUTTERS[-1]) for arm, wanted in ideal.items()
        }
        if all(0.05 < level < 1 for level in levels.values()):
            return {
                arm: {
                    "shutter": shutter,
                    "iso": config.arm(arm).iso,
                    "stops": math.log2(seconds(shutter) / present.arm(arm).shutter),
                }
                for arm, shutter in chosen.items()
            }
        changed = {arm: config.arm(arm).model_copy(update={"shutter": seconds(s)}) for arm, s in chosen.items()}
        if all(changed[arm] == config.arm(arm) for arm in ARMS if not 0.05 < levels[arm] < 1):
            break
        config = config.model_copy(update=changed)
    raise RigError(
        "no shutter gives a usable exposure. Check the lens cap and the lamps, or change the ISO in rig.toml."
    )
