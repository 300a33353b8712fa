import re
import time

import pytest
from typer.testing import CliRunner

from reid.errors import ReidError
from reid.messages import MAX_MESSAGE_BYTES
from reid_services.cli.main import app
from reid_services.console.desk import ROLES
from reid_services.console.pages import PAGES
from reid_services.embedded.folder import has_mail
from tests.console.world import bytes_in, identities, label, serve

LEAST_ROLES = {
    "GET /api/status": "viewer",
    "GET /api/links": "viewer",
    "GET /api/cameras": "viewer",
    "GET /api/model": "viewer",
    "GET /api/sightings/{id}": "viewer",
    "GET /api/crops/{id}": "viewer",
    "GET /api/identities/{id}": "viewer",
    "GET /api/pairs/{a}/{b}": "viewer",
    "GET /api/search": "viewer",
    "GET /api/search/like/{sighting}": "viewer",
    "POST /api/search/photo": "operator",
    "POST /api/review/next": "operator",
    "POST /api/review/skip": "operator",
    "POST /api/labels": "operator",
    "POST /api/sightings/{id}/take-out": "operator",
    "POST /api/identities/{id}/join": "operator",
    "GET /api/identities/{id}/export": "operator",
    "DELETE /api/identities/{id}": "admin",
    "PUT /api/model/pin": "admin",
    "DELETE /api/model/pin": "admin",
    "GET /api/audit": "admin",
}
OTHERS = ("GET /", "GET /api/openapi.json", "GET /static/console.css", "GET /nowhere", "POST /sign-out")
ROUTES = LEAST_ROLES | {f"GET /{page}": role for page, role in PAGES.items()} | dict.fromkeys(OTHERS, "viewer")
OWN_PAGE = {"X-Requested-With": "console"}
PROXY = "10.1.2.3"


def call(client, route, **options):
    method, path = route.split()
    return client.request(method, re.sub(r"\{\w+\}", "x", path), **options).status_code


def test_every_route_is_described_and_has_its_role_listed_here(admin):
    paths = admin.get("/api/openapi.json").json()["paths"]
    described = {
        f"{method.upper()} {path}": each for path, methods in paths.items() for method, each in methods.items()
    }
    assert described.keys() == LEAST_ROLES.keys()
    assert all(each["description"] and each["security"] for each in described.values())


def test_every_route_refuses_a_stranger(served):
    stranger, desk = served.client(), served.console.desk
    cookie = served.app.state.guard.cookie
    disguises = [
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": f"Bearer {desk.grant('link', 'ann', 'admin')}"},
        {"Authorization": f"Bearer {desk.grant('token', 'ann', 'admin', life_s=-1)}"},
        {"Cookie": f"{cookie}={desk.grant('token', 'ann', 'admin')}"},
        {"X-Forwarded-User": "ann", "X-Forwarded-Groups": "admin"},
    ]
    assert {call(stranger, route, headers=OWN_PAGE | each) for route in ROUTES for each in disguises} == {401}
    assert [call(stranger, f"GET {path}") for path in ("/healthz", "/readyz", "/sign-in")] == [200, 200, 401]


def test_every_route_refuses_a_role_that_is_too_low_and_no_other(served):
    for role in ROLES:
        client = served.client(role)
        refused = {route for route in ROUTES if call(client, route) in (401, 403)}
        assert refused == {route for route, least in ROUTES.items() if ROLES.index(role) < ROLES.index(least)}


def test_a_link_works_once_and_no_secret_is_stored(served, state):
    code = served.console.desk.grant("link", "ann", "operator")
    first, second = served.client(), served.client()
    cookie = first.get(f"/sign-in?code={code}").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert first.get("/api/status").json()["name"] == "ann"
    assert second.get(f"/sign-in?code={code}").status_code == 401
    (session,) = first.cookies.values()
    assert session.encode() not in bytes_in(state) and code.encode() not in bytes_in(state)

    second.cookies.update(first.cookies)
    first.post("/sign-out", headers=OWN_PAGE)
    assert second.get("/api/status").status_code == 401


def test_another_site_cannot_use_a_browser_s_session(served):
    browser = served.browser("admin")
    changing = [route for route in ROUTES if not route.startswith("GET")]
    assert {call(browser, route) for route in changing} == {403}
    for origin in ("cross-site", "same-site"):  # Another port of the same host is the same site.
        assert {call(browser, route, headers=OWN_PAGE | {"Sec-Fetch-Site": origin}) for route in ROUTES} == {403}
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert [call(browser, f"GET {path}", headers=followed) for path in ("/live", "/api/search")] == [200, 403]
    assert call(browser, "POST /api/review/next", headers=OWN_PAGE | {"Sec-Fetch-Site": "same-origin"}) == 200
    with served.console.reading() as db:
        assert not has_mail(db)


def test_only_the_console_s_own_names_are_answered(state):
    with serve(state, console_url="https://reid.example.org", console_host="0.0.0.0") as served:
        client = served.client("viewer")
        own = ("reid.example.org", "REID.example.org:443", "localhost:8470", "[::1]:8470")
        foreign = ("other.example.org", "localhost.example.org", "0.0.0.0", "[", "")
        assert {call(client, "GET /api/status", headers={"Host": host}) for host in own} == {200}
        assert {call(client, "GET /api/status", headers={"Host": host}) for host in foreign} == {400}
        assert call(client, "GET /healthz", headers={"Host": "10.0.0.9"}) == 200
        code = served.console.desk.grant("link", "ann", "viewer")
        assert "Secure" in client.get(f"/sign-in?code={code}").headers["set-cookie"]


def test_the_proxy_alone_is_believed(state):
    with serve(state, console_proxy="10.1.2.0/24, ::1", console_operators="guards,night") as served:

        def who(groups, address=PROXY, more=()):
            headers = [("X-Forwarded-User", "Zoë".encode()), ("X-Forwarded-Groups", groups), *more]
            answer = served.client(address=address).get("/api/status", headers=headers)
            return (answer.json()["name"], answer.json()["role"]) if answer.is_success else answer.status_code

        assert who("staff, viewer, night") == who("guards", f"::ffff:{PROXY}") == ("Zoë", "operator")
        assert who("staff") == who("administrators") == who("") == 403
        assert who("viewer", more=[("X-Forwarded-Groups", "admin")]) == 403
        assert who("admin", "10.1.3.3") == who("admin", "127.0.0.1", [("X-Forwarded-For", PROXY)]) == 401
        assert served.client(address=PROXY).get("/api/status").status_code == 401


@pytest.mark.parametrize("proxy", ["0.0.0.0/0", "proxy.example.org"])
def test_a_proxy_setting_that_names_no_one_machine_is_refused(state, proxy):
    with pytest.raises(ReidError, match="console_proxy"), serve(state, console_proxy=proxy):
        pass


def test_uploads_are_limited_whether_or_not_they_state_their_size(admin):
    big = bytes(MAX_MESSAGE_BYTES + 1)
    assert admin.post("/api/search/photo", content=big).status_code == 413
    assert admin.post("/api/search/photo", content=iter([big])).status_code == 413
    assert admin.post("/api/search/photo", content=big[1:]).status_code == 422
    assert admin.post("/api/labels", json={"a": "x" * 20_000}).status_code == 413


def test_crops_are_neither_cached_nor_lent_to_other_sites(admin):
    answer = admin.get(f"/api/crops/{identities(admin)[0][0]['pictures'][0]}")
    assert answer.content.startswith(b"\xff\xd8")
    assert answer.headers["cache-control"] == "no-store"
    assert answer.headers["cross-origin-resource-policy"] == "same-origin"


def test_the_audit_log_says_who_did_what_until_it_expires(served, admin):
    ann, (first, second, *_) = served.client("operator", "ann"), identities(admin)
    ann.post("/api/labels", json=label(first[0], second[0], False))
    ann.get("/api/search", params={"camera": "dock"})
    ann.get(f"/api/identities/{first[0]['identity']}/export")
    admin.delete(f"/api/identities/{second[0]['identity']}")
    assert [(each["name"], each["action"], each["detail"]) for each in admin.get("/api/audit").json()] == [
        ("admin", "erase", {"site": "default", "identity": second[0]["identity"]}),
        ("ann", "export", {"site": "default", "identity": first[0]["identity"]}),
        ("ann", "search", {"site": "default", "camera": "dock"}),
        ("ann", "label", {"a": first[0]["sighting"], "b": second[0]["sighting"], "same": False}),
    ]
    time.sleep(0.01)
    served.console.desk.expire(keep_audit=0.001)
    assert admin.get("/api/audit").json() == []


def test_tokens_and_links_come_from_the_command_line_and_are_revoked_there(served, state):
    def access(*arguments):
        return CliRunner().invoke(app, ["access", *arguments, "--state", str(state)], catch_exceptions=False).stdout

    served.console.desk.note_address("http://localhost")
    program, person = served.client(), served.client()
    program.headers["Authorization"] = f"Bearer {access('token', 'ann').strip()}"
    person.get(access("link", "ann", "--role", "admin").strip())
    assert [each.get("/api/status").json()["role"] for each in (program, person)] == ["viewer", "admin"]
    assert len(access("list").splitlines()) == 2
    access("revoke", "ann")
    assert [each.get("/api/status").status_code for each in (program, person)] == [401, 401]
