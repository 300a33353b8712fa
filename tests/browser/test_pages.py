import base64
import io
from urllib.parse import urljoin

import pytest
from PIL import Image
from playwright.sync_api import expect

from reid_services.console.desk import Desk
from reid_services.embedded.folder import connect
from tests.console.processes import started
from tests.console.world import FORMULA, MARKUP, played_state, stream


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    state = played_state(tmp_path_factory)
    with started(state.parent, "console", "--state", state) as link:
        yield state, link


@pytest.fixture
def sign_in(page, console):
    state, link = console
    return lambda role: page.goto(urljoin(link, f"?code={Desk(state).grant('link', MARKUP, role)}"))


def go(page, path):
    page.goto(urljoin(page.url, path))


def people(page):
    groups = {}
    for link in page.request.get(urljoin(page.url, "/api/links?limit=500")).json()["links"]:
        groups.setdefault(link["identity"], []).append(link)
    groups = (sorted(group, key=lambda link: link["start"]) for group in groups.values())
    return sorted(groups, key=len, reverse=True)


def test_names_stay_text_on_every_page_and_every_page_fits_a_phone(page, sign_in):
    sign_in("admin")
    page.set_viewport_size({"width": 380, "height": 800})
    sighting = next(link["sighting"] for group in people(page) for link in group if link["camera"] == MARKUP)
    for path in ("/live", "/search", f"/search?like={sighting}", f"/identity?sighting={sighting}", "/model", "/audit"):
        go(page, path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator('img[src="x"]')).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 380, path


def test_a_viewer_is_offered_nothing_that_they_may_not_do(page, sign_in):
    sign_in("viewer")
    expect(page.locator("nav a")).to_have_text(["Live", "Search", "Model"])
    page.locator(".link").first.click()
    expect(page.locator(".timeline li").first).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    page.click("#sign-out")
    expect(page.locator("h1")).to_have_text("You are not signed in.")


def test_a_sighting_is_taken_out_put_back_and_exported(page, sign_in):
    sign_in("operator")
    person = people(page)[0]
    go(page, f"/identity?sighting={person[-1]['sighting']}")
    last = page.locator(f'[data-sighting="{person[-1]["sighting"]}"]')
    last.get_by_text("Take out").click()
    page.wait_for_function("() => document.querySelector('#toasts button')")
    page.evaluate("window.undo = document.querySelector('#toasts button')")  # The toast leaves by itself.
    expect(last).to_have_count(0)
    page.evaluate("undo.click()")
    expect(page.locator(".timeline li")).to_have_count(len(person))
    with page.expect_download() as download:
        page.click("text=Export CSV")
    assert len(download.value.path().read_text().splitlines()) == 1 + len(person)


def test_two_identities_are_joined(page, sign_in):
    sign_in("operator")
    groups = people(page)[1:]
    ours, theirs = next((one, other) for one in groups for other in groups if one[-1]["stop"] < other[0]["start"])
    go(page, f"/identity?id={ours[0]['identity']}")
    page.click("text=Join…")
    expect(page.locator(".candidate").first).to_be_visible()
    page.fill("dialog input", theirs[0]["identity"])
    page.keyboard.press("Enter")
    page.click("dialog .primary")
    expect(page.locator(".timeline li")).to_have_count(len(ours + theirs))


def test_a_search_is_by_the_browser_s_time_zone(page, sign_in):
    sign_in("viewer")
    go(page, "/search")
    page.fill("[name=camera]", FORMULA)
    for name in ("since", "until"):
        page.fill(f"[name={name}]", "2027-01-04T14:31")
    page.click("form .primary")
    links = [link for group in people(page) for link in group if link["camera"] == FORMULA]
    wanted = [link for link in links if link["stop"] >= "2027-01-04T09:01" and link["start"] < "2027-01-04T09:02"]
    assert 0 < len(wanted) < len(links)
    expect(page.locator("#results .card")).to_have_count(len(wanted))


def test_a_box_drawn_on_a_sideways_photo_finds_its_person(page, sign_in):
    detection = stream()[40][0]
    scene, file, turned = Image.new("RGB", (256, 128), "grey"), io.BytesIO(), Image.Exif()
    scene.paste(Image.open(io.BytesIO(base64.b64decode(detection["crop"]))).resize((64, 128)), (128, 0))
    turned[0x0112] = 6  # As a phone saves it.
    scene.rotate(90, expand=True).save(file, "JPEG", quality=95, exif=turned)
    sign_in("operator")
    links = [link for group in people(page) for link in group]
    wanted = next(link for link in links if all(link[name] == detection[name] for name in ("camera", "track")))
    go(page, "/search")
    expect(page.locator("#results .card").first).to_be_visible()
    page.set_input_files("#photo", {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": file.getvalue()})
    expect(page.locator("#heading")).to_have_text("Look-alikes")

    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + box["height"])
    page.mouse.up()
    expect(
        page.locator(f'#results .card:nth-child(-n+3) a[href="/identity?sighting={wanted["sighting"]}"]')
    ).to_be_visible()


def test_a_model_is_rolled_back_and_released(page, sign_in):
    sign_in("admin")
    go(page, "/model")
    row = page.locator("tr", has_text="Roll back").first
    row.get_by_text("Roll back").click()
    version = page.locator("dialog h1").inner_text().split()[-1].rstrip("?")
    page.click("dialog .primary")
    expect(page.locator("tr", has_text="pinned").locator("strong")).to_have_text(version)
    page.get_by_role("button", name="Unpin").click()
    expect(page.locator("tr", has_text="in use")).to_be_visible()


def test_an_empty_site_says_so_on_every_page(page, tmp_path):
    connect(tmp_path, create=True).close()
    with started(tmp_path, "console", "--state", tmp_path) as link:
        page.goto(link)
        for path, words in {
            "/review": "Nothing to review",
            "/live": "No camera yet",
            "/search": "Nobody found",
            "/identity?id=x": "Nobody here",
            "/model": "No model yet",
        }.items():
            go(page, path)
            expect(page.locator("main")).to_contain_text(words)
