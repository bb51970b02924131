"""The console's HTTP side."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from lfrig.decode.errors import RigError
from lfrig.rig.capture import Session
from lfrig.rig.console.desk import Desk
from lfrig.rig.pages.html import render
from lfrig.rig.preview import page_of
from lfrig.rig.status import stored_drifts
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import Knobs
from lfrig.rig.workspace.records import Kind
from lfrig.rig.workspace.timeline import Timeline

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
COOKIE = "lfrig_token"
Text = Annotated[str, Body(embed=True)]


def serve(workspace: Workspace, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. The console holds the workspace all that time."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RigError(f"cannot listen on {host}, port {port} ({error.strerror}). Choose another --port.") from error
    address, port = listener.getsockname()[:2]
    token = None if address in LOOPBACK_NAMES else secrets.token_urlsafe(16)
    shown = (
        socket.gethostname() if ip_address(address).is_unspecified else f"[{address}]" if ":" in address else address
    )
    with listener, Session(workspace) as session:
        desk = Desk(workspace, session)
        announce(f"http://{shown}:{port}/" + (f"?token={token}" if token else ""))
        try:
            uvicorn.Server(uvicorn.Config(make_app(desk, token), log_level="warning")).run([listener])
        except KeyboardInterrupt:
            pass
        finally:
            desk.close()


def refusal(request: Request, token: str | None) -> str | None:
    """Other sites' pages can reach loopback too: by a form, or by pointing their own name at it."""
    if token is None and request.url.hostname not in LOOPBACK_NAMES:
        return "this console answers only to localhost"
    if request.headers.get("origin", own := f"http://{request.url.netloc}") != own:
        return "requests from other sites are refused"
    given = request.query_params.get("token") or request.cookies.get(COOKIE, "")
    if token is not None and not secrets.compare_digest(given.encode(), token.encode()):
        return "open the address that `rig console` printed, with its token"
    return None


def make_app(desk: Desk, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    workspace = desk.workspace

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        if reason := refusal(request, token):
            return JSONResponse({"detail": reason}, 403)
        response = await proceed(request)
        response.headers.update(
            {"X-Frame-Options": "SAMEORIGIN", "Referrer-Policy": "same-origin", "Cache-Control": "no-cache"}
        )
        if token and "token" in request.query_params:
            response.set_cookie(COOKIE, token, httponly=True, samesite="strict")
        return response

    @app.exception_handler(RigError)
    def explain(request: Request, error: RigError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    def stored(path: Path) -> FileResponse:
        if not path.is_file() or not path.resolve().is_relative_to(workspace.root.resolve()):
            raise HTTPException(404, "there is no such file in the workspace")
        return FileResponse(path)

    @app.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse(render("console.html"))

    @app.get("/live")
    def live() -> dict[str, Any]:
        return desk.live()

    @app.get("/stored")
    def contents() -> JSONResponse:
        return JSONResponse(desk.stored())

    @app.get("/thumbnail")
    def thumbnail(name: str) -> FileResponse:
        return stored(workspace.shot_folder(workspace.shot(name).name) / "thumbnail.jpg")

    @app.get("/preview")
    def preview_page(name: str) -> FileResponse:
        return stored(page_of(workspace, workspace.shot(name).name))

    @app.get("/report")
    def report(id: str) -> FileResponse:
        return stored(workspace.calibration_folder(workspace.calibration(id).id) / "report.html")

    @app.get("/drift")
    def drift() -> Response:
        from lfrig.rig.calibrate.drift_plot import drift_plot  # matplotlib is slow to load

        return Response(drift_plot(stored_drifts(Timeline(workspace))), media_type="image/png")

    @app.get("/blink")
    def blink(arm: int) -> Response:
        return Response(b"".join(desk.blink[arm : arm + 1]), media_type="image/jpeg")

    @app.post("/shoot")
    def shoot(kind: Annotated[Kind, Body()], name: Annotated[str, Body()], tags: Annotated[list[str], Body()]) -> None:
        desk.shoot(kind, name or None, tags)

    @app.post("/retake")
    def retake(name: Text) -> None:
        desk.retake(workspace.shot(name))

    @app.post("/reject")
    def reject(name: Text, rejected: Annotated[bool, Body()]) -> None:
        desk.reject(name, rejected)

    @app.post("/preview")
    def preview(name: Text) -> None:
        desk.preview(workspace.shot(name).name)

    @app.post("/align")
    def align(on: Annotated[bool, Body(embed=True)]) -> None:
        desk.align(on)

    @app.post("/knobs")
    def knobs(knobs: Knobs) -> None:
        desk.turn(knobs.model_dump())

    app.post("/calibrate")(desk.calibrate)
    app.post("/build")(desk.build)
    return app
