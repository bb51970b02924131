"""`rig doctor --cameras`."""

import time
from statistics import median
from typing import Any

from lfrig.calibration.quality.exposure import highlight_level
from lfrig.decode.errors import RigError, about
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.cameras.camlib import driver_log
from lfrig.rig.capture import Session, host_skew_ms, skew_bound_ms
from lfrig.rig.capture.arm_assignment import list_bodies
from lfrig.rig.workspace import Workspace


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
            bounds: list[float] = []
            times: list[float] = []
            try:
                for _ in track(range(shots), f"Test shots, {mode}", progress):
                    began = time.monotonic()
                    with about(f"shot {len(skews) + 1}"):
                        exposures = session.trial(settings)
                    skews.append(host_skew_ms(exposures) or 0)
                    bounds.append(skew_bound_ms(exposures) or 0)
                    times.append(time.monotonic() - began)
            except RigError as error:
                result[mode] = {"failed": _masked(str(error), session)}
                continue
            result[mode] = {
                "shots": shots,
                "host_skew_ms": {"median": median(skews), "worst": max(skews)},
                "skew_bound_ms": {"median": median(bounds), "worst": max(bounds)},
                "seconds_per_shot": median(times),
            }
            for arm, exposure in exposures.items():
                assert exposure.download and exposure.download.frame
                frame, exif = exposure.download.frame, exposure.download.exif
                result[mode][arm] = {
                    "file": exposure.download.original_name,
                    "on_card": exposure.download.on_card,
                    "size": frame.size,
                    "pattern": frame.pattern,
                    "highlights": round(highlight_level(frame), 3),
                    "exif": exif.model_dump(mode="json", exclude={"serial"}),
                    "exif_serial_matches": exif.serial and exif.serial == session.bodies.serials[arm],
                }
    return result | {"driver": {"log": [_masked(line, session) for line in driver_log()]}}


def _masked(text: str, session: Session) -> str:
    for serial in filter(None, session.bodies.serials.values()):
        text = text.replace(serial, f"...{serial[-4:]}")
    return text
