"""Two stand-in bodies that serve the simulator's frames, and a soak of `Session` against them."""

import hashlib
import io
import json
import resource
import select
import signal
import subprocess
import sys
from collections import Counter
from functools import cache

import numpy as np
import tifffile

from fake_eos import DESTINATION, TO_CARD, TO_HOST, FakeEos
from lfrig.decode.errors import RigError
from lfrig.rig.capture import Session
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.sensor import shoot, to_dng
from lfrig.rig.simulator.targets import staged
from lfrig.rig.status import status
from lfrig.rig.workspace import Workspace

SERIALS = {"lf": "012345678901", "hr": "098765432109"}
TIMEOUT_S = 0.6
HANG_S = 60

# (operation, what it does the next times), or something that happens to the host.
BODY_FAULTS = [
    *((step, ["busy"]) for step in ("poll", "half", "full", "release", "download")),
    ("half", ["busy"] * 6),
    *((step, ["refuse"]) for step in ("idle", "poll", "half", "full", "release", "download")),
    ("poll", ["slow"] * 30),
    ("full", ["long"]),
    *((step, ["hang"]) for step in ("poll", "half", "full", "download")),
    *((step, ["unplug"]) for step in ("poll", "half", "full", "release", "download")),
    *(("full", [fault]) for fault in ("no file", "late", "jpeg too")),
    *(("download", [fault] * times) for fault in ("empty", "cut") for times in (1, 3)),
]
HOST_FAULTS = [
    ("stale file", None),
    ("stuck on RAM", None),
    ("full disk", None),
    *((how, step) for how in ("SIGINT", "SIGKILL") for step in ("half", "full", "download")),
]


@cache
def mosaic(arm, shutter_s, size):
    return tifffile.imread(io.BytesIO(shoot(random_rig(0, size), arm, staged("scene", 0), shutter_s)))


class Bench:
    """Each frame carries `moment` in its first pixel, so a mispaired shot cannot hide."""

    def __init__(self, root, size=(480, 320), timeout_s=TIMEOUT_S):
        self.moment, self.size = 0, size
        self.bodies = {
            arm: self.body(arm, serial, offset)
            for (arm, serial), offset in zip(SERIALS.items(), (-4000.5, 37.0), strict=True)
        }
        self.workspace = Workspace.create(root)
        # The hr body's ports come first: order must not decide the arms.
        ports = [port for arm in ("hr", "lf") for port in self.bodies[arm].ports]
        self.workspace.configure(
            capture={"ports": ports, "timeout_s": timeout_s}, **{arm: {"serial": s} for arm, s in SERIALS.items()}
        )

    def body(self, arm, serial, clock_offset_s=0.0):
        def picture(shutter_s, iso, taken):
            pixels = mosaic(arm, shutter_s, self.size).copy()
            pixels[0, 0] = self.moment
            return to_dng(pixels, "RGGB", shutter_s, iso, taken)

        for shutter_s in (0.25, 0.5):
            mosaic(arm, shutter_s, self.size)
        return FakeEos(serial, picture, clock_offset_s)

    def moments(self, shot):
        return {arm: int(tifffile.imread(self.workspace.raw_path(shot, arm))[0, 0]) for arm in shot.files}

    def close(self):
        for body in self.bodies.values():
            body.close()


def soak(bench, faults, seed=0):
    """One shot for each entry of `faults` (None is a clean one). Returns counts of what came of them."""
    rng, child, outcomes, excused = np.random.default_rng(seed), None, Counter(), set()
    for bench.moment, fault in enumerate(faults, 1):
        if child is None or child.poll() is not None:
            child = subprocess.Popen(
                [sys.executable, __file__, bench.workspace.root],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            child.stdout.readline()
        body = bench.bodies[rng.choice(["lf", "hr"])]
        overdue = any(other.late for other in bench.bodies.values())
        before = [len(other.delivered) for other in bench.bodies.values()]
        what, detail = fault or (None, None)
        if what == "stale file":  # someone pressed the shutter by hand
            moment, bench.moment = bench.moment, 0
            body.expose()
            bench.moment = moment
        elif what == "stuck on RAM":
            body.properties[DESTINATION] = TO_HOST
        elif what in ("SIGINT", "SIGKILL"):

            def interrupt(step, body=body, what=what, detail=detail, child=child):
                if step == detail:
                    body.on_operation = lambda step: None
                    child.send_signal(getattr(signal, what))

            body.on_operation = interrupt
        elif detail:
            body.faults[what] = list(detail)

        print(json.dumps([f"shot-{bench.moment}", what == "full disk"]), file=child.stdin, flush=True)
        if not select.select([child.stdout], [], [], HANG_S)[0]:
            outcomes["hung"] += 1
            child.kill()
        answer = child.stdout.readline().strip()
        if not answer:
            child.wait()
        outcomes[answer or "stopped"] += 1
        outcomes["clean shots that failed"] += fault is None and not overdue and answer != "whole"
        for other, count in zip(bench.bodies.values(), before, strict=True):
            other.faults, other.on_operation = {}, lambda step: None
            other.properties[DESTINATION] = TO_CARD
            # These never reached the host's disk; the card keeps them.
            if what in ("SIGKILL", "full disk"):
                excused |= {hashlib.sha256(data).hexdigest() for data in other.delivered[count:]}
    child.communicate()

    stored = {
        hashlib.sha256(path.read_bytes()).hexdigest() for path in bench.workspace.root.rglob("*") if path.is_file()
    }
    delivered = {hashlib.sha256(data).hexdigest() for body in bench.bodies.values() for data in body.delivered}
    outcomes["lost files"] = len(delivered - stored - excused)
    outcomes["files left on the card alone"] = len((delivered - stored) & excused)
    return outcomes + audit(bench)


def audit(bench):
    """Counts the shots that `rig status` shows as good, though their folders hold half a pair or the wrong one."""
    found = Counter()
    for listed in status(bench.workspace).shots:
        if listed.problem is None:
            raws = list(bench.workspace.shot_folder(listed.name).glob("*.cr3"))
            moments = {int(tifffile.imread(raw)[0, 0]) for raw in raws}
            found["half pairs not marked"] += len(raws) < 2
            found["mispaired"] += moments != {int(listed.name.split("-")[1])}
    return found


def _operator(root):
    """The process under test: one shot for each line that it is sent."""
    with Session(Workspace(root)) as session:
        print("ready", flush=True)
        for line in sys.stdin:
            name, disk_is_full = json.loads(line)
            resource.setrlimit(
                resource.RLIMIT_FSIZE, (50_000 if disk_is_full else resource.RLIM_INFINITY, resource.RLIM_INFINITY)
            )
            try:
                print("whole" if session.shoot("scene", name).shot.usable else "marked", flush=True)
            except RigError:
                print("refused", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        _operator(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(1)
