"""`rig capture`: synchronized shots, stored so that none is lost or mispaired."""

import math
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

from lfrig.decode.errors import RigError
from lfrig.decode.support.records import SAME_TIME_S
from lfrig.rig.calibrate.judging import judge_shot
from lfrig.rig.cameras.bodies import Bodies, Download, Exposure, OverdueFile
from lfrig.rig.cameras.connect import driver_for, serials_in
from lfrig.rig.cameras.interface import Driver
from lfrig.rig.capture.review import review_shot
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS, Config
from lfrig.rig.workspace.loading import Frames
from lfrig.rig.workspace.records import Kind, RawFile, Review, Shot

LEAST_FREE_BYTES = 300_000_000  # a few shots' worth
OVERDUE_FOR = timedelta(minutes=3)
WIRED_WINDOW_S = 5.0


@dataclass(frozen=True)
class Captured:
    shot: Shot
    review: Review
    frames: Frames


class Session:
    """Holds the workspace, and keeps both bodies open and awake between shots."""

    def __init__(
        self, workspace: Workspace, driver: Driver | None = None, serials: dict[str, str] | None = None
    ) -> None:
        self.workspace = workspace
        self.bodies = _bodies_for(workspace, driver, serials)
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(self.workspace.writing())
        self._exits.callback(lambda: self.bodies.close())
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def reopen(self) -> None:
        """Let go of the bodies, and find them afresh as the settings now name them."""
        self.bodies.close()
        self.bodies = _bodies_for(self.workspace)

    def shoot(
        self, kind: Kind = "scene", name: str | None = None, tags: Sequence[str] = (), stem: str | None = None
    ) -> Captured:
        """Raises RigError if nothing fired. A shot that fired and then failed is returned, with its fault.

        With no `name` it is numbered, after `stem` or its kind.
        """
        return self._shoot(self.workspace.next_shot(kind, name, stem).changed(tags=list(tags)))

    def _shoot(self, shot: Shot) -> Captured:
        shots = self.workspace.shots()
        self._make_ready(self.workspace.config, shot.kind, shots)
        with _uninterrupted():
            # The record goes first: if the process dies, the press is known and the shot shows as incomplete.
            shot = self.workspace.save(shot.changed(taken=datetime.now().astimezone()))
            exposures = self.bodies.fire(self.workspace.config, _overdue_files(shots))
            if not any(exposure.pressed_at for exposure in exposures.values()):
                shutil.rmtree(self.workspace.shot_folder(shot.name))
                raise RigError(f"nothing was fired: {_faults(exposures)}")
            shot = self._store(shot, exposures)
        return self._reviewed(shot, exposures)

    def retake(self, earlier: Shot, keep: bool = False) -> Captured:
        """Another shot of the same subject. If it comes out, the earlier one is rejected, unless kept."""
        done = self._shoot(self.workspace.next_retake(earlier))
        if done.shot.usable and not keep:
            self.workspace.save(earlier.changed(rejected=True))
        return done

    def trial(self, config: Config | None = None, kind: Kind | Literal["page"] = "scene") -> dict[str, Exposure]:
        """A test shot that is not kept."""
        shots = self.workspace.shots()
        self._make_ready(config or self.workspace.config, kind, shots)
        with _uninterrupted():
            exposures = self.bodies.fire(config or self.workspace.config, _overdue_files(shots))
        if faults := _faults(exposures):
            raise RigError(faults)
        for exposure in exposures.values():
            assert exposure.download is not None
            exposure.download.path.unlink()
        return exposures

    def listen(self, kind: Kind = "scene", name: str | None = None) -> Iterator[Captured]:
        """Store the shots that a wired release fires, for as long as the caller asks for more."""
        self._make_ready(self.workspace.config, kind, [])
        waiting: dict[str, Download] = {}
        since = 0.0

        def flush() -> Captured:
            exposures = {arm: Exposure(download=waiting.pop(arm, None)) for arm in ARMS}
            with _uninterrupted():
                shot = self._store(self.workspace.save(self.workspace.next_shot(kind, stem=name)), exposures)
            return self._reviewed(shot, exposures)

        while True:
            arrived = [(arm, download) for arm, download in self.bodies.arrivals(0.2).items() if download]
            for arm, download in sorted(arrived, key=lambda item: item[0] not in waiting):
                # A second file from one body, or one from another moment, means that the other body missed a shot.
                if waiting and (arm in waiting or not _simultaneous(waiting | {arm: download}, self.workspace.shots())):
                    yield flush()
                waiting[arm] = download
                since = time.monotonic()
                if len(waiting) == len(ARMS):
                    yield flush()
            if waiting and not arrived and time.monotonic() - since > WIRED_WINDOW_S:
                yield flush()

    def _make_ready(self, config: Config, kind: str, shots: list[Shot]) -> None:
        if (free := shutil.disk_usage(self.workspace.root).free) < LEAST_FREE_BYTES:
            raise RigError(f"{self.workspace.root}: the disk is full ({free // 10**6} MB free). Free some space.")
        self.bodies.driver.stage(kind, sum(shot.kind == kind for shot in shots), len(shots))
        self.bodies.make_ready(config)

    def _store(self, shot: Shot, exposures: dict[str, Exposure]) -> Shot:
        files = {}
        for arm, exposure in exposures.items():
            if (download := exposure.download) and download.frame:
                stored = download.path.rename(self.workspace.shot_folder(shot.name) / f"{arm}{download.path.suffix}")
                files[arm] = RawFile(
                    name=stored.name, sha256=download.sha256, original_name=download.original_name, exif=download.exif
                )
        presses = [exposure.pressed_at for exposure in exposures.values() if exposure.pressed_at]
        return self.workspace.save(
            shot.changed(
                files=files,
                serials=list(self.bodies.serials.values()),
                fault=_faults(exposures) or None,
                taken=min(presses, default=shot.taken),
                host_skew_ms=host_skew_ms(exposures),
                skew_bound_ms=skew_bound_ms(exposures),
            )
        )

    def _reviewed(self, shot: Shot, exposures: dict[str, Exposure]) -> Captured:
        if not shot.usable:
            return Captured(shot, Review(), {})
        frames = frames_of(exposures)
        warnings = _unlike_settings(shot, self.workspace.config, self.bodies.serials)
        warnings += _not_on_card(exposures, self.workspace.config)
        shot, _ = judge_shot(self.workspace, shot, frames, self.workspace.shot_folder(shot.name), warnings)
        return Captured(shot, review_shot(self.workspace, shot, frames), frames)


def _bodies_for(workspace: Workspace, driver: Driver | None = None, serials: dict[str, str] | None = None) -> Bodies:
    config = workspace.config
    landing = workspace.root / "unclaimed"
    return Bodies(driver or driver_for(config), serials or serials_in(config), landing, config.capture.timeout_s)


def capture(workspace: Workspace, kind: Kind = "scene", name: str | None = None) -> Captured:
    """One shot. For many, a `Session` saves opening the bodies each time."""
    with Session(workspace) as session:
        return session.shoot(kind, name)


def frames_of(exposures: dict[str, Exposure]) -> Frames:
    return {arm: e.download.frame for arm, e in exposures.items() if e.download and e.download.frame}


def host_skew_ms(exposures: dict[str, Exposure]) -> float | None:
    lf, hr = exposures.values()
    return abs(lf.pressed_clock - hr.pressed_clock) * 1000 if lf.pressed_at and hr.pressed_at else None


def skew_bound_ms(exposures: dict[str, Exposure]) -> float | None:
    """The two presses reached their bodies no farther apart than this."""
    lf, hr = exposures.values()
    if lf.answered_clock is None or hr.answered_clock is None:
        return None
    return max(lf.answered_clock - hr.pressed_clock, hr.answered_clock - lf.pressed_clock) * 1000


def _not_on_card(exposures: dict[str, Exposure], config: Config) -> list[str]:
    return [
        f"the {arm} camera sent its file from RAM, so its card has no copy; switch it off and on"
        for arm, exposure in exposures.items()
        if config.capture.target == "card" and exposure.download and not exposure.download.on_card
    ]


def _faults(exposures: dict[str, Exposure]) -> str:
    faults = [exposure.fault for exposure in exposures.values() if exposure.fault]
    for arm, exposure in exposures.items():
        if exposure.download and not exposure.download.frame:
            faults.append(
                f"the {arm} camera's {exposure.download.original_name} came cut or empty; {exposure.download.remedy}."
            )
        elif not exposure.download and not faults:
            faults.append(f"the {arm} camera gave no file.")
    return " ".join(faults)


def _overdue_files(shots: list[Shot]) -> dict[str, OverdueFile]:
    if not shots or datetime.now().astimezone() - shots[-1].taken > OVERDUE_FOR:
        return {}

    def clock_offset_s(arm: str) -> float | None:
        for shot in reversed(shots):
            if shot.host_skew_ms is not None and shot.usable and (taken := shot.files[arm].exif.taken):
                return taken.timestamp() - shot.taken.timestamp()
        return None

    return {arm: OverdueFile(shots[-1].taken, clock_offset_s(arm)) for arm in ARMS if arm not in shots[-1].files}


def _simultaneous(downloads: dict[str, Download], shots: list[Shot]) -> bool:
    """Whether the files' times differ as they did in today's last good shot."""

    def gap_s(lf: datetime | None, hr: datetime | None) -> float | None:
        return (lf - hr).total_seconds() if lf and hr else None

    recent = [shot for shot in shots if shot.usable and shot.taken.date() == datetime.now().date()]
    usual = gap_s(*(recent[-1].files[arm].exif.taken for arm in ARMS)) if recent else None
    now = gap_s(*(downloads[arm].exif.taken for arm in ARMS))
    return usual is None or now is None or abs(now - usual) < SAME_TIME_S


def _unlike_settings(shot: Shot, config: Config, serials: dict[str, str]) -> list[str]:
    """The driver echoes what it was told, so only the file shows what the body really did."""
    warnings = []
    for arm, file in shot.files.items():
        wanted = config.arm(arm)
        exif = file.exif
        if exif.iso and exif.iso != wanted.iso:
            warnings.append(f"the {arm} file has ISO {exif.iso}, not the {wanted.iso} of rig.toml")
        if exif.shutter_s and abs(math.log2(exif.shutter_s / wanted.shutter)) > 0.2:
            warnings.append(
                f"the {arm} file has a shutter of {exif.shutter_s:.4g} s, not the {wanted.shutter:.4g} s of rig.toml"
            )
        if exif.serial and exif.serial != serials[arm]:
            warnings.append(f"the {arm} file names the body {exif.serial}, not {serials[arm]}")
    return warnings


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Let a shot that has begun finish before Ctrl-C takes effect. A second Ctrl-C does not wait."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = False

    def defer(*details: object) -> None:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if interrupted:
            signal.raise_signal(signal.SIGINT)
