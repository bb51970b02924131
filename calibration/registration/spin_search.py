"""Find the lattice's rough turn and scale: the ones under which its harmonics are in phase all over the frame."""

import numpy as np

from lfrig.decode.optics.geometry import as_complex
from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array

WIDEST_TURN_DEG, WIDEST_SCALE = 1.0, 0.005
MOST_TILES, MOST_HARMONICS = 300, 10
STEP_WAVELENGTHS = 0.2  # how far one step of the search moves the frame's corner, against the finest harmonic
LEAST_COHERENCE = 0.4  # of the two harmonics that agree best


def search_spin(tiles: Tiles, harmonics: Array, trust: Array, size: tuple[int, int]) -> Move | None:
    """`harmonics` is (T, H) and `trust` (T,). None if no turn and scale brings them into phase."""
    coarsest = np.argsort(np.linalg.norm(tiles.mean_waves, axis=1))[:MOST_HARMONICS]
    waves = as_complex(tiles.mean_waves[coarsest])
    some = slice(None, None, len(harmonics) // MOST_TILES + 1)
    phasors = np.exp(1j * np.angle(harmonics[some][:, coarsest].T)) * trust[some] / trust[some].sum()

    step = STEP_WAVELENGTHS / np.abs(waves).max() / (np.hypot(*size) / 2)
    scales, turns = (step * np.arange(-n, n + 1) for n in np.ceil([WIDEST_SCALE, np.radians(WIDEST_TURN_DEG)] / step))
    places = as_complex(tiles.centres_px[some] - (np.array(size) - 1) / 2)
    cycles = waves.conj()[:, None] * places
    per_scale = np.exp(2j * np.pi * scales[:, None] * cycles.real[:, None])
    per_turn = np.exp(-2j * np.pi * cycles.imag[..., None] * turns)
    coherence = np.abs((per_scale * phasors[:, None]) @ per_turn)

    row, column = np.unravel_index((coherence**2).sum(0).argmax(), coherence.shape[1:])
    if np.sort(coherence[:, row, column])[-2] < LEAST_COHERENCE:
        return None
    return Move.of(size, 0, complex(scales[row], turns[column]))
