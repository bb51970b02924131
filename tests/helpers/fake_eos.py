"""An EOS 90D that speaks PTP/IP on loopback, so that libgphoto2's own Canon driver runs against it.

Its properties follow libgphoto2's dump of a real 90D, with the dial turned to M. It answers as the driver's
source expects; how a real body answers is beyond it.
"""

import socket
import struct
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta

OK, BUSY, UNSUPPORTED, BAD_HANDLE, DENIED = 0x2001, 0x2019, 0x2005, 0x2009, 0x200F
ANSWERS = {"busy": BUSY, "refuse": DENIED}
CARD, FOLDER, CR3, JPEG, ASSOCIATION = 0x00020001, 1, 0xB108, 0x3801, 0x3001
SHUTTER, ISO, DIAL, DRIVE, FOCUS, BATTERY = 0xD102, 0xD103, 0xD105, 0xD106, 0xD108, 0xD111
SHOTS_LEFT, DESTINATION, FORMAT, MIRROR_LOCK, SERIAL, EVF, BRACKETING = (
    0xD11B,
    0xD11C,
    0xD120,
    0xD13A,
    0xD1AF,
    0xD1B0,
    0xD1D9,
)
TO_CARD, TO_HOST = 2, 4
SLOW_S, LONG_S = 0.04, 1.8  # a slow answer; an exposure that outlasts all tries to let go
FINE_JPEG, RAW, RAW_AND_JPEG = (1, 16, 1, 0, 3), (1, 16, 6, 0, 4), (2, 16, 6, 0, 4, 16, 1, 0, 3)
THIRDS = [base + third for base in range(0x10, 0xA0, 8) for third in (0, 3, 5)]
OPERATIONS = [
    *range(0x1001, 0x100A), 0x101B, 0x9101, 0x9102, 0x910F, 0x9110, 0x9114, 0x9115, 0x9116, 0x9117,
    0x911A, 0x911D, 0x9127, 0x9128, 0x9129, 0x9153, 0x9160,
]  # fmt: skip


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


def text(value):
    return bytes([len(value) + 1]) + (value + "\0").encode("utf-16-le") if value else b"\0"


def array(code, values):
    return struct.pack(f"<I{len(values)}{code}", len(values), *values)


def event(code, payload):
    return words(8 + len(payload), code) + payload


def encoded(value):
    return (
        value.encode() + b"\0" * 4
        if isinstance(value, str)
        else words(*value)
        if isinstance(value, tuple)
        else words(value)
    )


class FakeEos:
    """`picture(shutter_s, iso, taken)` gives each exposure's file. It can be plugged in at either of two ports."""

    def __init__(self, serial, picture, clock_offset_s=0.0):
        self.serial, self.picture, self.clock_offset_s = serial, picture, clock_offset_s
        self.properties = {
            SHUTTER: 0x70, ISO: 0x58, DIAL: 3, DRIVE: 4, FOCUS: 3, BATTERY: 2, SHOTS_LEFT: 900, DESTINATION: TO_CARD,
            FORMAT: FINE_JPEG, MIRROR_LOCK: 0, SERIAL: serial, EVF: 0, BRACKETING: 0,
        }  # fmt: skip
        self.choices = {
            SHUTTER: THIRDS, ISO: [0, *(code for code in THIRDS if 0x48 <= code <= 0x88)], DRIVE: [0, 4, 5, 0x10, 0x11],
            DESTINATION: [], FORMAT: [FINE_JPEG, RAW, RAW_AND_JPEG],
        }  # fmt: skip
        self.has_card, self.stuck = True, set()
        self.faults = {}
        """Operation name -> what goes wrong the next times that it is called."""
        self.files, self.delivered, self.buttons, self.events, self.late = {}, [], [], [], []
        self.exposures, self.hang_s, self.on_operation = 0, 3.0, lambda name: None
        self.plugged, self.links = 1, []
        self.pressed_at, self.exposing_until, self.takes_its_time, self.refuses_idle_release = [], 0.0, False, False
        self.reserved = [socket.socket(), socket.socket()]  # bound and not listening: they refuse a connection
        for reservation in self.reserved:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            reservation.bind(("127.0.0.1", 0))
        self.ports = ["ptpip:127.0.0.1:{0}:{0}".format(held.getsockname()[1]) for held in self.reserved]
        self.replug()

    def replug(self):
        self.unplug()
        self.plugged = 1 - self.plugged
        listener = socket.create_server(self.reserved[self.plugged].getsockname(), reuse_port=True)
        self.links.append(listener)
        threading.Thread(target=self._listen, args=(listener,), daemon=True).start()

    def close(self):
        self.unplug()
        for reservation in self.reserved:
            reservation.close()

    def expose(self, fault=None):
        """What a full press does, by USB or by a wired release."""
        self.exposures += 1
        shutter_s, iso = (
            2 ** ((0x38 - self.properties[SHUTTER]) / 8),
            round(100 * 2 ** ((self.properties[ISO] - 0x48) / 8)),
        )
        if self.takes_its_time or fault == "long":
            self.exposing_until = time.monotonic() + (shutter_s if self.takes_its_time else LONG_S)
        made = [("CR3", CR3, self.picture(shutter_s, iso, datetime.now() + timedelta(seconds=self.clock_offset_s)))]
        if fault == "jpeg too":
            made.insert(self.exposures % 2, ("JPG", JPEG, b"\xff\xd8" + words(self.exposures)))
        notices = []
        for suffix, code, data in made:
            handle, name = 100 + len(self.files), f"IMG_{self.exposures:04}.{suffix}"
            self.files[handle] = (name, code, data)
            if self.properties[DESTINATION] == TO_HOST:
                notices.append(event(0xC186, words(handle, code, 0, len(data), 0) + encoded(name)))
            else:
                notices.append(event(0xC181, words(handle, CARD, code, 0, 0, len(data), FOLDER, 0) + encoded(name)))
        # A late file turns up only with the next shot, ahead of that shot's own.
        late, self.late = self.late, []
        self.events += late
        (self.late if fault == "late" else self.events).extend(notices)
        self.events.append(event(0xC18B, words(0)))

    def unplug(self):
        while self.links:
            with suppress(OSError):
                self.links.pop().shutdown(socket.SHUT_RDWR)

    def _listen(self, listener):
        with listener, suppress(OSError):
            while True:
                link, _ = listener.accept()
                threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link):
        def receive():
            size, kind = struct.unpack("<II", link.recv(8, socket.MSG_WAITALL))
            return kind, link.recv(size - 8, socket.MSG_WAITALL)

        def send(kind, payload=b""):
            link.sendall(words(8 + len(payload), kind) + payload)

        with link, suppress(OSError, struct.error):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            kind, _ = receive()
            self.links.append(link)
            send(*((2, words(1) + bytes(16) + "EOS\0".encode("utf-16-le") + words(0x10000)) if kind == 1 else (4,)))
            while True:
                _, request = receive()
                phase, code, transaction = struct.unpack_from("<IHI", request)
                arguments = struct.unpack_from(f"<{(len(request) - 10) // 4}I", request, 10)
                sent = (receive(), receive())[1][1][4:] if phase == 2 else b""
                answer = self._answer(code, arguments, sent)
                if isinstance(answer, bytes):
                    send(9, struct.pack("<IQ", transaction, len(answer)))
                    send(12, words(transaction) + answer)
                send(7, struct.pack("<HI", OK if isinstance(answer, bytes) else answer, transaction))

    def _fault(self, name):
        self.on_operation(name)
        fault = self.faults[name].pop(0) if self.faults.get(name) else None
        if fault == "hang":
            time.sleep(self.hang_s)
        if fault == "slow":
            time.sleep(SLOW_S)
        if fault == "unplug":
            self.replug()
            raise OSError
        return fault

    def _answer(self, code, arguments, sent):
        match code:
            case 0x1001:
                lists = array("H", OPERATIONS) + array("H", []) * 2 + array("H", [JPEG]) + array("H", [JPEG, CR3])
                names = b"".join(map(text, ["Canon.Inc", "Canon EOS 90D", "3-1.1.1", self.serial.zfill(31)]))
                return struct.pack("<HIH", 100, 0xB, 100) + text("") + b"\0\0" + lists + names
            case 0x1004 | 0x9101:
                return array("I", [CARD] if self.has_card else [CARD - 1])
            case 0x1005 | 0x9102:
                return struct.pack("<HHHQQI", 4, 3, 0, 64 << 30, 32 << 30, 900) + text("SD") + text("")
            case 0x1007:
                return array("I", list(self.files) if arguments[2] == FOLDER else [FOLDER])
            case 0x1008:
                return self._object_info(arguments[0])
            case 0x1009 | 0x101B:
                return self._download(*arguments)
            case 0x9115:
                self.events[:0] = [
                    event(0xC189, words(code) + encoded(value)) for code, value in self.properties.items()
                ] + [
                    event(0xC18A, words(code, 3, len(values)) + b"".join(map(encoded, values)))
                    for code, values in self.choices.items()
                ]
            case 0x9116:
                if (fault := self._fault("poll")) in ANSWERS:
                    return ANSWERS[fault]
                if time.monotonic() < self.exposing_until:
                    return words(8, 0)
                return b"".join(self.events.pop(0) for _ in range(len(self.events))) + words(8, 0)
            case 0x9110:
                _, name, *value = struct.unpack(f"<{len(sent) // 4}I", sent)
                if name not in self.stuck:
                    self.properties[name] = tuple(value) if name == FORMAT else value[0]
                self.events.append(event(0xC189, words(name) + encoded(self.properties[name])))
            case 0x9128:
                fault = self._fault("half" if arguments[0] == 1 else "full")
                if fault in ANSWERS:
                    return ANSWERS[fault]
                self.buttons.append(("on", *arguments))
                self.pressed_at += [time.perf_counter()] * (arguments[0] > 1)
                if arguments[0] == 3 and fault != "no file":
                    self.expose(fault)
            case 0x9129:
                held = self.buttons and self.buttons[-1][0] == "on"
                if (fault := self._fault("release" if held else "idle")) in ANSWERS:
                    return ANSWERS[fault]
                if time.monotonic() < self.exposing_until:
                    return BUSY
                if self.refuses_idle_release and not held:
                    return DENIED
                self.buttons.append(("off", *arguments))
        return OK if code in OPERATIONS else UNSUPPORTED

    def _object_info(self, handle):
        if handle != FOLDER and handle not in self.files:
            return BAD_HANDLE
        name, code, data = self.files.get(handle, ("DCIM", ASSOCIATION, b""))
        parent = 0 if handle == FOLDER else FOLDER
        fields = struct.pack("<IHHIH7IHII", CARD, code, 0, len(data), 0, 0, 0, 0, 0, 0, 0, parent, 0, 0, 0)
        return fields + text(name) + text("") * 3

    def _download(self, handle, start=0, length=None):
        whole = self.files[handle][2]
        fault = self._fault("download")
        if fault in (*ANSWERS, "empty", "cut"):
            return {**ANSWERS, "empty": b"", "cut": whole[: len(whole) // 2]}[fault]
        if fault != "hang" and (length is None or start + length >= len(whole)):  # the driver gave up on a hang
            self.delivered.append(whole)
        return whole[start:][:length]
