"""Lytro's own files, which lfrig does not read."""

from pathlib import Path

from lfrig.decode.errors import RigError

CONTAINER_SUFFIXES = (".lfr", ".lfp", ".lfx")
CONTAINER_MARK = b"\x89LFP"
PACKED_BYTES = (7728 * 5368 * 10 // 8, 3280 * 3280 * 12 // 8)  # of an Illum's and an F01's sensor
REMEDY = "Decode it with LFToolbox, and give lfrig the __Decoded.mat; or export an ESLF with Lytro's Power Tools."


def require_not_lytro(path: Path) -> None:
    with path.open("rb") as file:
        is_container = file.read(len(CONTAINER_MARK)) == CONTAINER_MARK or path.suffix.lower() in CONTAINER_SUFFIXES
    if is_container:
        raise RigError(f"{path}: is a Lytro container, which lfrig does not read. {REMEDY}")
    if path.stat().st_size in PACKED_BYTES and path.suffix.lower() == ".raw":
        raise RigError(f"{path}: is a Lytro sensor's packed pixels, which lfrig does not read. {REMEDY}")
