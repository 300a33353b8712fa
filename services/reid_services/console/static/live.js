// The cameras' health, and links as they come.

import { get, keepDoing } from "./api.js";
import { site } from "./frame.js";
import { byId, camera, cameraColour, clock, count, cover, crop, duration, empty, fill, h, identityPage, moment, number, percent, svg, table } from "./parts.js";

const SHOWN_CAMERAS = 50;
const SHOWN_LINKS = 36;
const QUIET_S = 300;
const REASONS = { split: "Split off", operator: "By label" };

let cameras = [];
let cards = new Map();
let paused = false;

function sparkline({ camera: name, counts }) {
  const top = Math.max(...counts, 1);
  const bars = counts.map((value, index) => {
    const height = Math.max((22 * value) / top, 1);
    return svg("rect", { x: 3 * index, y: 22 - height, width: 2, height, opacity: value ? 1 : 0.3 });
  });
  const title = svg("title", {}, "Detections in each of the last 30 minutes");
  return svg("svg", { class: "spark", viewBox: "0 0 90 22", fill: cameraColour(name) }, title, bars);
}

const trouble = ({ silence, offset }) => (silence > QUIET_S) + (offset !== 0);

function showCameras() {
  const wanted = byId("filter").value.toLowerCase();
  const listed = cameras
    .filter((each) => each.camera.toLowerCase().includes(wanted))
    .sort((a, b) => trouble(b) - trouble(a) || a.camera.localeCompare(b.camera, [], { numeric: true }));
  const rows = listed.slice(0, SHOWN_CAMERAS).map((each) => [
    camera(each.camera),
    h("span", { class: "rate" }, sparkline(each), number(Math.round(each.rate))),
    h("span", { class: each.silence > QUIET_S && "warn", title: clock(each.last_message) }, `${duration(each.silence)} ago`),
    each.offset
      ? h("span", { class: "warn" }, `${duration(each.offset)} ${each.offset > 0 ? "slow" : "fast"}`)
      : h("span", { class: "hint" }, "in step"),
  ]);
  const rate = Math.round(cameras.reduce((sum, each) => sum + each.rate, 0));
  byId("filter").hidden = cameras.length <= 12;
  fill(byId("summary"), cameras.length > 0 && `${count(rate, "detection")} a minute`);
  fill(byId("cameras"),
    cameras.length
      ? table(["Camera", "A minute", "Last message", "Clock"], rows)
      : empty("No camera yet", "Each appears here with its first detection."),
    listed.length > SHOWN_CAMERAS && h("p", { class: "hint" }, `And ${number(listed.length - SHOWN_CAMERAS)} more. Those in trouble come first.`));
}

function card(link) {
  const { previous, probability, reason } = link;
  const verdict = previous && reason !== "operator" ? percent(probability) : (REASONS[reason] ?? "New");
  return h("a", { class: "card link", href: identityPage(link.sighting) },
    h("div", { class: "crops" }, previous ? crop(previous.sighting) : h("span", { class: "first" }, "first seen"), cover(link)),
    h("div", { class: "crops" }, previous ? camera(previous.camera) : h("span"), camera(link.camera)),
    h("footer", {}, moment(link.start), h("span", { class: `pill ${previous ? (probability < 0.75 ? "warn" : "good") : ""}` }, verdict)));
}

async function showLinks() {
  const matchesOnly = byId("matches-only").checked;
  const { links } = await get("/links", { site, limit: SHOWN_LINKS * (matchesOnly ? 4 : 1) });
  const shown = links.filter((link) => link.previous || !matchesOnly).slice(-SHOWN_LINKS).reverse();
  const keys = shown.map((link) => `${link.sighting} ${link.revision}`);
  if (keys.length && keys.join() === [...cards.keys()].join()) return;
  cards = new Map(keys.map((key, index) => [key, cards.get(key) ?? card(shown[index])]));
  fill(byId("links"), shown.length ? [...cards.values()] : empty("No link yet", "People appear here as they pass the cameras."));
}

byId("filter").oninput = showCameras;
byId("matches-only").onchange = showLinks;
byId("pause").onclick = ({ target }) => {
  paused = !paused;
  fill(target, paused ? "Resume" : "Pause").setAttribute("aria-pressed", paused);
};

keepDoing(async () => ((cameras = await get("/cameras", { site })), showCameras()), 2000);
// A card must not move from under the pointer.
keepDoing(() => paused || document.querySelector(".link:hover, .link:focus-visible") || showLinks(), 1000);
