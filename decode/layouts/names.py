"""Tell a folder's views, and their places, from their names."""

import re
from collections import defaultdict
from math import gcd
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.layouts.hci import hci_view_files
from lfrig.decode.sensor.images import IMAGE_SUFFIXES

GRID_NAME = re.compile(r"(?:view|lf|out)_(\d+)_(\d+)(?:_.*)?", re.IGNORECASE)  # ours, Inria's and Stanford's
FEWEST_VIEWS = 4

Places = dict[tuple[int, int], Path]


def is_view_file(path: Path) -> bool:
    """By a name that only a view would have."""
    return path.suffix.lower() in IMAGE_SUFFIXES and bool(GRID_NAME.fullmatch(path.stem) or hci_view_files([path]))


def numbered_pictures(folder: Path) -> list[Path]:
    """Those named as views are; or else the largest family whose names differ only in their numbers."""
    pictures = [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in IMAGE_SUFFIXES]
    if named := list(filter(is_view_file, pictures)):
        return named
    families = defaultdict(list)
    for path in pictures:
        if re.search(r"\d", path.stem):
            families[re.sub(r"[-+\d.]+", "#", path.stem.casefold()), path.suffix.lower()].append(path)
    largest = max(families.values(), key=len, default=[])
    return largest if len(largest) >= FEWEST_VIEWS else []


def places_of(pictures: list[Path], arrangement: Arrangement) -> Places:
    """By (row, column), as numbered there."""
    if not arrangement.grid and (numbered := hci_view_files(pictures)):
        return numbered
    if all(matches := [GRID_NAME.fullmatch(path.stem) for path in pictures]):
        return _by_place([(int(match[1]), int(match[2])) for match in matches if match], pictures)

    fields = zip(*(re.findall(r"\d+", path.stem) for path in pictures), strict=False)
    varying = [field for field in fields if len(set(map(int, field))) > 1]
    if not varying:
        raise RigError(f"{pictures[0].name} and {pictures[1].name} are the same view. Remove one.")
    if len(varying) == 1 or len(set(varying[0])) == len(pictures):
        return _by_running_number(varying[0], pictures, arrangement)
    return _by_place(list(zip(_ranks(varying[0]), _ranks(varying[1]), strict=True)), pictures)


def _by_running_number(digits: tuple[str, ...], pictures: list[Path], arrangement: Arrangement) -> Places:
    numbers = _ranks(digits)
    if max(numbers) - min(numbers) + 1 == len(numbers):
        across = arrangement.grid_for(len(numbers))[1]
        return _by_place([divmod(number - min(numbers), across) for number in numbers], pictures)

    # A row and a column may have been written with nothing between them, as in 0304.
    half = len(digits[0]) // 2
    if half and all(len(each) == 2 * half for each in digits):
        rows, columns = _ranks(tuple(each[:half] for each in digits)), _ranks(tuple(each[half:] for each in digits))
        if len(set(rows)) * len(set(columns)) == len(pictures):
            return _by_place(list(zip(rows, columns, strict=True)), pictures)
    missing = min(set(range(min(numbers), min(numbers) + len(numbers) + 1)) - set(numbers))
    raise RigError(f"lacks the view numbered {missing}. Add it.")


def _ranks(digits: tuple[str, ...]) -> list[int]:
    """The numbers, counted in their common step: someone may have kept every second view."""
    numbers = list(map(int, digits))
    step = gcd(*(number - min(numbers) for number in numbers)) or 1
    return [number // step for number in numbers]


def _by_place(places: list[tuple[int, int]], pictures: list[Path]) -> Places:
    found: Places = {}
    for place, path in zip(places, pictures, strict=True):
        if (first := found.setdefault(place, path)) != path:
            raise RigError(f"{first.name} and {path.name} are the same view. Remove one.")
    return found
