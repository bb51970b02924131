from datetime import datetime

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from lfrig.decode.errors import RigError
from lfrig.decode.sensor.exif import read_exif
from lfrig.decode.sensor.raw import read_frame
from lfrig.rig.simulator.sensor import BLACK, CLIP, WHITE, to_dng
from simulated import public_data

TAKEN = datetime(2027, 1, 2, 3, 4, 5, 670000)


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_any_bayer_order_is_scaled_by_the_files_own_levels(tmp_path, pattern):
    light = {"R": 0.25, "G": 0.5, "B": 0.125}
    cell = np.array([BLACK + light[colour] * (WHITE - BLACK) for colour in pattern]).reshape(2, 2)
    (tmp_path / "a.DNG").write_bytes(to_dng(np.tile(cell, (20, 30)).astype(np.uint16), pattern, 0.25, 400, TAKEN))
    frame = read_frame(tmp_path / "a.DNG")
    assert (frame.pattern, frame.size) == (pattern, (60, 40))
    np.testing.assert_allclose(frame.reduced((1, 1))[0, 0], list(light.values()), atol=1e-4)
    assert read_exif(tmp_path / "a.DNG").model_dump(exclude={"model"}) == {
        "iso": 400,
        "shutter_s": 0.25,
        "taken": TAKEN,
        "serial": None,
    }


@pytest.mark.parametrize(("peak", "clipped_columns"), [(12000, 0), (16000, 0), (20000, 18)])
def test_only_what_really_clipped_counts_as_clipped(tmp_path, peak, clipped_columns):
    """A 90D declares a white level of 13036, and at ISO 100 clips near 16376."""
    ramp = np.minimum(np.linspace(BLACK, peak, 64 * 96), CLIP).reshape(96, 64).T
    (tmp_path / "a.dng").write_bytes(to_dng(ramp.astype(np.uint16), "RGGB", 1, 100, TAKEN))
    frame = read_frame(tmp_path / "a.dng")
    assert (frame.planes >= frame.clip_level).sum() / 64 == pytest.approx(clipped_columns, rel=0.12)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_images_keep_all_their_bits_and_their_channel_order(tmp_path, suffix, dtype, channels):
    top = np.iinfo(dtype).max
    image = np.random.default_rng(0).integers(top, size=(6, 9, channels), dtype=dtype)
    image[..., 3:] = top
    path = tmp_path / f"光 a{suffix}"
    path.write_bytes(cv2.imencode(suffix, image[..., [2, 1, 0, 3][:channels]] if channels > 1 else image)[1])
    np.testing.assert_allclose(read_frame(path).planes, image[..., :3].transpose(2, 0, 1) / top, atol=1e-6)


def test_a_twelve_bit_sensor_in_a_sixteen_bit_file_clips_at_its_own_ceiling(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[100, 4095]], np.uint16))
    frame = read_frame(tmp_path / "a.tif")
    assert (frame.planes >= frame.clip_level).ravel().tolist() == [False, True]


@pytest.mark.parametrize("share", [0, 0.01, 0.6])
@pytest.mark.parametrize("name", ["a.dng", "a.png"])
def test_a_cut_file_is_refused_by_name(tmp_path, name, share):
    pixels = np.random.default_rng(0).integers(9000, size=(64, 96), dtype=np.uint16)
    data = to_dng(pixels, "RGGB", 1, 100, TAKEN) if name == "a.dng" else cv2.imencode(".png", pixels)[1].tobytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * share)])
    with pytest.raises(RigError, match=f"{name}: is cut short"):
        read_frame(tmp_path / name)


def test_a_real_canon_raw_reads_its_visible_area():
    frame = read_frame(public_data("raw/colorchart.dng"))
    assert frame.size == (1734, 1156) and 0.005 < frame.planes.mean() < 0.5


@pytest.mark.parametrize(
    ("name", "iso", "shutter_s"), [("Canon-R6-pruned.CR3", 100, 1 / 4), ("CanonRaw.cr3", 12800, 1 / 80)]
)
def test_real_cr3_headers_give_their_exif_but_no_frame(name, iso, shutter_s):
    exif = read_exif(public_data(f"raw/{name}"))
    assert (exif.iso, exif.shutter_s) == (iso, shutter_s) and exif.taken and exif.serial
    with pytest.raises(RigError, match="cut short"):
        read_frame(public_data(f"raw/{name}"))


@pytest.mark.parametrize("name", ["Canon-R6-pruned.CR3", "colorchart.dng"])
def test_mangled_exif_never_raises(tmp_path, name):
    whole, rng, found = (np.fromfile(public_data(f"raw/{name}"), np.uint8, 4000), np.random.default_rng(0), set())
    for _ in range(300):
        data = whole[: rng.integers(len(whole))].copy() if rng.uniform() < 0.3 else whole.copy()
        data[rng.integers(len(data), size=20) if len(data) else []] = rng.integers(256)
        data.tofile(tmp_path / name)
        found.add(read_exif(tmp_path / name).shutter_s)
    assert None in found


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path):
    Image.new("1", (20000, 13000)).save(tmp_path / "huge.png")
    with pytest.raises(RigError, match="20000x13000, past the limit"):
        read_frame(tmp_path / "huge.png")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_orientation_flag_does_not_turn_the_sensors_frame(tmp_path, name, orientation):
    pixels, exif = np.arange(54, dtype=np.uint8).reshape(6, 9), Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(tmp_path / name, exif=exif)
    np.testing.assert_allclose(read_frame(tmp_path / name).planes[0] * 255, pixels, atol=1e-4)
