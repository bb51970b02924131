from dataclasses import replace

import numpy as np
import pytest

from lfrig.calibration.colour.chart_finder import PATCH_GRID, find_chart
from lfrig.calibration.colour.chart_shot import ChartSettings, fit_chart
from lfrig.calibration.colour.matrix import fit_colour, unusable_patches
from lfrig.calibration.colour.reference import PATCH_NAMES, SPYDERCHECKR_LAB, delta_e, lab_to_linear
from lfrig.calibration.colour.reference_file import read_reference
from lfrig.decode.errors import RigError
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.images import display_to_linear, read_image
from lfrig.rig.simulator.model import SENSOR_FROM_SRGB
from simulated import public_data

REFERENCE = lab_to_linear(SPYDERCHECKR_LAB)
SEEN = REFERENCE @ (SENSOR_FROM_SRGB / SENSOR_FROM_SRGB.sum(1, keepdims=True)).T * 0.6
# Where white (A1) and dark skin (D6) lie in each photograph, as shares of its width and height.
PHOTOGRAPHS = {
    "spyder24_chenguan_crop.png": [(0.17, 0.11), (0.83, 0.9)],
    "spyder24_lutmaker_tight.png": [(0.1, 0.85), (0.9, 0.14)],
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_chart_is_found_in_order_in_real_photographs(name, mirrored, turns):
    image = display_to_linear(read_image(public_data(f"chart/{name}")))
    shares = np.indices(image.shape[:2])[::-1].transpose(1, 2, 0) / image.shape[1::-1]
    image, shares = (np.rot90(array[:, ::-1] if mirrored else array, turns) for array in (image, shares))
    chart = find_chart(image)
    x, y = chart.centres[[0, -1]].astype(int).T
    assert chart.mirrored == mirrored
    np.testing.assert_allclose(shares[y, x], PHOTOGRAPHS[name], atol=0.05)


def test_boards_and_scenes_are_not_taken_for_the_chart(calibrated):
    _, inputs, outcome = calibrated
    for shot in [inputs.boards[0], inputs.scenes[0], inputs.whites[0]]:
        with pytest.raises(RigError, match="no SpyderCheckr"):
            find_chart(decode_views(shot.read("lf"), outcome.calibration.lf, 1).centre)


def test_uneven_light_glare_and_clipping_do_not_reach_the_matrix():
    seen = SEEN * (1 + (PATCH_GRID - PATCH_GRID.mean(0)) @ [0.05, -0.04])[:, None]
    seen[0], seen[PATCH_NAMES.index("C4")] = np.nan, seen[PATCH_NAMES.index("C4")] + 0.08
    left_out = unusable_patches([seen], REFERENCE)
    assert left_out == {"A1": "clipped", "C4": "glare"}
    assert delta_e(SEEN / 0.6 @ fit_colour(seen, REFERENCE, left_out).matrix.T, REFERENCE).mean() < 0.1


def test_a_root_polynomial_fits_what_a_matrix_cannot():
    seen = SEEN + 0.4 * np.sqrt(SEEN * np.roll(SEEN, 1, 1))
    errors = [fit_colour(seen, REFERENCE, {}, method).held_out_delta_e for method in ("matrix", "root-polynomial")]
    assert errors[1] < 0.5 * errors[0]


def test_gamma_encoded_files_are_named_as_such():
    with pytest.raises(RigError, match="gamma-encoded"):
        fit_colour(SEEN ** (1 / 2.2), REFERENCE, {})


def test_corners_given_by_hand_and_the_root_polynomial_decode_to_the_same_colours(calibrated):
    _, inputs, outcome = calibrated
    lf, hr, shot = outcome.calibration.lf, outcome.calibration.hr, inputs.chart
    view = decode_views(shot.read("lf"), lf, 1).centre
    chart = find_chart(view)
    corners = chart.centres[[0, 5, 23, 18]]
    given = {"lf": lf.sensor_points(corners) + 9, "hr": outcome.calibration.alignment.hr_from_view(corners) - 9}
    fit = fit_chart("chart", shot.read, lf, hr, ChartSettings(method="root-polynomial", corners=given))
    again = decode_views(shot.read("lf"), replace(lf, colour=fit.lf.matrix), 1).centre
    assert fit.lf.matrix.shape == (3, 6) and fit.check.between_arms_delta_e < 0.5
    assert delta_e(chart.samples(again).mean(1), chart.samples(view).mean(1)).mean() < 0.5


@pytest.mark.parametrize(
    ("separator", "point", "ending", "before"),
    [(",", ".", "\n", ""), (";", ",", "\r\n", "\ufeffMy chart;;;\r\n;;;\r\n"), ("\t", ".", "\n", "\n")],
)
def test_a_reference_file_reads_as_spreadsheets_save_it(tmp_path, separator, point, ending, before):
    rows = [
        ["id", "L*", "a*", "b*"],
        *(
            [name, *(str(x).replace(".", point) for x in lab)]
            for name, lab in zip(PATCH_NAMES, SPYDERCHECKR_LAB, strict=True)
        ),
    ]
    (tmp_path / "chart.csv").write_bytes((before + ending.join(map(separator.join, [rows[0], *rows[:0:-1]]))).encode())
    np.testing.assert_array_equal(read_reference(tmp_path / "chart.csv"), SPYDERCHECKR_LAB)


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,L,a,b\nA1,96,2,2", "lacks patches A2"), ("id,L,a,b\nA1,x,2,2", "line 2"), ("A1,96,2,2", "no header")],
)
def test_a_bad_reference_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "chart.csv").write_text(text)
    with pytest.raises(RigError, match=message):
        read_reference(tmp_path / "chart.csv")


def test_the_colour_arithmetic_gives_published_values():
    # The CIELAB (D50) of sRGB's primaries, and pairs 1, 17 and 25 of Sharma, Wu and Dalal (2005).
    primaries = [[54.29, 80.81, 69.89], [87.82, -79.28, 80.99], [29.57, 68.30, -112.03]]
    np.testing.assert_allclose(lab_to_linear(np.array(primaries)), np.eye(3), atol=1e-3)
    first = lab_to_linear(np.array([[50, 2.6772, -79.7751], [50, 2.5, 0], [60.2574, -34.0099, 36.2677]]))
    second = lab_to_linear(np.array([[50, 0, -82.7485], [73, 25, -18], [60.4626, -34.1751, 39.4387]]))
    np.testing.assert_allclose(delta_e(first, second), [2.0425, 27.1492, 1.2644], atol=1e-3)
