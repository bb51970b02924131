"""Where a shot cannot show the lattice or the arms, take them from the shots before and after it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

from lfrig.calibration.registration.drift import Drift
from lfrig.decode.optics.move import Move


@dataclass(frozen=True)
class Part:
    name: str
    """Its field of Drift."""
    fields: tuple[str, ...]
    """Those that are measured along with it."""
    widest_uncertainty_px: float
    widest_gap_px: float
    """If the shots before and after differ by more, something was knocked, and it is not known when."""

    def move_in(self, drift: Drift) -> Move | None:
        move: Move | None = getattr(drift, self.name)
        return move

    def is_shown_by(self, drift: Drift) -> bool:
        move = self.move_in(drift)
        return move is not None and move.uncertainty_px <= self.widest_uncertainty_px


LATTICE = Part("lattice", ("aperture", "relay_blur_px2", "lost"), 0.2, 0.6)
ARMS = Part("arms", ("hr_focus", "hr_blur", "overlap"), 0.08, 0.4)


@dataclass(frozen=True)
class Neighbour:
    name: str
    number: int
    drift: Drift
    """What it shows itself."""


def unknown_parts(drift: Drift, aligned: bool) -> list[Part]:
    """The arms can be known only under a calibration that is `aligned`."""
    return [part for part in ([LATTICE, ARMS] if aligned else [LATTICE]) if not part.is_shown_by(drift)]


def filled_in(
    drift: Drift, number: int, before: Iterable[Neighbour], after: Iterable[Neighbour], aligned: bool
) -> Drift:
    """`before` and `after` come nearest first. A part that none of them settles is marked as unknown."""
    parts = unknown_parts(drift, aligned)
    for part, *sides in zip(parts, tee(before, len(parts)), tee(after, len(parts)), strict=True):
        nearest = (next((w for w in side if w.drift.lost or part.is_shown_by(w.drift)), None) for side in sides)
        drift = _borrowed(drift, number, part, [neighbour for neighbour in nearest if neighbour])
    return drift


def _borrowed(drift: Drift, number: int, part: Part, neighbours: list[Neighbour]) -> Drift:
    own = part.move_in(drift)
    move = _between(number, part, neighbours)
    if move is None:
        return drift if own else replace(drift, unknown=[*drift.unknown, part.name])
    if own and (own.distance_px(move) > own.uncertainty_px or own.uncertainty_px < move.uncertainty_px):
        return drift  # rough as it is, it knows better
    # What one of them shows to be beyond correction may have happened before this shot too.
    source = max(neighbours, key=lambda neighbour: bool(neighbour.drift.moved))
    values: dict[str, Any] = {name: getattr(source.drift, name) for name in part.fields} | {part.name: move}
    return replace(drift, **values, borrowed=drift.borrowed | {part.name: [neighbour.name for neighbour in neighbours]})


def _between(number: int, part: Part, neighbours: list[Neighbour]) -> Move | None:
    moves = [move for neighbour in neighbours if (move := part.move_in(neighbour.drift))]
    if not moves or len(moves) < len(neighbours):
        return None
    first, last = moves[0], moves[-1]
    gap_px = first.distance_px(last)
    if gap_px > part.widest_gap_px:
        return None
    share = (number - neighbours[0].number) / max(neighbours[-1].number - neighbours[0].number, 1)
    shift = first.shift + share * (last.shift - first.shift)
    spin = first.spin + share * (last.spin - first.spin)
    return Move.of(first.size, shift, spin, max(first.uncertainty_px, last.uncertainty_px) + gap_px / 2)
