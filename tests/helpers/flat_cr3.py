"""A CR3 that LibRaw unpacks: a real file's header, over a stream in which every pixel repeats the last."""

import struct

PLANE_BYTES, HEADER_BYTES = 1 << 16, 0x70
TILE, PLANE, SUBBAND = 0xFF01, 0xFF02, 0xFF03


def flat_cr3(header, width, height):
    """`header` is a CR3 whose pixels have been cut away."""
    file = bytearray(header)
    marks = struct.pack(">HHII", TILE, 8, 4 * PLANE_BYTES, 0)
    for plane in range(4):
        marks += struct.pack(">HHIB3x", PLANE, 8, PLANE_BYTES, plane << 4 | 8)
        marks += struct.pack(">HHII", SUBBAND, 8, PLANE_BYTES, 1 << 21)
    stream = marks.ljust(HEADER_BYTES, b"\0") + b"\xff" * (4 * PLANE_BYTES)

    # The full-size raw is the last track that has a CMP1 box. Each box's contents follow its name.
    codec = file.rindex(b"CMP1") + 4
    struct.pack_into(">4I", file, codec + 8, width, height, width, height)
    struct.pack_into(">I", file, codec + 28, HEADER_BYTES)
    struct.pack_into(">HH", file, file.rindex(b"CRAW", 0, codec) + 28, width, height)
    struct.pack_into(">I", file, sample_size_at(file, codec), len(stream))
    struct.pack_into(">Q", file, file.index(b"co64", codec) + 12, len(file))
    struct.pack_into(">I", file, sample_size_at(file, 0), 1000)  # the preview's, which is gone too
    contents = file.index(b"mdat") - 4
    struct.pack_into(">I", file, contents, len(file) + len(stream) - contents)
    return bytes(file + stream)


def sample_size_at(file, start):
    """A track gives one size for all its samples, or else 0 and a list."""
    at = file.index(b"stsz", start) + 8
    return at if any(file[at : at + 4]) else at + 8
