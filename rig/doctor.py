"""`rig doctor`: is this machine ready?"""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Literal

from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress, quiet
from lfrig.rig.cameras.connect import no_driver

MACOS_HOLDERS = ("ptpcamerad", "PTPCamera", "EOS Utility")
CANON_VENDOR = "04a9"
DATASET_GB = 50  # 189 pairs and their raws
LIBRARIES = ("numpy", "scipy", "cv2", "numba", "rawpy", "h5py", "torch")


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "note", "fault"]
    detail: str


def examine(folder: Path) -> list[Finding]:
    free_gb = shutil.disk_usage(folder).free / 1e9
    return [
        Finding(
            "lfrig",
            "ok",
            f"{metadata.version('lfrig')}, Python {platform.python_version()}, {platform.system()} "
            f"{platform.machine()}",
        ),
        *_libraries(),
        *system_findings(platform.system()),
        Finding(
            "disk",
            "ok" if free_gb > DATASET_GB else "note" if free_gb > 1 else "fault",
            f"{free_gb:.0f} GB free; a whole dataset with its raws takes about {DATASET_GB}",
        ),
    ]


def _libraries() -> Iterator[Finding]:
    for name in LIBRARIES:
        try:
            module = import_module(name)
        except (ImportError, OSError) as error:
            yield Finding(name, "fault", f"does not load ({error}). Install lfrig again.")
            continue
        yield Finding(name, "ok", module.__version__)
        if name == "torch":
            present = module.cuda.is_available()
            yield Finding(
                "CUDA",
                "ok" if present else "note",
                module.cuda.get_device_name() if present else "absent; the networks run on the CPU",
            )
    try:
        gphoto2 = import_module("gphoto2")
        yield Finding(
            "gphoto2",
            "ok",
            f"{gphoto2.__version__}, libgphoto2 {gphoto2.gp_library_version(gphoto2.GP_VERSION_SHORT)[0]}",
        )
    except ImportError:
        yield Finding("gphoto2", "note", no_driver())


def gpu_findings(progress: Progress = quiet) -> list[Finding]:
    from lfrig.sr.self_test import try_models

    try:
        return [
            Finding(trial.name, "ok" if trial.agrees else "fault", trial.in_words())
            for trial in try_models("cuda", progress)
        ]
    except RigError as error:
        return [Finding("GPU", "fault", str(error))]


def system_findings(system: str) -> list[Finding]:
    """What, on that operating system, keeps a camera from being opened."""
    if system == "Linux":
        runtime = Path(os.environ.get("XDG_RUNTIME_DIR", "/run/user"))
        return [*usb_findings(Path("/sys/bus/usb/devices"), Path("/dev/bus/usb")), *mount_findings(runtime)]
    if system == "Darwin":
        running = subprocess.run(["ps", "-Aco", "comm"], capture_output=True, text=True).stdout
        return claim_findings(running.splitlines())
    return [Finding("USB", "note", f"cameras cannot be fired on {system}; shoot to the cards, and use `rig import`")]


def claim_findings(programs: list[str]) -> list[Finding]:
    """macOS starts a service of its own for any camera that it sees."""
    holders = [name for name in map(str.strip, programs) if name in MACOS_HOLDERS]
    advice = "may hold a camera. If one does not open, quit Photos and Image Capture, then run: killall -9 '{}'"
    findings = [Finding("desktop", "note", f"{name} {advice.format(name)}") for name in dict.fromkeys(holders)]
    return findings or [Finding("desktop", "ok", "holds no camera")]


def usb_findings(devices: Path, nodes: Path) -> list[Finding]:
    findings = []
    for device in sorted(
        path.parent for path in devices.glob("*/idVendor") if path.read_text().strip() == CANON_VENDOR
    ):
        node = nodes.joinpath(*(f"{int((device / name).read_text()):03}" for name in ("busnum", "devnum")))
        if os.access(node, os.R_OK | os.W_OK):
            findings.append(Finding("USB", "ok", f"a Canon body at {node}"))
        else:
            findings.append(
                Finding(
                    "USB",
                    "fault",
                    f"no permission for {node}. "
                    "Install libgphoto2's udev rules, join the plugdev group, and plug it in again.",
                )
            )
    return findings or [Finding("USB", "note", "no Canon body seen")]


def mount_findings(runtime: Path) -> list[Finding]:
    """A desktop opens any camera that it sees, and then nothing else can."""
    if any(runtime.glob("gvfs/gphoto2:*")):
        return [Finding("desktop", "fault", "has mounted a camera. Unmount it: gio mount -s gphoto2")]
    return [Finding("desktop", "ok", "has no camera mounted")]
