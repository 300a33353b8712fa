"""The web application: every request passes the guard, and every answer gets the same strict headers."""

import base64
import hashlib
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from reid.errors import ReidError, UnusableError
from reid.messages import MAX_MESSAGE_BYTES
from reid_services.console import pages
from reid_services.console.api import feedback, people, search, site
from reid_services.console.core import Console, UnavailableError
from reid_services.console.guard import Guard
from reid_services.console.sightings import MissingError

log = logging.getLogger(__name__)

MAX_JSON_BYTES = 2**14
# A stranger gets no files, so the page that turns them away carries its own style.
REFUSAL_STYLE = (pages.HERE / "static/refusal.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(REFUSAL_STYLE.encode()).digest()).decode()
HEADERS = {
    "Content-Security-Policy": f"default-src 'self'; style-src 'self' 'sha256-{_STYLE_HASH}'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # An erased person must not live on in a browser's cache.
}
STATUSES = {MissingError: 404, UnusableError: 422, ReidError: 409, UnavailableError: 503}


def make_app(console: Console) -> FastAPI:
    app = FastAPI(
        title="reid-worker console",
        version=version("reid-worker"),
        description='Errors are `{"detail": TEXT}`. A stranger gets 401, and too low a role 403.',
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two would load scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_JSON_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    guard = Guard(console)
    app.state.console, app.state.guard = console, guard
    for router in (feedback.router, people.router, site.router):
        app.include_router(router, prefix="/api")
    app.include_router(search.router, prefix="/api", max_body_size=MAX_MESSAGE_BYTES)
    app.mount("/static", StaticFiles(directory=pages.HERE / "static"))
    app.include_router(pages.router)
    for kind in (*STATUSES, HTTPException, RequestValidationError, sqlite3.OperationalError):
        app.add_exception_handler(kind, _refuse)

    @app.middleware("http")
    async def screen(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        path, problem = request.scope["path"], console.outlet.problem
        if path == "/healthz" or (path == "/readyz" and not problem):
            return PlainTextResponse("ok\n")
        if path == "/readyz":
            return PlainTextResponse("not ready\n", 503)
        try:
            request.state.user = await run_in_threadpool(guard.admit, request)
        except HTTPException as error:
            response = _refuse(request, error)
        else:
            response = await answer(request)
        response.headers.update(HEADERS)
        return response

    return app


def _refuse(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):  # FastAPI's own answer would quote the request.
        status, detail = 422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
    elif isinstance(error, sqlite3.OperationalError):
        log.error("the console cannot use its folder: %s", error)
        status, detail = 503, f"The console cannot use its folder: {error}."
    else:
        status, detail = next(code for kind, code in STATUSES.items() if isinstance(error, kind)), str(error)
    if request.scope["path"].startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": detail}, status, headers)
    context = {"status": status, "detail": detail, "style": REFUSAL_STYLE}
    return pages.templates.TemplateResponse(request, "refusal.html", context, status, headers)
