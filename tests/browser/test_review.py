"""An operator's session, embedded and on the broker."""

import json
import re
import shutil
from urllib.parse import urljoin

from playwright.sync_api import expect

from reid_services.console.examples import read_examples
from tests.broker.tools import eventually, free_ports
from tests.console.processes import ONE_THREAD, printed_link, started
from tests.console.world import bytes_in, stream


def ask(page, path):
    return page.request.get(urljoin(page.url, f"/api{path}"))


def answer(page, key):
    """Gives the pair that was answered, once its effect shows."""
    pair = page.locator(".pair").get_attribute("data-pair")
    page.keyboard.press(key)
    expect(page.locator(f'[data-pair="{pair}"]')).to_have_count(0)
    expect(page.locator(".effect").first).not_to_have_text("Sending…")
    return pair.split()


def review(page, link):
    """Gives the pair that was left joined."""
    assert page.goto(link.partition("/sign-in")[0]).status == 401
    page.goto(link)
    page.wait_for_function("() => document.querySelector('.pair img')?.naturalWidth > 0")
    first_model = page.locator("#model-in-use").inner_text()

    while "Not linked" not in page.locator(".pair header").inner_text():
        answer(page, "x")
    joined = answer(page, "s")
    expect(page.locator(".effect").first).to_have_text("Now linked")
    assert len({ask(page, f"/sightings/{id}").json()["identity"] for id in joined}) == 1

    a, b = answer(page, "d")
    assert ask(page, f"/pairs/{a}/{b}").json().items() >= {"same": False, "linked": False}.items()
    page.keyboard.press("z")
    expect(page.locator(".pair")).to_have_attribute("data-pair", f"{a} {b}")
    eventually(lambda: ask(page, f"/pairs/{a}/{b}").json()["same"] is None, "the label to be withdrawn")
    expect(page.locator("#tally")).to_contain_text("1 given")

    expect(page.locator("#model-in-use")).not_to_have_text(first_model)
    page.click("#model-in-use")
    expect(page.locator("tr", has_text="in use").locator("td").nth(5)).to_have_text("1")  # Labelled pairs.
    return joined


def test_embedded(page, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(detection)}\n" for detection, _ in stream()))
    with started(tmp_path, "run", "in.jsonl", "--console", "--out", "out.jsonl") as link:
        joined = review(page, link)
    links = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert len({(each["sighting"], each["revision"]) for each in links}) == len(links)
    assert any(each["reason"] == "operator" and each["sighting"] in joined for each in links)


def test_on_the_broker_and_after_a_rebuild_and_with_the_broker_down(page, deployment):
    deployment.send(detection for detection, _ in stream())
    server = deployment.serve(environment=ONE_THREAD).ready()
    deployment.settle()
    joined = review(page, printed_link(server))
    assert [each["same"] for each in deployment.messages("labels")] == [True, False, None]
    assert any(each["reason"] == "operator" and each["sighting"] in joined for each in deployment.messages("links"))

    page.goto(urljoin(page.url, f"/identity?sighting={joined[0]}"))
    erased = ask(page, f"/sightings/{joined[0]}").json()["pictures"]
    traces = [ask(page, f"/crops/{id}").body()[-100:-36] for id in erased]
    page.click("text=Erase…")
    page.click("dialog .danger")
    expect(page.locator("main")).to_contain_text("has been erased")
    deployment.settle()
    assert server.stop() == 0
    standing = {each["sighting"]: each["identity"] for each in deployment.messages("links")}
    standing = {sighting: identity for sighting, identity in standing.items() if identity}
    assert {each.sighting: each.identity for each in read_examples(deployment.settings, None).sightings} == standing

    folder = deployment.settings.console_state
    assert not [trace for trace in traces if trace in bytes_in(folder)]
    shutil.rmtree(folder)
    server = deployment.serve("console")
    page.goto(printed_link(server))

    def rebuilt():
        links = ask(page, "/links?limit=500").json()["links"]
        return {each["sighting"]: each["identity"] for each in links if each["pictures"]} == standing

    eventually(rebuilt, "the view to be rebuilt")
    expect(page.locator(".pair")).to_be_visible()
    assert not [trace for trace in traces if trace in bytes_in(folder)]
    assert server.stop() == 0

    server = deployment.serve("console", bootstrap=f"127.0.0.1:{free_ports(1)[0]}")
    page.goto(eventually(lambda: server.said(r"console is at (http://[\d.]+:\d+)"), "the console")[0])
    expect(page.locator("#problem")).to_contain_text("The broker cannot be reached")
    pair = page.locator(".pair").get_attribute("data-pair")
    page.keyboard.press("s")
    expect(page.locator("#toasts")).to_have_text(re.compile("not sent"))
    expect(page.locator(".pair")).to_have_attribute("data-pair", pair)
    assert [page.request.get(urljoin(page.url, path)).status for path in ("/healthz", "/readyz")] == [200, 503]
