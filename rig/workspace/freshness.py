"""Whether the calibrations and the dataset still answer to the shots and the settings."""

import hashlib

from lfrig.decode.manifest import Manifest
from lfrig.decode.support.files import sha256
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.records import Kind
from lfrig.rig.workspace.timeline import Timeline

DECODER_VERSION = 2  # raise it whenever the same shots and calibration would give another pair


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def calibration_settings(workspace: Workspace) -> str:
    """A digest of those that calibrations depend on."""
    config = workspace.config
    reference = workspace.root / config.chart.reference if config.chart.reference else None
    patches = sha256(reference) if reference and reference.is_file() else None
    return digest(config.board.model_dump(), config.chart.model_dump(), config.rig.lf_up, patches)


def calibration_shots(timeline: Timeline) -> dict[str, Kind]:
    return {shot.version: shot.kind for shot in timeline.usable if shot.kind != "scene"}


def calibration_is_due(timeline: Timeline) -> bool:
    """A dark, or a closing white or board that fits its calibration, does not make one due."""
    in_use, shots = timeline.in_use, calibration_shots(timeline)
    if in_use is None or len(timeline.records) < len(in_use.calibrations):
        return True
    if in_use.settings != calibration_settings(timeline.workspace) or not in_use.shots.items() <= shots.items():
        return True
    for shot in timeline.usable:
        if shot.kind not in ("scene", "dark") and shot.version not in in_use.shots:
            applied = timeline.as_stored(shot)
            fits = applied.record and not applied.record.missing and applied.drift and not applied.drift.moved
            if shot.kind == "chart" or not fits:
                return True
    return False


def dataset_sources(timeline: Timeline) -> str:
    """A digest of all that a build looks at."""
    shots = [shot.model_dump_json(exclude={"format_version"}) for shot in timeline.shots if shot.kind != "dark"]
    calibrations = [record.key for record in timeline.records]
    credits = timeline.workspace.config.dataset.model_dump()
    return digest(DECODER_VERSION, shots, calibrations, timeline.failed_charts, credits)


def dataset_is_due(timeline: Timeline, manifest: Manifest | None) -> bool:
    """Whether a build would change the workspace's own dataset."""
    if manifest is None:
        return bool(timeline.of_kind("scene"))
    if manifest.sources != dataset_sources(timeline):
        return True
    folder = timeline.workspace.dataset_folder
    return not all(entry.out_of_date or entry.is_in(folder) for entry in manifest.pairs)
