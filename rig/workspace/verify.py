"""`rig verify` on a workspace: its raws, and its dataset."""

from dataclasses import dataclass

from lfrig.decode.support.progress import Progress, quiet
from lfrig.decode.verify import unlisted_files, verify_dataset, verify_files
from lfrig.rig.workspace import Workspace


@dataclass(frozen=True)
class Verified:
    pairs: int
    problems: dict[str, str]
    """A raw's path starts at the workspace, and any other file's at the dataset."""
    without_raws: list[str]
    """The shots whose raws have both been taken away, as for an archive."""
    unlisted: list[str]
    """The dataset's files that its manifest does not know."""


def verify_workspace(workspace: Workspace, progress: Progress = quiet) -> Verified:
    expected: dict[str, set[str | None]] = {}
    without_raws = []
    for shot in workspace.shots():
        if shot.files and not any(workspace.raw_path(shot, arm).exists() for arm in shot.files):
            without_raws.append(shot.name)
        else:
            expected |= {f"shots/{shot.name}/{file.name}": {file.sha256} for file in shot.files.values()}
    problems = verify_files(workspace.root, expected, "Verifying raws", progress)
    pairs = 0
    if workspace.dataset_folder.exists():
        pairs, in_dataset = verify_dataset(workspace.dataset_folder, progress)
        problems |= in_dataset
    return Verified(pairs, problems, without_raws, unlisted_files(workspace.dataset_folder))
