"""Messages name commands. On the page they name its own controls, since the console holds the workspace."""

import re

REWORDINGS = [
    (r"Run `rig calibrate`", "Press Calibrate"),
    (r"run `rig calibrate`", "press Calibrate"),
    (r"`rig status` says what is needed", "The Calibrate page says what is needed"),
    (r" `rig status --json` lists them\.", ""),
    (r" Take one: `rig capture --as white`, or `rig import --as white`\.", " Take one."),
    (r"see `rig meter`", "press Meter"),
    (r"see `rig align`", "see the Align page"),
    (r"`rig edit NAME --as \w+`, or `--as \w+`", "open it in Review, choose its kind, and save"),
    (r"say so with `rig bind`", "open it in Review, and press “Use the latest calibration”"),
    (r"Run `rig cameras( --propose)?`( to assign them)?", "Press “Find the arms” in Settings"),
    (r"assign the arms with `rig cameras`", "press “Find the arms” in Settings"),
    (r"try live_view in rig\.toml", "turn on live view in Settings"),
    (r'Try method = "root-polynomial"', "Choose the root-polynomial colour fit in Settings"),
    (r'set target = "ram" in rig\.toml', "turn off “Keep a copy on the card” in Settings"),
    (r"(ISO|iso|shutter) in rig\.toml", r"\1 in the exposure controls"),
    (r"`([^`]*)`", r"“\1”"),
]


def in_page_terms(message: str) -> str:
    for pattern, words in REWORDINGS:
        message = re.sub(pattern, words, message)
    return message


def sentence(message: str) -> str:
    """In the page's terms, with a capital and a full stop."""
    text = in_page_terms(message).strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")
