"""A calibration's figures, each with its limit and its remedy."""

from dataclasses import asdict
from typing import Any

import numpy as np

from lfrig.calibration.geometry.coaching import LEAST_COVERED
from lfrig.calibration.procedure import Outcome
from lfrig.rig.workspace.records import Verdict

CORNER_LIMIT_PX = 0.1


def summarise(outcome: Outcome) -> dict[str, Any]:
    calibration = outcome.calibration
    lf, alignment = calibration.lf, calibration.alignment
    summary = {
        "lattice": lf.lattice.describe(),
        "views": {
            "width": lf.grid.width,
            "height": lf.grid.height,
            "valid": int(lf.valid_views(lf.lattice.max_views).sum()),
            "pupil_fill": lf.pupil_steps / lf.lattice.pitch_px,
            "lf_mirrored": calibration.lf_mirrored,
        },
        "optics": lf.micro_image and asdict(lf.micro_image),
        "hot_pixels": {
            arm: len(dark.hot) for arm, dark in [("lf", lf.response.dark), ("hr", calibration.hr.response.dark)] if dark
        },
        "colour": calibration.colour and asdict(calibration.colour),
        "intrinsics": calibration.intrinsics and asdict(calibration.intrinsics),
    }
    if alignment and outcome.alignment:
        origin, right, down = alignment.hr_from_view(
            np.array([(0, 0), (1, 0), (0, 1)]) + np.array([lf.grid.width, lf.grid.height]) / 2
        )
        determinant = np.linalg.det([right - origin, down - origin])
        summary["alignment"] = {
            "residual_px": alignment.residual_px,
            "affine_residual_px": outcome.alignment.affine_residual_px,
            "degree": alignment.hr_from_view.degree,
            "points": alignment.points,
            "hr_mirrored": bool(determinant < 0),
            "hr_rotation_deg": float(np.degrees(np.arctan2(*(down - origin) * (-1, 1)))),
            "hr_px_per_view_px": float(np.sqrt(abs(determinant))),
            "hr_sees": "the whole pupil" if alignment.hr_aperture_steps > 0.7 * lf.pupil_steps else "a stop",
            "hr_aperture_steps": alignment.hr_aperture_steps,
            "hr_centre_steps": alignment.hr_centre_steps,
            "hr_defocus_px": alignment.hr_defocus_px,
            "hr_blur_px2": alignment.hr_blur_px2,
            "hr_blur_scatter": alignment.hr_blur_scatter,
        }
    return {name: part for name, part in summary.items() if part}


def verdicts_of(outcome: Outcome) -> list[Verdict]:
    calibration = outcome.calibration
    lf, colour, intrinsics = calibration.lf, calibration.colour, calibration.intrinsics
    rows = [
        ("Lattice residual", lf.lattice.residual_px, 0.08, "px", "Clean the array, and light the white target evenly."),
        (
            "Pupil fill, off by",
            100 * abs(lf.pupil_steps / lf.lattice.pitch_px - 1),
            12,
            "%",
            f"{'Open' if lf.pupil_steps < lf.lattice.pitch_px else 'Close'} the aperture until the "
            "micro-images just touch.",
        ),
    ]
    if lf.micro_image:
        blur_pitches = lf.micro_image.blur_px / lf.lattice.pitch_px
        rows.append(("Relay blur", 100 * blur_pitches, 9, "% pitch", "Focus the lf relay; see `rig align`."))
    if colour:
        relight = "Light the chart evenly with a broad-spectrum lamp, away from glare."
        rows += [
            ("Colour error, held out", max(colour.lf_delta_e, colour.hr_delta_e), 3, "dE2000", relight),
            ("Colour between the arms", colour.between_arms_delta_e, 1, "dE2000", 'Try method = "root-polynomial".'),
        ]
    if calibration.alignment and outcome.alignment:
        reach = np.prod(np.ptp(outcome.alignment.points, axis=0) / (lf.grid.width, lf.grid.height))
        rows += [
            (
                "Alignment error, held out",
                calibration.alignment.residual_px,
                0.15,
                "view px",
                "Focus both arms on one plane, and tighten the mounts.",
            ),
            (
                "Focal planes apart",
                abs(calibration.alignment.hr_defocus_px),
                0.25,
                "view px",
                f"Focus the hr arm {'farther' if calibration.alignment.hr_defocus_px > 0 else 'nearer'}.",
            ),
            (
                "Field with no matched points",
                100 * max(1 - reach, 0),
                round(100 * (1 - LEAST_COVERED)),
                "%",
                "Hold the board in the corners, or shoot a detailed scene; then calibrate again.",
            ),
        ]
    if intrinsics and outcome.bundle:
        worst_board = max(outcome.bundle.held_out_px, key=outcome.bundle.held_out_px.__getitem__)
        focus = intrinsics.parameters["focus_mm"]
        rows += [
            (
                "Corner error, held out",
                intrinsics.held_out_px,
                CORNER_LIMIT_PX,
                "view px",
                f"Reject {worst_board}, whose corners fit worst. Mount the board on something flat, and hold it still.",
            ),
            (
                "Uncertainty of depth",
                100 * focus.sigma / abs(focus.value),
                1,
                "%",
                "Take more poses, tilted by about 25 degrees.",
            ),
        ]
    return [
        Verdict(name=n, value=value, limit=limit, unit=unit, remedy=remedy) for n, value, limit, unit, remedy in rows
    ]
