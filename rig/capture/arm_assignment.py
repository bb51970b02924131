"""`rig cameras`: list the bodies, and give each its arm."""

from typing import Any

from lfrig.calibration.quality.content import has_lattice
from lfrig.decode.errors import RigError
from lfrig.rig.cameras.bodies import open_bodies
from lfrig.rig.cameras.connect import driver_for, serials_in
from lfrig.rig.capture import Session, frames_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS, Config


def list_bodies(config: Config) -> list[dict[str, Any]]:
    arms = {serial: arm for arm, serial in serials_in(config).items()}
    workers = open_bodies(driver_for(config), set(), config.capture.timeout_s)
    try:
        return [
            {
                "serial": w.body.serial,
                "arm": arms.get(w.body.serial),
                "port": w.port,
                **w.result(w.submit(w.body.describe), config.capture.timeout_s),
            }
            for w in workers
        ]
    finally:
        for worker in workers:
            worker.close(config.capture.timeout_s)


def assign_arms(workspace: Workspace, lf: str | None, hr: str | None) -> dict[str, str]:
    """Write the serials to rig.toml. With two bodies connected, naming one is enough."""
    present = [body["serial"] for body in list_bodies(workspace.config)]
    for serial in filter(None, (lf, hr)):
        if present.count(serial) != 1:
            cause = "two bodies report" if serial in present else "no connected body has"
            raise RigError(f"{cause} the serial {serial}. Connected: {', '.join(present) or 'none'}.")
    others = [serial for serial in present if serial not in (lf, hr)]
    if lf == hr or (not (lf and hr) and len(others) != 1):
        raise RigError("each arm needs a body of its own. Connect both, and give --lf and --hr.")
    serials = {"lf": lf or others[0], "hr": hr or others[0]}
    workspace.configure(**{arm: {"serial": serial} for arm, serial in serials.items()})
    return serials


def propose_arms(workspace: Workspace) -> dict[str, str]:
    """The body whose test shot shows micro-images is the lf arm."""
    present = [body["serial"] for body in list_bodies(workspace.config)]
    if len(set(present)) != 2:
        raise RigError(f"a proposal needs two different bodies. Connected: {', '.join(present) or 'none'}.")
    with Session(workspace, serials=dict(zip(ARMS, present, strict=True))) as session:
        lattices = [has_lattice(frame) for frame in frames_of(session.trial(kind="white")).values()]
    if sum(lattices) != 1:
        raise RigError("the test shots do not tell the arms apart. Aim at a lit, plain target, or use --lf SERIAL.")
    return {"lf": present[lattices.index(True)], "hr": present[lattices.index(False)]}
