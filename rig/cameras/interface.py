"""What capture needs of a camera, real or simulated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from lfrig.decode.errors import RigError
from lfrig.rig.workspace.config import ArmSection, CaptureSection


class CameraRefused(RigError):
    """The body turned a command down. The link is sound."""


class CameraBusy(CameraRefused):
    """It may take the command in a moment."""


class CameraLost(RigError):
    """The link is broken. The body has to be found and opened afresh."""


@dataclass(frozen=True)
class NewFile:
    name: str
    """As the camera calls it."""
    fetch: Callable[[], bytes]
    """Downloads it."""
    on_card: bool = True
    """Whether the card keeps a copy."""


class Body(Protocol):
    """One open camera. Only one thread ever calls it."""

    serial: str

    def describe(self) -> dict[str, str]:
        """Model, battery and whatever else helps a bug report."""

    def prepare(self, arm: ArmSection, capture: CaptureSection) -> None:
        """Apply the settings, and raise RigError for anything that would spoil a shot."""

    def half_press(self) -> None: ...

    def full_press(self) -> None: ...

    def release(self) -> None: ...

    def next_file(self, wait_s: float) -> NewFile | None:
        """The oldest file not yet announced. Asking also keeps the body awake."""

    def close(self) -> None: ...


class Driver(Protocol):
    def ports(self) -> list[str]:
        """Where bodies may be. Ports change from one plugging-in to the next, so they never identify one."""

    def open(self, port: str) -> Body | None:
        """None if nothing is there."""

    def stage(self, kind: str, count: int, shots: int) -> None:
        """The next shot's subject, and how many shots came before it: of that kind, and in all. For the simulator."""
