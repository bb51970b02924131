import subprocess
import sys

import numpy as np
from scipy.ndimage import binary_fill_holes

from lfrig.sr.scenes.clutter import FOCUS_MM, grille
from lfrig.sr.scenes.render import FAR, Lens, Renderer
from lfrig.sr.scenes.shapes import Scene

DRAWING = """
import numpy as np
from lfrig.decode.support.threads import mapped
from lfrig.sr.scenes.prints import cover

def drawn(seed):
    return cover(np.random.default_rng(seed), 20 + seed % 30, 30, (90, 20, 20)).sum()

assert list(mapped(drawn, range(300), threads=8)) == list(map(drawn, range(300)))
"""


def test_several_threads_may_draw_text_at_once():
    """In a process of its own, since the fault is a crash."""
    subprocess.run([sys.executable, "-c", DRAWING], check=True)


def test_a_grille_is_one_near_surface_with_holes_in_it():
    texture = np.ones((64, 64, 3), np.float32)
    lens = Lens(96, 96, 1.0, FOCUS_MM, 1.0)
    for seed in range(5):
        bars = grille(np.random.default_rng(seed), texture, 48, FOCUS_MM)
        _, depth_mm = Renderer(Scene(tuple(bars)), lens, 4).render(np.zeros((1, 2)))
        covered = depth_mm < FAR
        assert np.ptp(depth_mm[covered]) < 1
        assert (binary_fill_holes(covered) & ~covered).any()
