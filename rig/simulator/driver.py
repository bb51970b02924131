"""The simulated rig behind the camera interface."""

import time
import zlib
from collections import deque
from datetime import datetime
from functools import partial

from lfrig.decode.support.threads import shared_cache
from lfrig.rig.cameras.interface import NewFile
from lfrig.rig.simulator.drift import at_shot
from lfrig.rig.simulator.model import RigModel
from lfrig.rig.simulator.sensor import shoot
from lfrig.rig.simulator.targets import staged
from lfrig.rig.workspace.config import SIMULATED_MODEL, ArmSection, CaptureSection

# The simulated operator holds the first boards near the middle, then heeds the advice to go out to the edges.
TIMID_BOARDS, COACHED_BOLDNESS = 6, 1.45


class SimulatedRig:
    def __init__(self, model: RigModel, serials: dict[str, str]) -> None:
        self.model, self.serials = model, serials
        self.stage("scene", 0, 0)

    def ports(self) -> list[str]:
        return [f"simulated:{arm}" for arm in self.serials]

    def open(self, port: str) -> SimulatedBody:
        return SimulatedBody(self, port.removeprefix("simulated:"))

    def stage(self, kind: str, count: int, shots: int) -> None:
        self.now = at_shot(self.model, shots)
        self.noise_seed = zlib.crc32(f"{self.model.seed} {kind} {count}".encode())
        boldness = COACHED_BOLDNESS if count >= TIMID_BOARDS else 1
        self.scene = shared_cache(1)(partial(staged, kind, 1000 * self.model.seed + count, boldness))


class SimulatedBody:
    def __init__(self, rig: SimulatedRig, arm: str) -> None:
        self.rig = rig
        self.arm = arm
        self.serial = rig.serials[arm]
        self.settings = ArmSection()
        self.exposed: deque[datetime] = deque()

    def describe(self) -> dict[str, str]:
        return {"model": SIMULATED_MODEL, "battery": "100%"}

    def prepare(self, arm: ArmSection, capture: CaptureSection) -> None:
        self.settings = arm

    def half_press(self) -> None:
        """There is no mirror to make ready."""

    def full_press(self) -> None:
        self.exposed.append(datetime.now())

    def release(self) -> None:
        """There is no button to let go."""

    def next_file(self, wait_s: float) -> NewFile | None:
        if not self.exposed:
            time.sleep(wait_s)
            return None
        rig = self.rig
        settings = self.settings
        taken = self.exposed.popleft()
        return NewFile(
            "IMG.DNG",
            lambda: shoot(rig.now, self.arm, rig.scene(), settings.shutter, settings.iso, rig.noise_seed, taken),
        )

    def close(self) -> None:
        self.exposed.clear()
