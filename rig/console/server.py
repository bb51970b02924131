"""The console's server, and who may use it."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from platformdirs import user_config_path

from lfrig.decode.errors import RigError, explained
from lfrig.decode.support.files import atomic
from lfrig.rig.capture import Session
from lfrig.rig.console.desk import Desk
from lfrig.rig.console.routes import actions, pages
from lfrig.rig.console.wording import in_page_terms
from lfrig.rig.workspace import Workspace

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
COOKIE = "lfrig_token"
COOKIE_LIFE_S = 365 * 24 * 3600


def serve(workspace: Workspace, host: str, port: int, announce: Callable[[str], None], new_token: bool = False) -> None:
    """Until Ctrl-C. The console holds the workspace all that time."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RigError(f"cannot listen on {host}, port {port} ({error.strerror}). Choose another --port.") from error
    address, port = listener.getsockname()[:2]
    token = None if address in LOOPBACK_NAMES else kept_token(new_token)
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


def kept_token(renew: bool = False) -> str:
    """It outlives the console, so that a tablet carries on after a restart. No workspace holds it: those get shared."""
    path = user_config_path("lfrig") / "console-token"
    if renew or not path.is_file() or not path.read_text().strip():
        with atomic(path) as partial:
            partial.touch(0o600)
            partial.write_text(secrets.token_urlsafe(16))
    return path.read_text().strip()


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

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        if reason := refusal(request, token):
            return JSONResponse({"detail": reason}, 403)
        response = await proceed(request)
        response.headers.update(
            {"X-Frame-Options": "SAMEORIGIN", "Referrer-Policy": "same-origin", "Cache-Control": "no-cache"}
        )
        if token and "token" in request.query_params:
            response.set_cookie(COOKIE, token, COOKIE_LIFE_S, httponly=True, samesite="strict")
        return response

    @app.exception_handler(RigError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: RigError | OSError) -> Response:
        return JSONResponse({"detail": in_page_terms(explained(error))}, 400)

    app.include_router(pages(desk))
    app.include_router(actions(desk))
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app
