"""Jobs done with test shots: listing and assigning bodies, metering, and the camera self-test."""

import math
import time
from statistics import median
from typing import Any

from lfrig.calibration.quality import has_lattice, highlight_level
from lfrig.decode.errors import RigError, about
from lfrig.decode.progress import Progress, quiet, track
from lfrig.rig.cameras.bodies import open_bodies
from lfrig.rig.cameras.connect import driver_for, serials_in
from lfrig.rig.capture import Session, frames_of, host_skew_ms
from lfrig.rig.config import ARMS, Config, seconds
from lfrig.rig.shots import Kind
from lfrig.rig.workspace import Workspace

HIGHLIGHT_TARGET = 0.85
# Canon's third stops.
SHUTTERS = [
    *"30 25 20 15 13 10 8 6.3 5 4 3.2 2.5 2 1.6 1.3 1 0.8 0.6 0.5 0.4 0.3".split(),  # noqa: SIM905
    *(
        f"1/{n}"
        for n in (4, 5, 6, 8, 10, 13, 15, 20, 25, 30, 40, 50, 60, 80, 100, 125, 160, 200, 250, 320, 400, 500, 640, 800)
    ),
    *(f"1/{n}" for n in (1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000)),
]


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


def meter(workspace: Workspace, kind: Kind = "scene") -> dict[str, dict[str, Any]]:
    """For each arm, the longest shutter that keeps the highlights under saturation."""
    config = workspace.config
    with Session(workspace) as session:
        for _ in range(6):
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
                        "stops": math.log2(seconds(shutter) / workspace.config.arm(arm).shutter),
                    }
                    for arm, shutter in chosen.items()
                }
            changed = {
                arm: config.arm(arm).model_copy(update={"shutter": seconds(shutter)}) for arm, shutter in chosen.items()
            }
            if all(changed[arm] == config.arm(arm) for arm in ARMS if not 0.05 < levels[arm] < 1):
                break
            config = config.model_copy(update=changed)
    raise RigError(
        "no shutter gives a usable exposure. Check the lens cap and the lamps, or change the ISO in rig.toml."
    )


def self_test(workspace: Workspace, shots: int = 10, progress: Progress = quiet) -> dict[str, Any]:
    """Try on real bodies what the tests try on a stand-in. The result holds no whole serial number."""
    result: dict[str, Any] = {
        "bodies": [body | {"serial": f"...{body['serial'][-4:]}"} for body in list_bodies(workspace.config)]
    }
    config = workspace.config
    with Session(workspace) as session:
        for mode, live_view in (("mirror down", False), ("live view", True)):
            settings = config.model_copy(update={"capture": config.capture.model_copy(update={"live_view": live_view})})
            skews: list[float] = []
            times: list[float] = []
            try:
                for _ in track(range(shots), f"Test shots, {mode}", progress):
                    began = time.monotonic()
                    with about(f"shot {len(skews) + 1}"):
                        exposures = session.trial(settings)
                    skews.append(host_skew_ms(exposures) or 0)
                    times.append(time.monotonic() - began)
            except RigError as error:
                message = str(error)
                for serial in filter(None, session.bodies.serials.values()):
                    message = message.replace(serial, f"...{serial[-4:]}")
                result[mode] = {"failed": message}
                continue
            result[mode] = {
                "shots": shots,
                "host_skew_ms": {"median": median(skews), "worst": max(skews)},
                "seconds_per_shot": median(times),
            }
            for arm, exposure in exposures.items():
                assert exposure.download and exposure.download.frame
                frame, exif = exposure.download.frame, exposure.download.exif
                result[mode][arm] = {
                    "file": exposure.download.original_name,
                    "size": frame.size,
                    "pattern": frame.pattern,
                    "highlights": round(highlight_level(frame), 3),
                    "exif": exif.model_dump(mode="json", exclude={"serial"}),
                    "exif_serial_matches": exif.serial and exif.serial == session.bodies.serials[arm],
                }
    return result
