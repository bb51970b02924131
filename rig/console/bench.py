"""The cameras as the console keeps them: open, as rig.toml now says, and firing for the gauges only while watched."""

import time
from dataclasses import asdict
from typing import Any

from lfrig.calibration.green_images import to_bytes
from lfrig.decode.errors import RigError, explained
from lfrig.decode.sensor.images import encode_jpeg
from lfrig.rig.align.gauges import Aligner
from lfrig.rig.capture import Session
from lfrig.rig.console.lanes import Notices
from lfrig.rig.console.wording import sentence
from lfrig.rig.workspace.config import Config

UNWATCHED_S = 3.0
BLINK_QUALITY = 90


class Bench:
    """All but `live`, `align` and `watched` must be called in the cameras' lane."""

    def __init__(self, session: Session, notices: Notices) -> None:
        self.session = session
        self.notices = notices
        self.bodies: dict[str, dict[str, str]] = {}
        self.fault: str | None = None
        self.aligner = Aligner()
        self.blink: list[bytes] = []
        self.readings = 0
        self._aligning = False
        self._watched_at = 0.0
        self._config = session.workspace.config

    @property
    def aligning(self) -> bool:
        """Each reading wears both shutters, so it ends for good once nobody looks."""
        self._aligning &= time.monotonic() - self._watched_at < UNWATCHED_S
        return self._aligning

    def watched(self) -> None:
        if self.aligning:
            self._watched_at = time.monotonic()

    def align(self, on: bool) -> None:
        self._watched_at = time.monotonic()
        self._aligning = on
        self.aligner = Aligner() if on else self.aligner

    def live(self) -> dict[str, Any]:
        return {
            "bodies": self.bodies,
            "camera_fault": self.fault,
            "aligning": self.aligning,
            "readings": self.readings,
            "gauges": list(map(asdict, self.aligner.gauges)),
            "blink": bool(self.blink),
        }

    def follow_settings(self) -> None:
        """Raises RigError if rig.toml cannot be read: nothing may then be shot with settings that it no longer has."""
        workspace = self.session.workspace
        workspace.read_settings()
        if workspace.config != self._config:
            if _connection(workspace.config) != _connection(self._config):
                self.session.reopen()
            self._config = workspace.config
            self.notices.changed()

    def tend(self) -> None:
        try:
            self.follow_settings()
            self.session.bodies.connect()
            self.bodies = self.session.bodies.on_both(lambda arm, body: body.describe())
            self.fault = None
        except (RigError, OSError) as error:
            self.bodies = {}
            self.fault = sentence(explained(error))
            self._aligning = False
        if self.aligning:
            self._read_gauges()

    def _read_gauges(self) -> None:
        try:
            self.aligner.read(self.session)
        except Exception:
            self._aligning = False
            raise
        self.blink = [encode_jpeg(to_bytes(picture), BLINK_QUALITY) for picture in self.aligner.aim.blink or ()]
        self.readings += 1


def _connection(config: Config) -> tuple[object, ...]:
    """The settings that take effect only when the bodies are opened."""
    capture = config.capture
    return (
        config.rig.cameras,
        config.simulator,
        capture.ports,
        capture.target,
        capture.timeout_s,
        config.lf.serial,
        config.hr.serial,
    )
