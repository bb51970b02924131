"""`rig capture` through libgphoto2's real Canon driver, against two stand-in bodies."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from flat_cr3 import flat_cr3

import fake_eos
from bench_rig import BODY_FAULTS, HOST_FAULTS, SERIALS, Bench, audit, soak
from lfrig.decode.errors import RigError
from lfrig.decode.sensor.raw import read_frame
from lfrig.rig.cameras.connect import no_driver
from lfrig.rig.capture import capture
from lfrig.rig.doctor import claim_findings, mount_findings, system_findings, usb_findings
from lfrig.rig.workspace import Workspace
from simulated import public_data

eos = pytest.importorskip("lfrig.rig.cameras.eos", reason="needs the gphoto2 package")


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "rig", timeout_s=3)
    yield bench
    bench.close()


@pytest.fixture
def rig():
    """In a process of its own: the driver keeps the GIL while it closes a body, which would stall the stand-ins."""

    def run(*arguments, status=0, keys=None):
        command = [sys.executable, "-m", "lfrig.cli", *map(str, arguments)]
        result = subprocess.run(command, input=keys or "", capture_output=True, text=True, timeout=120)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout + result.stderr

    return run


def exposures(bench):
    return [body.exposures for body in bench.bodies.values()]


@pytest.mark.parametrize("target", ["card", "ram"])
def test_a_shot_sets_both_bodies_and_stores_each_arms_own_file(bench, rig, target):
    bench.workspace.configure(capture={"target": target}, hr={"iso": 200})
    (shot,) = rig("-C", bench.workspace.root, "capture", "--name", "café 1", "--json")["shots"]
    assert shot["usable"] and shot["host_skew_ms"] >= 0
    for arm, iso, shutter_s in [("lf", 100, 0.25), ("hr", 200, 0.5)]:
        body = bench.bodies[arm]
        assert (bench.workspace.shot_folder("café 1") / f"{arm}.cr3").read_bytes() == body.files[100][2]
        assert (shot["files"][arm]["exif"]["iso"], shot["files"][arm]["exif"]["shutter_s"]) == (iso, shutter_s)
        assert body.properties[fake_eos.FORMAT] == fake_eos.RAW and body.properties[fake_eos.DRIVE] == 0
        assert body.properties[fake_eos.DESTINATION] == (fake_eos.TO_CARD if target == "card" else fake_eos.TO_HOST)
        assert body.buttons[-3:] == [("on", 1, 1), ("on", 3, 1), ("off", 3)]  # no autofocus, and all let go


def test_the_card_is_used_though_the_host_last_chose_ram_and_a_body_stuck_on_ram_is_named(
    bench, rig, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "gphoto").mkdir()
    (tmp_path / "gphoto/settings").write_text("ptp2=capturetarget=sdram\n")
    bench.bodies["hr"].properties[fake_eos.DESTINATION] = fake_eos.TO_HOST
    (shot,) = rig("-C", bench.workspace.root, "capture", "--json")["shots"]
    assert shot["files"]["lf"]["original_name"] == "IMG_0001.CR3"
    assert [text[:40] for text in shot["warnings"] if "RAM" in text] == ["the hr camera sent its file from RAM, so"]


def test_the_bound_on_the_skew_holds_when_the_drivers_own_poll_is_slow(bench, rig):
    hr = bench.bodies["hr"]
    hr.on_operation = lambda step: step == "half" and hr.faults.update(poll=["slow"] * 30)
    (shot,) = rig("-C", bench.workspace.root, "capture", "--json")["shots"]
    at_the_bodies_ms = 1000 * abs(hr.pressed_at[0] - bench.bodies["lf"].pressed_at[0])
    assert 0 < at_the_bodies_ms <= shot["skew_bound_ms"] and shot["skew_bound_ms"] > 1000 * fake_eos.SLOW_S


def test_a_refusal_is_no_lost_link_and_an_idle_release_may_be_refused(bench, rig):
    bench.bodies["lf"].refuses_idle_release = True
    rig("-C", bench.workspace.root, "capture")
    bench.bodies["hr"].faults["half"] = ["refuse"]
    output = rig("-C", bench.workspace.root, "capture", status=1)
    assert "refused" in output and "Access Denied" in output and "cable" not in output and exposures(bench) == [1, 1]


def test_a_long_exposure_is_waited_out_though_the_release_is_turned_down(bench, rig):
    bench.workspace.configure(lf={"shutter": "4"}, hr={"shutter": "4"})
    for body in bench.bodies.values():
        body.takes_its_time = True
    (shot,) = rig("-C", bench.workspace.root, "capture", "--json")["shots"]
    assert shot["usable"] and all(body.buttons[-1] == ("off", 3) for body in bench.bodies.values())


def test_missing_usb_permission_is_not_an_empty_port(monkeypatch):
    def denied(camera):
        raise eos.gp.GPhoto2Error(eos.gp.GP_ERROR_IO)

    class Listing(dict):
        load = lookup_path = lookup_model = __getitem__ = lambda *given: SimpleNamespace(library="")

    monkeypatch.setattr(
        eos.gp, "Camera", type("Camera", (), {"init": denied, "set_port_info": id, "set_abilities": id})
    )
    for name in ("PortInfoList", "CameraAbilitiesList"):
        monkeypatch.setattr(eos.gp, name, Listing)
    monkeypatch.setattr(eos, "prepare_driver", lambda *given: None)
    monkeypatch.setenv("LANGUAGE", "de")
    driver = eos.Gphoto2([])
    driver.models = dict.fromkeys(["usb:001,007", "ptpip:127.0.0.1"], "Canon EOS 90D")
    assert driver.open("ptpip:127.0.0.1") is None and os.environ["LANGUAGE"] == "C"
    with pytest.raises(RigError, match="USB permission"):
        driver.open("usb:001,007")


def test_advice_fits_the_operating_system(monkeypatch):
    assert "killall -9 'ptpcamerad'" in claim_findings(["COMM", "launchd", "ptpcamerad "])[0].detail
    assert claim_findings(["launchd"])[0].state == "ok" and "rig import" in system_findings("Windows")[0].detail
    monkeypatch.setattr(sys, "platform", "win32")
    assert "pip" not in no_driver()


def test_a_cr3_of_the_90ds_size_goes_through_capture_and_import(bench, rig, tmp_path):
    data = flat_cr3(public_data("raw/CanonRaw.cr3").read_bytes(), 7128, 4732)
    bench.workspace.configure(capture={"timeout_s": 60})
    for body in bench.bodies.values():
        body.picture = lambda *exposure, body=body: data + body.serial.encode()
    run = subprocess.run(
        [sys.executable, "-m", "lfrig.cli", "-C", bench.workspace.root, "capture"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    (shot,) = bench.workspace.shots()
    assert shot.complete and "Traceback" not in run.stderr and shot.files["lf"].exif.iso == 12800
    frame = read_frame(bench.workspace.raw_path(shot, "lf"))
    assert (frame.size, frame.pattern) == ((6984, 4660), "RGGB")
    assert not frame.planes.any()  # the masked margin, which gives the black level, is as flat as the rest

    other = Workspace.create(tmp_path / "other")
    raws = [bench.workspace.raw_path(shot, arm) for arm in ("lf", "hr")]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "lfrig.cli",
            "-C",
            other.root,
            "import",
            "--as",
            "scene",
            "--lf",
            raws[0],
            "--hr",
            raws[1],
        ],
        capture_output=True,
    )
    (imported,) = other.shots()
    assert (
        imported.fingerprint == shot.fingerprint
        and other.review_of(imported).histograms == bench.workspace.review_of(shot).histograms
    )


def test_each_release_vocabulary_lets_go_of_both_stages():
    before = ["None", "Press Half", "Press Full", "Release Half", "Release Full", "Immediate", "Press 1", "Release 2"]
    since = [
        "None",
        "Press Half AF",
        "Press Full AF",
        "Press Half MF",
        "Press Full MF",
        "Release Half",
        "Release Full",
        "Release",
    ]
    assert eos.release_words(before) == ("Press Half", "Press Full", "Release Full")
    assert eos.release_words(since) == ("Press Half MF", "Press Full MF", "Release")
    with pytest.raises(RigError, match="no known way"):
        eos.release_words(["None", "Press Full AF"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda body: body.properties.update({fake_eos.DIAL: 2}), "dial on AV"),
        (lambda body: body.properties.update({fake_eos.MIRROR_LOCK: 1}), "mirror lock-up"),
        (lambda body: body.properties.update({fake_eos.BATTERY: 0}), "low battery"),
        (lambda body: body.properties.update({fake_eos.SHOTS_LEFT: 0}), "full card"),
        (lambda body: setattr(body, "has_card", False), "no card"),
        (lambda body: body.choices.update({fake_eos.ISO: [0x58, 0x60]}), "iso 100. Set iso in rig.toml"),
        (lambda body: body.choices.update({fake_eos.FORMAT: [fake_eos.FINE_JPEG]}), "RAW. Set it on the body"),
        (lambda body: body.stuck.add(fake_eos.SHUTTER), "kept shutterspeed at 1/125"),
    ],
)
def test_what_would_spoil_a_shot_is_caught_before_either_shutter_fires(bench, rig, change, message):
    change(bench.bodies["hr"])
    output = rig("-C", bench.workspace.root, "capture", status=1)
    assert message in output and SERIALS["hr"] in output
    assert exposures(bench) == [0, 0] and not bench.workspace.shots()


def test_a_full_disk_is_caught_before_either_shutter_fires(bench, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    with pytest.raises(RigError, match="disk is full"):
        capture(bench.workspace)
    assert exposures(bench) == [0, 0]


@pytest.mark.parametrize(
    ("serial", "message"), [("555", "555 at ptpip"), (SERIALS["lf"], f"two bodies report the serial {SERIALS['lf']}")]
)
def test_unknown_duplicate_and_missing_bodies_are_refused_by_name(bench, rig, serial, message):
    bench.bodies["hr"].properties[fake_eos.SERIAL] = serial
    output = rig("-C", bench.workspace.root, "capture", status=1)
    assert message in output and f"the hr camera ({SERIALS['hr']}) is not connected" in output
    assert exposures(bench) == [0, 0]


def test_arms_are_proposed_from_a_test_shot_and_assigned_by_serial(bench, rig):
    root = bench.workspace.root
    bench.workspace.configure(lf={"serial": ""}, hr={"serial": ""})
    assert "rig cameras" in rig("-C", root, "capture", status=1)
    assert rig("-C", root, "cameras", "--propose", "--json")["proposed"] == SERIALS
    bodies = rig("-C", root, "cameras", "--lf", SERIALS["lf"], "--json")["bodies"]
    assert {body["arm"]: body["serial"] for body in bodies} == SERIALS
    assert "# The body behind the microlens array" in (root / "rig.toml").read_text()


def test_live_view_lifts_the_mirrors_for_the_shot_and_lowers_them_after(bench, rig):
    bench.workspace.configure(capture={"live_view": True})
    lf, mirror_up = bench.bodies["lf"], {}
    lf.on_operation = lambda step: mirror_up.update({step: lf.properties[fake_eos.EVF]})
    rig("-C", bench.workspace.root, "capture")
    assert mirror_up["full"]
    assert not any(body.properties[fake_eos.EVF] for body in bench.bodies.values())


def test_a_setting_that_the_body_ignores_shows_in_the_file(bench, rig):
    honest = bench.bodies["lf"].picture
    bench.bodies["lf"].picture = lambda shutter_s, iso, taken: honest(shutter_s, 400, taken)
    assert "ISO 400" in rig("-C", bench.workspace.root, "capture")


def test_a_wired_release_is_paired_even_when_one_body_misses_a_shot(bench, rig):
    def operator():
        while not all(body.properties[fake_eos.DRIVE] == 0 for body in bench.bodies.values()):
            time.sleep(0.05)
        for bench.moment, arms in enumerate([("lf", "hr"), ("lf",), ("hr", "lf")], 1):
            time.sleep(1.6)
            for arm in arms:
                bench.bodies[arm].expose()

    threading.Thread(target=operator, daemon=True).start()
    rig("-C", bench.workspace.root, "capture", "--listen", "--count", 3, status=1)
    assert list(map(bench.moments, bench.workspace.shots())) == [{"lf": 1, "hr": 1}, {"lf": 2}, {"lf": 3, "hr": 3}]


def test_the_meter_finds_its_way_out_of_a_clipped_frame(bench, rig):
    bench.workspace.configure(lf={"shutter": "2"}, hr={"shutter": "1/30"})
    rig("-C", bench.workspace.root, "meter", "--apply")
    (shot,) = rig("-C", bench.workspace.root, "capture", "--json")["shots"]
    assert not [warning for warning in shot["warnings"] if "clipped" in warning or "underexposed" in warning]
    assert 2 <= shot["files"]["hr"]["exif"]["shutter_s"] / shot["files"]["lf"]["exif"]["shutter_s"] < 3.3


def test_the_self_test_fires_in_both_modes_and_hides_the_serials(bench, rig):
    result = rig("-C", bench.workspace.root, "doctor", "--cameras", "--json")["self_test"]
    assert exposures(bench) == [20, 20] and result["live view"]["lf"]["size"] == [480, 320]
    assert result["live view"]["hr"]["on_card"] and result["live view"]["skew_bound_ms"]["worst"] > 0
    assert "log" in result["driver"]
    assert not any(serial in str(result) for serial in SERIALS.values())


def test_the_doctor_sees_a_mounted_camera_and_a_node_that_it_cannot_open(tmp_path):
    (tmp_path / "gvfs/gphoto2:host=Canon").mkdir(parents=True)
    (tmp_path / "1-2").mkdir()
    for name, value in {"idVendor": "04a9", "busnum": "1", "devnum": "7"}.items():
        (tmp_path / "1-2" / name).write_text(f"{value}\n")
    assert mount_findings(tmp_path)[0].state == "fault"
    assert "001/007" in usb_findings(tmp_path, tmp_path / "nodes")[0].detail


def test_no_fault_loses_or_mispairs_a_shot_and_the_next_one_carries_on(tmp_path):
    # The stand-in bodies are threads of this process, so a pause here must not look like a body that hangs.
    bench = Bench(tmp_path / "rig", timeout_s=2)
    gc.collect()
    gc.freeze()
    faults = [shot for fault in BODY_FAULTS + HOST_FAULTS for shot in (None, fault)]
    outcomes = soak(bench, [*faults, None])
    bench.close()
    gc.unfreeze()
    assert outcomes["whole"] > len(faults) / 2 and outcomes["marked"] >= 5
    for bad in ("mispaired", "lost files", "hung", "half pairs not marked", "clean shots that failed"):
        assert outcomes[bad] == 0, outcomes


def test_the_soaks_audit_sees_a_half_pair_and_a_wrong_one(bench):
    for bench.moment, name in [(1, "shot-1"), (7, "shot-2")]:
        capture(bench.workspace, name=name)
    (bench.workspace.shot_folder("shot-1") / "hr.cr3").unlink()
    assert audit(bench) == {"half pairs not marked": 1, "mispaired": 1}
