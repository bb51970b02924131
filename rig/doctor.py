"""`rig doctor`: is this machine ready?"""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Literal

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
        *usb_findings(Path("/sys/bus/usb/devices"), Path("/dev/bus/usb")),
        *mount_findings(Path(os.environ.get("XDG_RUNTIME_DIR", "/run/user"))),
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
        yield Finding("gphoto2", "note", "not installed; only real cameras need it (pip install gphoto2)")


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
