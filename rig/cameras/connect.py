"""Choose the cameras that rig.toml asks for."""

import sys

from lfrig.decode.errors import RigError
from lfrig.rig.cameras.interface import Driver
from lfrig.rig.workspace.config import SIMULATED_SERIALS, Config


def driver_for(config: Config) -> Driver:
    if config.rig.cameras == "simulated":
        from lfrig.rig.simulator.driver import SimulatedRig
        from lfrig.rig.simulator.model import random_rig, with_knobs

        built = random_rig(config.simulator.seed, (config.simulator.width, config.simulator.height))
        return SimulatedRig(with_knobs(built, config.simulator.knobs.model_dump()), SIMULATED_SERIALS)
    try:
        from lfrig.rig.cameras.eos import Gphoto2
    except ImportError as error:
        raise RigError(no_driver()) from error
    return Gphoto2(config.capture.ports, config.capture.target)


def no_driver() -> str:
    if sys.platform == "win32":
        return (
            "libgphoto2 does not run on Windows, so no camera can be fired. Shoot to the cards, and use `rig import`."
        )
    return "real cameras need the gphoto2 package: pip install gphoto2. `rig import` works without it."


def serials_in(config: Config) -> dict[str, str]:
    """Each arm's body."""
    defaults = SIMULATED_SERIALS if config.rig.cameras == "simulated" else {}
    return {arm: config.arm(arm).serial or defaults.get(arm, "") for arm in ("lf", "hr")}
