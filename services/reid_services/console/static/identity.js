// One person's path. The page follows a sighting, since identities change their names as they are joined and split.

import { api, get, keepDoing, outcome, path, sendLabel } from "./api.js";
import { may } from "./frame.js";
import { ask, byId, camera, cameraColour, choices, clock, confirm, count, cover, crop, duration, empty, fill, h, identityPage, moment, percent, seconds, strip, svg, toast } from "./parts.js";

const PAGE = 100;
const SHOWN_CROPS = 4;
const given = new URLSearchParams(location.search);
let anchor = given.get("sighting");
let skip = 0;
let shown = "";
let erasing = false;

async function load() {
  const id = anchor ? (await get(path`/sightings/${anchor}`)).identity : given.get("id");
  const identity = await get(path`/identities/${id || "-"}`, { limit: PAGE, skip });
  if (!identity.sightings.length) return (skip = 0), load();
  follow(anchor ?? identity.sightings[0].sighting);
  return identity;
}

function follow(sighting) {
  if (sighting !== anchor) history.replaceState(null, "", identityPage((anchor = sighting)));
}

async function refresh() {
  const identity = await load().catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (JSON.stringify(identity) === shown) return;
  shown = JSON.stringify(identity);
  const gone = erasing
    ? empty("This person has been erased", "Their crops, embeddings, labels and links are gone from the console and the gallery.")
    : empty("Nobody here", "This identity has expired or been erased. Search finds those that are kept.");
  fill(byId("identity"), identity ? [summary(identity), timeline(identity)] : h("section", { class: "panel" }, gone));
}

async function correct(request, done) {
  const { labels } = await request;
  toast("Sending…", "hint");
  const { refusal } = await outcome(labels.at(-1));
  const undo = async () => {
    for (const { a, b, same } of labels.toReversed()) await sendLabel(a, b, same === null ? true : null);
    toast("Taken back.");
  };
  if (refusal) toast(`Not taken: ${refusal}`, "bad");
  else toast(done, "good", undo);
  await refresh();
}

function takeOut(identity, { sighting }) {
  if (anchor === sighting) follow(identity.sightings.find((each) => each.sighting !== sighting).sighting);
  return correct(api("POST", path`/sightings/${sighting}/take-out`), "Taken out.");
}

async function candidates(identity, close) {
  const example = identity.sightings.findLast((each) => each.pictures.length) ?? identity.sightings.at(-1);
  const { sightings } = await get(path`/search/like/${example.sighting}`, { limit: 60 });
  const others = Map.groupBy(sightings.filter((each) => each.identity !== identity.identity), (each) => each.identity);
  const cards = [...others].slice(0, 12).map(([id, [best]]) =>
    h("button", { class: "card candidate", onclick: () => close(id) }, cover(best), camera(best.camera), moment(best.start)));
  return cards.length ? h("div", { class: "cards" }, cards) : h("p", { class: "hint" }, "Nobody else looks alike.");
}

async function join(identity) {
  const other = await ask("Join with which identity?", (close) => {
    const list = h("div", {}, h("p", { class: "hint" }, "Looking for people who are alike…"));
    candidates(identity, close).catch((error) => h("p", { class: "hint" }, error.message)).then((found) => fill(list, found));
    const typed = h("input", { placeholder: "Or paste an identity's id", "aria-label": "Identity", required: "" });
    const onsubmit = (event) => (event.preventDefault(), close(typed.value.trim()));
    return [strip(identity.sightings), h("h2", {}, "The most alike"), list, choices(close, h("form", { class: "actions", onsubmit }, typed, h("button", {}, "Compare")))];
  });
  if (!other) return;
  const theirs = await get(path`/identities/${other}`);
  const note = h("p", { class: "hint" }, "Join them only if every crop shows the same person: the model learns from this.");
  if (await confirm("Is all of this one person?", "Join", "primary", strip(identity.sightings), strip(theirs.sightings), note)) {
    await correct(api("POST", path`/identities/${identity.identity}/join`, { body: { other } }), "Joined.");
  }
}

async function erase(identity) {
  const note = h("p", {}, `This erases ${count(identity.count, "sighting")}, with their crops, embeddings and labels, from every stage. It cannot be undone.`);
  if (await confirm("Erase this person?", "Erase", "danger", strip(identity.sightings), note)) {
    await api("DELETE", path`/identities/${identity.identity}`);
    erasing = true;
    toast("Erasing…", "hint");
  }
}

// A lane for each camera, in the order of the person's first visit.
function lanes(sightings) {
  const names = [...new Set(sightings.map((each) => each.camera))];
  const times = [...new Set(sightings.flatMap((each) => [each.start, each.stop]))].sort();
  let width = 0;
  const places = new Map(times.map((time, index) => [time, (width += Math.sqrt(seconds(time) - seconds(times[index - 1] ?? time)))]));
  const x = (time) => `${1 + (98 * places.get(time)) / (width || 1)}%`;
  const y = (name) => 26 * names.indexOf(name) + 13;
  const span = (from, to, x1, x2) => ({ x1: x(x1), x2: x(x2), y1: y(from.camera), y2: y(to.camera) });
  return h("div", { class: "lanes" },
    h("div", {}, names.map(camera)),
    svg("svg", { height: 26 * names.length, role: "img", "aria-label": "The path from camera to camera" },
      names.map((name) => svg("line", { class: "grid", x1: 0, x2: "100%", y1: y(name), y2: y(name) })),
      sightings.slice(1).map((each, index) => svg("line", { class: "walk", ...span(sightings[index], each, sightings[index].stop, each.start) })),
      sightings.map((each) =>
        svg("line", { class: "visit", stroke: cameraColour(each.camera), ...span(each, each, each.start, each.stop) }, svg("title", {}, clock(each.start))))),
    h("footer", {}, moment(times[0]), h("span", { class: "hint" }, "long gaps are drawn short"), moment(times.at(-1))));
}

function summary(identity) {
  const { sightings } = identity;
  const span = duration(seconds(sightings.at(-1).stop) - seconds(sightings[0].start));
  const cameras = count(new Set(sightings.map((each) => each.camera)).size, "camera");
  const part = identity.count > sightings.length ? ` of ${identity.count}` : "";
  return h("section", { class: "panel" },
    h("header", {},
      h("div", {},
        h("h1", {}, "Identity ", h("code", {}, identity.identity)),
        h("p", { class: "hint", id: "extent" }, `${count(sightings.length, "sighting")}${part} at ${cameras}, over ${span}`)),
      h("div", { class: "actions" },
        may("operator") && h("button", { onclick: () => join(identity) }, "Join…"),
        may("operator") && h("a", { class: "button", href: path`/api/identities/${identity.identity}/export` }, "Export CSV"),
        may("admin") && h("button", { class: "bad", onclick: () => erase(identity) }, "Erase…"))),
    sightings.length > 1 && lanes(sightings));
}

function stop(identity, sighting, before) {
  const { pictures, previous, probability } = sighting;
  const gap = before && seconds(sighting.start) - seconds(before.stop);
  const sureness = probability === 1 ? "Confirmed by a label" : `${percent(probability)} sure`;
  return h("li", { "data-sighting": sighting.sighting, "--camera": cameraColour(sighting.camera) },
    h("p", { class: "hint gap" }, before ? (gap > 0 ? `${duration(gap)} later` : "at the same time") : "start"),
    h("div", { class: "strip" }, pictures.length ? pictures.slice(0, SHOWN_CROPS).map(crop) : crop(null)),
    h("p", { class: "where" }, camera(sighting.camera), moment(sighting.start),
      previous && h("span", { class: `pill ${probability < 0.75 ? "warn" : "good"}` }, sureness)),
    h("div", { class: "actions" },
      h("a", { class: "button quiet", href: path`/search?like=${sighting.sighting}` }, "Find similar"),
      may("operator") && identity.sightings.length > 1 && h("button", { class: "quiet", onclick: () => takeOut(identity, sighting) }, "Take out")));
}

function timeline(identity) {
  const { sightings } = identity;
  const turn = (by, text) => h("button", { onclick: () => ((skip += by), refresh()) }, text);
  return h("section", { class: "panel" },
    h("header", {}, h("h2", {}, "Timeline"), skip + PAGE < identity.count && turn(PAGE, "Earlier"), skip > 0 && turn(-PAGE, "Later")),
    h("ol", { class: "timeline" }, sightings.map((each, index) => stop(identity, each, sightings[index - 1]))));
}

keepDoing(refresh, 1000);
