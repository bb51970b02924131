import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from lfrig.decode.lightfield import CLIPPED
from lfrig.decode.lightfield_file import read_h5, read_h5_hr
from lfrig.sr.data.samples import one_size_down
from lfrig.sr.data.stored import pair_sample
from lfrig.sr.patches import Patches


def test_half_size_patches_are_the_trainers_without_restoring(finished_workspace):
    patches = Patches(finished_workspace / "dataset", None, half_size=True)
    path, window = patches.windows[1]
    trained = one_size_down(pair_sample(path, 3, 2, window).batched()).first()
    torch.testing.assert_close(patches[1], {"lr": trained.lr, "hr": trained.hr, "truth": trained.truth})


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_read_what_a_fresh_read_gives_though_the_files_are_open(finished_workspace, start):
    patches = Patches(finished_workspace / "dataset", None)
    assert patches[0]
    loader = DataLoader(patches, None, num_workers=1, multiprocessing_context=start)
    for patch, (path, window) in zip(loader, patches.windows, strict=True):
        np.testing.assert_array_equal(patch["lf"], read_h5(path, 3, window=window).views)
        np.testing.assert_array_equal(patch["hr"], read_h5_hr(path, 2, window))


def test_masks_turn_with_the_pixels(workspace):
    with h5py.File(workspace.dataset_folder / "pairs/scene-001.h5", "r+") as pair:
        for name, flags, spot in [
            ("lf", "lf_flags", np.s_[:, :, 4:6, 10:12]),
            ("hr_x2", "hr_x2_flags", np.s_[8:12, 20:24]),
        ]:
            pair[flags][...] = 0
            pair[flags][spot] = CLIPPED
            pair[name][spot] = 60000
    torch.manual_seed(0)
    for half_size in (False, True):
        patches = Patches(workspace.dataset_folder, None, half_size=half_size, flips=True, masks=True)
        places = set()
        for patch in (patches[0] for _ in range(8)):
            for name in {"lr", "hr", "truth"} & patch.keys():
                assert torch.equal(patch[f"{name}_mask"], patch[name] < 1.6)
            places.add(int(patch["hr_mask"].flatten().byte().argmin()))
        assert len(places) > 2
