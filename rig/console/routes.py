"""What the page may fetch, and what it may ask to be done."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from lfrig.decode.manifest import Split
from lfrig.rig.capture.metering import SHUTTERS
from lfrig.rig.console.contents import contents_of
from lfrig.rig.console.desk import Desk
from lfrig.rig.pages.html import render
from lfrig.rig.preview import page_of
from lfrig.rig.status import stored_drifts
from lfrig.rig.workspace.config import Knobs
from lfrig.rig.workspace.edit import Edit
from lfrig.rig.workspace.records import Kind
from lfrig.rig.workspace.timeline import Timeline

Text = Annotated[str, Body(embed=True)]


class Exposure(BaseModel):
    shutter: str | None = Field(None, pattern=f"^({'|'.join(SHUTTERS).replace('.', '[.]')})$")
    iso: int | None = Field(None, gt=0)


class Capture(BaseModel):
    live_view: bool | None = None
    target: Literal["card", "ram"] | None = None


class Chart(BaseModel):
    method: Literal["matrix", "root-polynomial"]


class Simulator(BaseModel):
    knobs: Knobs


class Changes(BaseModel):
    """The settings that the page may write to rig.toml."""

    lf: Exposure | None = None
    hr: Exposure | None = None
    capture: Capture | None = None
    chart: Chart | None = None
    simulator: Simulator | None = None


class Labels(BaseModel):
    """Those that are given replace the shot's."""

    name: str | None = None
    kind: Kind | None = None
    tags: list[str] | None = None
    note: str | None = None
    split: Split | None = None


def pages(desk: Desk) -> APIRouter:
    router, workspace = APIRouter(), desk.workspace

    def stored(path: Path) -> FileResponse:
        if not path.is_file() or not path.resolve().is_relative_to(workspace.root.resolve()):
            raise HTTPException(404, "there is no such file in the workspace")
        return FileResponse(path)

    @router.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse(render("console.html"))

    @router.get("/live")
    def live(watching: bool = False) -> dict[str, Any]:
        if watching:
            desk.bench.watched()
        return desk.live()

    @router.get("/stored")
    def contents() -> JSONResponse:
        return JSONResponse(contents_of(workspace, desk.faults, desk.cameras.busy))

    @router.get("/thumbnail")
    def thumbnail(name: str) -> FileResponse:
        return stored(workspace.shot_folder(workspace.shot(name).name) / "thumbnail.jpg")

    @router.get("/preview")
    def preview_page(name: str) -> FileResponse:
        return stored(page_of(workspace, workspace.shot(name).name))

    @router.get("/report")
    def report(id: str) -> FileResponse:
        return stored(workspace.calibration_folder(workspace.calibration(id).id) / "report.html")

    @router.get("/contact-sheet")
    def contact_sheet() -> FileResponse:
        return stored(workspace.dataset_folder / "contact-sheet.html")

    @router.get("/board.pdf")
    def board() -> Response:
        from lfrig.rig.calibrate.printable_board import write_board  # matplotlib is slow to load

        with tempfile.TemporaryDirectory() as folder:
            write_board(path := Path(folder, "board.pdf"), workspace.config.board)
            return Response(path.read_bytes(), media_type="application/pdf")

    @router.get("/drift")
    def drift() -> Response:
        from lfrig.rig.calibrate.drift_plot import drift_plot

        return Response(drift_plot(stored_drifts(Timeline(workspace))), media_type="image/png")

    @router.get("/blink")
    def blink(arm: int) -> Response:
        return Response(b"".join(desk.bench.blink[arm : arm + 1]), media_type="image/jpeg")

    return router


def actions(desk: Desk) -> APIRouter:
    router, workspace = APIRouter(), desk.workspace

    @router.post("/shoot")
    def shoot(kind: Annotated[Kind, Body()], name: Annotated[str, Body()], tags: Annotated[list[str], Body()]) -> None:
        desk.shoot(kind, name or None, tags)

    @router.post("/retake")
    def retake(name: Text) -> None:
        desk.retake(workspace.shot(name))

    @router.post("/reject")
    def reject(name: Text, rejected: Annotated[bool, Body()]) -> None:
        desk.reject(name, rejected)

    @router.post("/edit")
    def edit(name: Text, labels: Labels) -> None:
        untag = [] if labels.tags is None else [tag for tag in workspace.shot(name).tags if tag not in labels.tags]
        desk.edit(name, Edit(labels.name, labels.kind, labels.tags or (), untag, labels.note, split=labels.split))

    @router.post("/bind")
    def bind(name: Text) -> None:
        desk.bind(workspace.shot(name).name)

    @router.post("/preview")
    def preview(name: Text) -> None:
        desk.preview(workspace.shot(name).name)

    @router.post("/align")
    def align(on: Annotated[bool, Body(embed=True)]) -> None:
        desk.bench.align(on)

    @router.post("/settings")
    def settings(changes: Changes) -> None:
        desk.configure(changes.model_dump(exclude_none=True))

    @router.post("/meter")
    def meter(kind: Annotated[Kind, Body(embed=True)]) -> None:
        desk.meter(kind)

    @router.post("/dismiss")
    def dismiss() -> None:
        desk.notices.message = None

    for path, action in {
        "undo": desk.undo,
        "calibrate": desk.calibrate,
        "build": desk.build,
        "arms": desk.find_arms,
    }.items():
        router.post(f"/{path}")(action)
    return router
