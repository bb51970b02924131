"""`rig edit` and `rig reject`: correct what a workspace records about its shots."""

from collections.abc import Sequence
from dataclasses import dataclass

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import Split, split_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.names import valid_name
from lfrig.rig.workspace.records import Kind, Shot


@dataclass(frozen=True)
class Edit:
    """What is None or empty stays as it is."""

    name: str | None = None
    kind: Kind | None = None
    tag: Sequence[str] = ()
    untag: Sequence[str] = ()
    note: str | None = None
    group: str | None = None
    split: Split | None = None


def splits_of(shots: list[Shot]) -> dict[str, Split]:
    """Each shot's, by name: the one chosen for its scene, or else the one that the scene's name gives."""
    chosen = {shot.scene.casefold(): shot.split for shot in reversed(shots) if shot.split}
    return {shot.name: chosen.get(shot.scene.casefold()) or split_of(shot.scene) for shot in shots}


def reject_shots(workspace: Workspace, names: Sequence[str], rejected: bool = True) -> list[Shot]:
    with workspace.writing():
        shots = [workspace.shot(name) for name in names]
        return [workspace.save(shot.changed(rejected=rejected)) for shot in shots]


def edit_shots(workspace: Workspace, names: Sequence[str], edit: Edit) -> list[Shot]:
    """Nothing is changed unless all of it can be."""
    with workspace.writing():
        shots = [workspace.shot(name) for name in names]
        new_name = _checked_name(workspace, shots, edit.name) if edit.name is not None else None
        if edit.group is not None and not edit.group.strip():
            raise RigError("a group needs a name.")
        edited = [_edited(workspace, shot, edit) for shot in shots]
        if new_name:
            edited = [_renamed(workspace, edited[0], new_name)]
        if edit.split:
            scenes = {shot.scene.casefold() for shot in edited}
            for shot in workspace.shots():
                if shot.scene.casefold() in scenes:
                    workspace.save(shot.changed(split=edit.split))
        return [workspace.shot(shot.name) for shot in edited]


def _checked_name(workspace: Workspace, shots: list[Shot], name: str) -> str:
    if len(shots) != 1:
        raise RigError("a new name can be given to only one shot at a time.")
    name = valid_name(name)
    taken = {path.name.casefold() for path in workspace.root.glob("shots/*") if path.name != shots[0].name}
    if name.casefold() in taken:
        raise RigError(f"there is a shot called {name} already. Choose another name.")
    return name


def _edited(workspace: Workspace, shot: Shot, edit: Edit) -> Shot:
    tags = [tag for tag in dict.fromkeys([*shot.tags, *edit.tag]) if tag not in edit.untag]
    shot = shot.changed(tags=tags, note=shot.note if edit.note is None else edit.note)
    if edit.group is not None and edit.group != shot.scene:
        shot = shot.changed(group=edit.group, split=None)  # it takes its new group's
    if edit.kind:
        # A fault that came with a review was a judgement of the picture, which is now to be made afresh.
        review = workspace.shot_folder(shot.name) / "review.json"
        shot = workspace.save(
            shot.changed(kind=edit.kind, kind_confirmed=True, fault=None if review.exists() else shot.fault)
        )
        review.unlink(missing_ok=True)
    return workspace.save(shot)


def _renamed(workspace: Workspace, shot: Shot, name: str) -> Shot:
    """The folder goes first: a shot is whatever its folder is called, so a kill between the two steps does no harm."""
    workspace.shot_folder(shot.name).rename(workspace.shot_folder(name))
    return workspace.save(workspace.shot(name))
