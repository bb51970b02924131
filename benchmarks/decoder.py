"""The lenslet decoder beside its peers, at full size: python benchmarks/decoder.py [PYTHON]

PYTHON is an interpreter that has PlenoptiCam 0.9.3, which is GPL and needs Python 3.9.
"""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
from common import timed

from lfrig.calibration.procedure import Inputs, calibrate_rig
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.resample.views import decode_views
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.optics import true_view
from lfrig.rig.simulator.targets import staged
from simulated import alignment_error_px, centre_error_px, field_points, psnr, source

rig = random_rig(41)
shots = {kind: source(rig, kind, 41) for kind in ("white", "dark", "chart", "board", "scene")}
calibration = calibrate_rig(
    Inputs([shots["white"]], [shots["dark"]], shots["chart"], [shots["board"]], [shots["scene"]])
).calibration
camera, frame = calibration.lf, shots["scene"].read("lf")
print(
    f"full size: centres {centre_error_px(rig, camera.lattice):.4f} px, alignment "
    f"{alignment_error_px(rig, calibration):.4f} view px, "
    f"colour between arms {calibration.colour.between_arms_delta_e:.2f} dE2000"
)


def mosaic(planes):
    return planes.reshape(2, 2, *planes.shape[1:]).transpose(2, 0, 3, 1).reshape(frame.size[::-1])


# The chain gets its maps and its gain ready-made, and is spared the colour matrix.
counts = (mosaic(np.maximum(frame.planes, 0)) * 16000).astype(np.uint16)
gain = 1 / np.maximum(mosaic(camera.response.white), 0.01)
centres = camera.sensor_points(camera.grid.pixels())
height, width = centres.shape[:2]
points = centres[:, None, :, None] + (view_steps(19) @ camera.sensor_from_step.T)[:, None]
points = points.reshape(19 * height, 19 * width, 2).astype(np.float32)


def chain():
    colour = cv2.demosaicing(cv2.multiply(counts, gain, dtype=cv2.CV_16U), cv2.COLOR_BayerRGGB2RGB)
    return np.ascontiguousarray(
        cv2.remap(colour, points, None, cv2.INTER_LINEAR).reshape(height, 19, width, 19, 3).transpose(1, 3, 0, 2, 4)
    )


*theirs, plain = timed(chain, 5)
*ours, lf = timed(lambda: decode_views(frame, camera, 19), 5)
print(
    f"19x19: {ours[0]:.3f} s ({ours[1]:.2f} CPU s); "
    f"the OpenCV chain {theirs[0]:.3f} s ({theirs[1]:.2f} CPU s); ratio {ours[0] / theirs[0]:.2f}"
)
print(f"3x3: {1000 * timed(lambda: decode_views(frame, camera, 3), 5)[0]:.0f} ms")
for u, v in [(0, 0), (8, 0), (-6, 7)]:
    truth = true_view(rig, staged("scene", 41), (u, v), field_points(rig, camera))
    print(
        f"view ({u}, {v}): {psnr(lf.views[9 + v, 9 + u], truth):.1f} dB; "
        f"the chain {psnr(plain[9 + v, 9 + u] @ camera.colour.T, truth):.1f} dB"
    )
tracemalloc.start()
decode_views(frame, camera, 19)
held = frame.planes.nbytes + camera.response.white.nbytes + camera.response.dark_offset.nbytes
print(f"peak, with the frame and the calibration: {(tracemalloc.get_traced_memory()[1] + held) / 2**30:.2f} GiB")

for python in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "frame.npz")
        white = mosaic(camera.response.white)
        np.savez(given, scene=counts / 16000, white=white, centres=centres, pitch=camera.lattice.pitch_px)
        command = [python, Path(__file__).with_name("plenopticam_peer.py"), given]
        cpu_s, gib = map(float, subprocess.check_output(command).split()[-2:])
    print(f"PlenoptiCam: {cpu_s:.0f} CPU s, {cpu_s / ours[1]:.0f} times ours; {gib:.1f} GiB")
