"""The pages' frames, and signing in and out. Scripts fill each frame from the API."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates

from reid_services.console.api.needs import Core, Viewer
from reid_services.console.desk import LIFE_S, Role
from reid_services.console.guard import SIGN_IN

HERE = Path(__file__).parent
PAGES: dict[str, Role] = {
    "review": "operator",
    "live": "viewer",
    "search": "viewer",
    "identity": "viewer",
    "model": "viewer",
    "audit": "admin",
}

router = APIRouter(include_in_schema=False)
templates = Jinja2Templates(HERE / "templates")


@router.get("/")
def home(user: Viewer) -> Response:
    return RedirectResponse("/review" if user.may("operator") else "/live", 303)


@router.get(SIGN_IN)
def sign_in(request: Request, console: Core, code: str = "") -> Response:
    user = console.desk.recognise("link", code)
    if user is None:
        raise HTTPException(401, "This link has been used, or has expired.", {"WWW-Authenticate": "Bearer"})
    console.desk.audit(user.name, "sign in", role=user.role)
    response = RedirectResponse("/", 303)
    response.set_cookie(
        request.app.state.guard.cookie,
        console.desk.grant("session", user.name, user.role),
        int(LIFE_S["session"]),
        secure=(console.settings.console_url or "").startswith("https:"),
        httponly=True,
    )
    return response


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, user: Viewer, console: Core) -> None:
    console.desk.sign_out(user)
    response.delete_cookie(request.app.state.guard.cookie)


@router.get("/{page}")
def show(request: Request, user: Viewer, page: str) -> Response:
    if page not in PAGES:
        raise HTTPException(404, "There is no such page.")
    if not user.may(PAGES[page]):
        raise HTTPException(403, f"This page needs the role {PAGES[page]}, and yours is {user.role}.")
    tabs = [name for name, role in PAGES.items() if user.may(role) and name != "identity"]
    context = {
        "page": page,
        "tabs": tabs,
        "user": user,
        "has_session": request.app.state.guard.cookie in request.cookies,
    }
    return templates.TemplateResponse(request, f"{page}.html", context)
