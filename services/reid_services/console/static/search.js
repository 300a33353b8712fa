// By camera and time, from a sighting, or from a photo.

import { api, get, path } from "./api.js";
import { moveTo, site } from "./frame.js";
import { byId, camera, clock, count, cover, empty, fill, h, identityPage, moment, toast } from "./parts.js";
import { openPhoto } from "./photo.js";

const form = document.querySelector("form");
const FIELDS = ["camera", "since", "until"];
let example = null; // A sighting, or
let photo = null;
let found = [];
let latest = 0;

function scope() {
  const time = (name) => form[name].value && new Date(form[name].value);
  const [since, until] = [time("since"), time("until")];
  // "To 09:05" takes in the whole of that minute.
  return { site, camera: form.camera.value, since: since && since.toISOString(), until: until && new Date(+until + 59999).toISOString() };
}

function card(sighting) {
  const known = example?.identity === sighting.identity;
  return h("div", { class: "card" },
    h("a", { href: identityPage(sighting.sighting), title: "Open this person's path" }, cover(sighting)),
    camera(sighting.camera),
    moment(sighting.start),
    known
      ? h("span", { class: "hint good" }, "Same identity")
      : h("a", { class: "button quiet", href: path`/search?like=${sighting.sighting}` }, "Find similar"));
}

async function fetchResults(skip) {
  if (photo) return api("POST", "/search/photo", { query: scope(), body: await photo.cut() });
  return example ? get(path`/search/like/${example.sighting}`, scope()) : get("/search", { ...scope(), skip });
}

async function search(skip = 0) {
  const [mine, results] = [++latest, byId("results")];
  const address = [...FIELDS.map((name) => [name, form[name].value]), ["like", example?.sighting]];
  history.replaceState(null, "", `?${new URLSearchParams(address.filter(([, value]) => value))}`);
  results.setAttribute("aria-busy", true);
  fill(byId("note"), "Searching…");
  const answer = await fetchResults(skip).catch((error) => ({ sightings: [], error }));
  if (mine !== latest) return;
  const earlier = skip ? found : [];
  const fresh = answer.sightings.filter(({ sighting }) => !earlier.some((each) => each.sighting === sighting));
  found = [...earlier, ...fresh];
  if (answer.error) fill(results, empty("That search did not work", answer.error.message));
  else if (skip) results.firstChild.append(...fresh.map(card));
  else fill(results, found.length ? h("div", { class: "cards" }, found.map(card)) : empty("Nobody found", "Try another camera, or a longer span of time."));
  results.removeAttribute("aria-busy");
  const byLook = example || photo;
  const order = byLook ? "the most alike first. Alike is not always the same person" : "the latest first";
  const reach = answer.reached ? ` Searched back to ${clock(answer.reached)}; set “To” to go further.` : "";
  fill(byId("heading"), byLook ? "Look-alikes" : "Sightings");
  fill(byId("note"), found.length > 0 && `${count(found.length, "sighting")}, ${order}.${reach}`);
  byId("more").hidden = !answer.more;
  byId("more").onclick = () => search(skip + answer.sightings.length);
}

function lookFor(sighting, picture) {
  [example, photo] = [sighting, picture];
  byId("look").hidden = !sighting && !picture;
  fill(byId("example"),
    sighting && h("a", { class: "card", href: identityPage(sighting.sighting) }, cover(sighting), camera(sighting.camera), moment(sighting.start)),
    picture && [picture.canvas, h("p", { class: "hint" }, "Drag a box around one person, head to toe.")]);
  return search();
}

async function usePhoto(file) {
  if (!file) return;
  const opened = await openPhoto(file, () => search()).catch(() => toast("The browser cannot read that file as a picture.", "bad"));
  if (opened) lookFor(null, opened);
}

form.onsubmit = (event) => (event.preventDefault(), search());
byId("clear-look").onclick = () => lookFor(null, null);
if (byId("photo")) {
  byId("photo").onchange = ({ target }) => usePhoto(target.files[0]).then(() => (target.value = ""));
  addEventListener("paste", (event) => usePhoto(event.clipboardData.files[0]));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => (event.preventDefault(), usePhoto(event.dataTransfer.files[0])));
}

const given = new URLSearchParams(location.search);
for (const name of FIELDS) form[name].value = given.get(name) ?? "";
get("/cameras", { site }).then((all) => fill(byId("camera-names"), all.map((each) => h("option", { value: each.camera }))));
const start = given.get("like") && (await get(path`/sightings/${given.get("like")}`).catch((error) => toast(error.message, "bad")));
if (start) moveTo(start.site);
lookFor(start || null, null);
