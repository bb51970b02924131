"""A Canon EOS body through libgphoto2. What is assumed of the driver comes from its source at 2.5.34."""

import locale
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gphoto2 as gp

from lfrig.decode.errors import RigError
from lfrig.rig.cameras.camlib import cause_since, prepare_driver
from lfrig.rig.cameras.interface import CameraBusy, CameraLost, CameraRefused, NewFile
from lfrig.rig.workspace.config import ArmSection, CaptureSection, seconds

NETWORK_MODEL = "Canon EOS (WLAN)"
FROM_RAM = "capt"  # how the driver names a file that is on no card
# Any answer that the driver does not list comes as GP_ERROR.
REFUSALS = (gp.GP_ERROR, gp.GP_ERROR_NOT_SUPPORTED, gp.GP_ERROR_BAD_PARAMETERS)
SETTING_KEYS = {"iso": "iso", "shutterspeed": "shutter", "drivemode": "drive"}
NEAREST_STOPS = 0.1  # "10.3" and "10" are one setting; neighbours in half and third stops are 0.17 apart

# Half press and full press without autofocus, and letting go of both. 2.5.34 renamed them, and kept the
# name "Release Full" for letting go of the full press alone, so the offered choices decide.
RELEASE_WORDS = [("Press Half MF", "Press Full MF", "Release"), ("Press Half", "Press Full", "Release Full")]


def release_words(offered: list[str]) -> tuple[str, str, str]:
    for words in RELEASE_WORDS:
        if set(words) <= set(offered):
            return words
    raise RigError(
        f"offers no known way to release the shutter ({', '.join(offered)}). Use libgphoto2 2.5.30 or later."
    )


@contextmanager
def _translated(doing: str) -> Iterator[None]:
    """Errors are told apart by code: their text follows the locale."""
    began = time.monotonic()
    try:
        yield
    except gp.GPhoto2Error as error:
        if error.code == gp.GP_ERROR_CAMERA_BUSY:
            raise CameraBusy(
                f"stayed busy while {doing}. Set the lens to manual focus; if it persists, switch the body off and on."
            ) from error
        if error.code == gp.GP_ERROR_IO_USB_CLAIM:
            raise RigError("is held by another program. `rig doctor` says which.") from error
        cause = cause_since(began) or error.string
        if error.code in REFUSALS:
            raise CameraRefused(f"refused while {doing} ({cause}). Look for a message on its screen.") from error
        raise CameraLost(f"failed while {doing} ({cause}). Check its cable and battery.") from error


class Gphoto2:
    def __init__(self, listed_ports: list[str], target: str = "card") -> None:
        self.listed = listed_ports
        self.target = target
        self.models = dict[str, str]()
        # The driver translates the very strings that it must be given. On macOS only the variable stops that.
        locale.setlocale(locale.LC_MESSAGES, "C")
        os.environ["LANGUAGE"] = "C"

    def ports(self) -> list[str]:
        self.models = dict.fromkeys(self.listed, NETWORK_MODEL)
        if not self.listed or any(port.startswith("usb:") for port in self.listed):
            with _translated("looking for cameras"):
                self.models |= {port: model for model, port in _entries(gp.Camera.autodetect()) if "Canon" in model}
        return self.listed or list(self.models)

    def open(self, port: str) -> EosBody | None:
        camera = gp.Camera()  # never one that has been closed: reopening it can corrupt the heap
        with _translated("opening"):
            ports = gp.PortInfoList()
            models = gp.CameraAbilitiesList()
            ports.load()
            models.load()
            camera.set_port_info(ports[ports.lookup_path(port)])
            abilities = models[models.lookup_model(self.models[port])]
            camera.set_abilities(abilities)
            prepare_driver(abilities.library, self.target)
            try:
                camera.init()
            except gp.GPhoto2Error as error:
                if error.code == gp.GP_ERROR_IO and port.startswith("usb:"):  # libusb1.c:476
                    raise RigError(
                        "cannot be opened: USB permission is lacking. `rig doctor` says how to get it."
                    ) from error
                if error.code in (gp.GP_ERROR_IO, gp.GP_ERROR_IO_USB_FIND, gp.GP_ERROR_MODEL_NOT_FOUND):
                    return None
                raise
        return EosBody(camera)

    def stage(self, kind: str, count: int, shots: int) -> None:
        """The operator sets up the subject."""


class EosBody:
    def __init__(self, camera: Any) -> None:
        self.camera = camera
        self.target = ""
        self.live_view = False
        self.serial = self._value("eosserialnumber") or ""
        self.button = self._widget("eosremoterelease")
        if not self.serial or self.button is None:
            self.close()
            raise RigError("is not a Canon EOS body with remote release. Unplug it.")
        self.words = release_words(list(self.button.get_choices()))

    def describe(self) -> dict[str, str]:
        names = {
            "model": "cameramodel",
            "firmware": "deviceversion",
            "battery": "batterylevel",
            "dial": "autoexposuremode",
            "format": "imageformat",
            "iso": "iso",
            "shutter": "shutterspeed",
            "drive": "drivemode",
            "focus": "focusmode",
            "mirror_lock": "mirrorlock",
            "shots_left": "availableshots",
        }
        return {key: self._value(name) or "not offered" for key, name in names.items()} | {
            "release": " / ".join(self.words)
        }

    def prepare(self, arm: ArmSection, capture: CaptureSection) -> None:
        # The dial goes first: on any other setting the body offers other choices.
        if (dial := self._value("autoexposuremode")) != "Manual":
            raise RigError(f"has its dial on {dial}. Turn it to M.")
        if self._value("mirrorlock") not in (None, "0"):
            raise RigError(
                "has mirror lock-up on, so a press would only lift the mirror. Turn it off; use live_view instead."
            )
        if self._value("aeb") not in (None, "off"):
            raise RigError("has exposure bracketing on. Turn it off.")
        if self._value("batterylevel") == "Low":
            raise RigError("has a low battery. Change it.")
        self._choose("imageformat", "RAW", lambda choice: choice == "RAW")
        self._choose("iso", arm.iso, lambda choice: choice == str(arm.iso))
        self._choose(
            "shutterspeed", f"{arm.shutter:g} s", lambda choice: _stops_from(choice, arm.shutter) < NEAREST_STOPS
        )
        self._choose("drivemode", capture.drive, lambda choice: choice.casefold() == capture.drive.casefold())

        with _translated("checking the card"):
            stores = [name for name, _ in _entries(self.camera.folder_list_folders("/")) if name.startswith("store_")]
        # With no card the driver falls back to RAM without a word. An empty slot's id ends in 0000, and the
        # driver lists the slots only on opening, so the body has to be opened afresh.
        if capture.target == "card" and all(store.endswith("0000") for store in stores):
            raise CameraLost('has no card. Insert one, or set target = "ram" in rig.toml.')
        if self.target != capture.target:  # the host remembers this between runs, so it is always sent once
            self._set("capturetarget", "Memory card" if capture.target == "card" else "Internal RAM")
            self.target = capture.target
        if self._value("availableshots") == "0":
            raise RigError("has a full card, or none. Change it.")
        if self.live_view != capture.live_view:
            self._set("viewfinder", int(capture.live_view))
            self.live_view = capture.live_view
            time.sleep(1)  # for the mirror's shake to die down

    def half_press(self) -> None:
        self._press(self.words[0])

    def full_press(self) -> None:
        self._press(self.words[1])

    def release(self) -> None:
        self._press(self.words[2])

    def next_file(self, wait_s: float) -> NewFile | None:
        deadline = time.monotonic() + wait_s
        while True:
            with _translated("waiting for its file"):
                # The driver's own waits back off in steps of 50 ms; short ones answer sooner.
                event, path = self.camera.wait_for_event(1)
            if event == gp.GP_EVENT_FILE_ADDED:
                return self._announced(path.folder, path.name)
            if event == gp.GP_EVENT_TIMEOUT:
                if time.monotonic() >= deadline:
                    return None
                time.sleep(0.01)

    def close(self) -> None:
        with suppress(RigError):
            if self.live_view:
                self._set("viewfinder", 0)
        # Closing a network body also closes file descriptor 0 (ptpip.c closes a socket that it never opened).
        stdin = os.dup(0)
        with suppress(gp.GPhoto2Error):
            self.camera.exit()
        os.dup2(stdin, 0)
        os.close(stdin)

    def _announced(self, folder: str, name: str) -> NewFile:
        def fetch() -> bytes:
            with _translated(f"sending {name}"):
                file = self.camera.file_get(folder, name, gp.GP_FILE_TYPE_NORMAL)
                return bytes(file.get_data_and_size())

        return NewFile(name, fetch, on_card=not name.startswith(FROM_RAM))

    def _press(self, word: str) -> None:
        # The driver still polls the body for events before it presses, and again after (config.c:12670).
        self.button.set_value(word)
        with _translated(f"taking '{word}'"):
            self.camera.set_single_config("eosremoterelease", self.button)

    def _widget(self, name: str) -> Any:
        with _translated(f"reading {name}"):
            try:
                return self.camera.get_single_config(name)
            except gp.GPhoto2Error as error:
                if error.code == gp.GP_ERROR_BAD_PARAMETERS:
                    return None
                raise

    def _value(self, name: str) -> str | None:
        widget = self._widget(name)
        return None if widget is None else str(widget.get_value())

    def _set(self, name: str, value: str | int) -> None:
        if (widget := self._widget(name)) is None:
            raise RigError(f"has no setting {name}. Check that it is an EOS body with its dial on M.")
        widget.set_value(value)
        with _translated(f"setting {name}"):
            self.camera.set_single_config(name, widget)

    def _choose(self, name: str, wanted: object, matches: Callable[[str], bool]) -> None:
        """Set by value among what the body offers, and read back."""
        widget = self._widget(name)
        if widget is not None and matches(widget.get_value()):
            return
        offered = [] if widget is None else list(widget.get_choices())
        if (choice := next(filter(matches, offered), None)) is None:
            remedy = (
                f"Set {SETTING_KEYS[name]} in rig.toml to one of"
                if name in SETTING_KEYS
                else "Set it on the body. It offers"
            )
            raise RigError(f"does not offer {name} {wanted}. {remedy}: {', '.join(offered)}.")
        self._set(name, choice)
        if not matches(now := self._value(name) or ""):
            raise RigError(f"kept {name} at {now} when asked for {choice}. Set it on the body.")


def _stops_from(choice: str, shutter_s: float) -> float:
    try:
        return abs(math.log2(seconds(choice) / shutter_s))
    except ValueError:  # "bulb" and "auto"
        return math.inf


def _entries(found: Any) -> list[tuple[str, str]]:
    """The names and values in one of libgphoto2's lists."""
    return [(found.get_name(k), found.get_value(k)) for k in range(found.count())]
