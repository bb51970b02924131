"""PlenoptiCam on a frame that decoder.py saved. Run by that package's Python, it prints CPU s and GiB.

Like lfrig and the OpenCV chain, it is given the micro-images' centres.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from plenopticam.cfg import PlenopticamConfig
from plenopticam.lfp_aligner import LfpAligner
from plenopticam.lfp_extractor.lfp_cropper import LfpCropper
from plenopticam.lfp_extractor.lfp_rearranger import LfpRearranger

given = dict(np.load(sys.argv[1]))
config = PlenopticamConfig()
config.default_values()
config.params.update(lfp_path=str(Path(sys.argv[1])), smp_meth="local", ptc_leng=19, opt_prnt=False, opt_vign=True)
config.lfpimg = {"bay": "RGGB", "bit": 14, "awb": np.ones(4)}
centres = given["centres"]
listed = np.dstack([centres[..., ::-1], *np.indices(centres.shape[:2])]).reshape(-1, 4)
config.calibs = {"pat_type": "rec", "ptc_mean": [float(given["pitch"])] * 2, "mic_list": listed.tolist()}

began = time.process_time()
aligner = LfpAligner(given["scene"], config, wht_img=given["white"])
aligner.main()
cropper = LfpCropper(lfp_img_align=aligner.lfp_img, cfg=config)
cropper.main()
rearranger = LfpRearranger(cropper.lfp_img_align, cfg=config)
rearranger.main()
assert rearranger.vp_img_arr.shape == (19, 19, *centres.shape[:2], 3), rearranger.vp_img_arr.shape
print(time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
