// What the site has learned, and taking it back to an earlier model.

import { api, get, keepDoing } from "./api.js";
import { calibrationChart, cameraMap, errorChart, errorRate, walk } from "./charts.js";
import { may, site } from "./frame.js";
import { byId, camera, confirm, count, duration, empty, fill, h, moment, number, panel, table, toast } from "./parts.js";

const LISTED_ROUTES = 30;
let shown = "";

async function pin(version, inUse) {
  const note = h("p", {}, `The site will match with model ${version} until it is unpinned. It goes on learning meanwhile, and no identity is lost.`);
  const action = version === inUse ? "Pin" : "Roll back";
  if (await confirm(`${action} to model ${version}?`, action, "primary", note)) {
    await api("PUT", "/model/pin", { body: { site, version } });
    toast("Sent to the trainer.");
  }
}

async function unpin() {
  await api("DELETE", "/model/pin", { query: { site } });
  toast("Sent to the trainer.");
}

const tile = (name, value, note, action) =>
  h("section", { class: "panel tile" }, h("span", { class: "hint" }, name), h("strong", {}, value), h("span", { class: "hint" }, note), action);

function tiles(model, fits) {
  const current = model.versions.find((each) => each.version === model.version);
  // The refits that took in new matching labels, each against the metric before it on the same held-out pairs.
  const taught = fits.filter((each, index) => each.error !== null && each.labelled_pairs > (fits[index - 1]?.labelled_pairs ?? 0));
  const gain = 100 * taught.reduce((sum, each) => sum + each.error_before - each.error, 0);
  const overruled = ` Operators overruled us on ${number(model.overruled)} of ${count(model.answers, "question")}.`;
  const onclick = model.pinned ? unpin : () => pin(model.version, model.version);
  return h("div", { class: "tiles" },
    tile("In use", `Model ${model.version}`, model.pinned ? "Pinned: newer models are held back." : "It is renewed as the site learns.",
      may("admin") && h("button", { onclick }, model.pinned ? "Unpin" : "Pin")),
    tile("Held-out error", current?.error == null ? "Not yet" : errorRate(current.error), "How often a stranger looks nearer than the right person."),
    tile("Corrected by labels", count(model.moved, "sighting"),
      `${count(model.labels, "label")} so far.${model.answers ? overruled : ""}`),
    tile("Error after labels", taught.length ? `${gain > 0 ? "−" : "+"}${Math.abs(gain).toFixed(2)} points` : "Not yet",
      taught.length
        ? `Over ${count(taught.length, "refit")} with new labels. What the site taught itself meanwhile is in this too.`
        : "It shows once a scored refit has taken in a matching label."));
}

function versions(model) {
  const rows = model.versions.map((each) => [
    h("span", { class: "actions" }, h("strong", {}, each.version),
      each.version === model.version && h("span", { class: "pill good" }, model.pinned ? "pinned" : "in use")),
    moment(each.effective_at),
    each.refitted ? "New metric" : h("span", { class: "hint" }, "Recalibrated"),
    each.refitted && each.error !== null ? `${errorRate(each.error_before)} → ${errorRate(each.error)}` : "",
    number(each.taught_pairs),
    number(each.labelled_pairs),
    may("admin") && each.kept && each.version !== model.version &&
      h("button", { class: "quiet", onclick: () => pin(each.version, model.version) }, "Roll back"),
  ]);
  return table(["Version", "From", "Change", "Held-out error", "Self-taught pairs", "Labelled pairs", ""], rows);
}

function page(model) {
  if (model.version === null) {
    return h("section", { class: "panel" }, empty("No model yet", "The site fits its first model by itself, once a few people have passed."));
  }
  const fits = model.versions.filter((each) => each.refitted).reverse();
  const scored = fits.filter((each) => each.error !== null);
  const walks = model.routes.slice(0, LISTED_ROUTES).map(({ origin, destination, seconds, quartiles }) =>
    [camera(origin), camera(destination), walk(seconds), h("span", { class: "hint" }, quartiles.map(duration).join(" to "))]);
  const noRoutes = () => empty("No route yet", "Routes show once people have been followed from one camera to another.");
  return [
    tiles(model, fits),
    h("div", { class: "charts" },
      panel("Held-out error", "○ before a refit, ● after it, on the same pairs",
        scored.length ? errorChart(scored) : empty("Too few pairs yet", "The site holds out some of the pairs that it finds, and scores each new metric on them.")),
      panel("Calibration", "The share answered “same”. The dashed line is perfect",
        model.calibration.length ? calibrationChart(model.calibration) : empty("No answers yet", "Answers on the Review page show whether our probabilities can be trusted.")),
      panel("Camera map", "Learned walks, thicker where they are likelier", model.routes.length ? cameraMap(model.routes) : noRoutes())),
    h("div", { class: "tables" },
      panel("Versions", "", h("div", { class: "scrolls" }, versions(model))),
      panel("Travel times", "", walks.length ? h("div", { class: "scrolls" }, table(["From", "To", "Usually", "Mostly"], walks)) : noRoutes())),
  ];
}

keepDoing(async () => {
  const model = await get("/model", { site });
  if (JSON.stringify(model) === shown) return;
  shown = JSON.stringify(model);
  const lists = () => [...document.querySelectorAll(".scrolls")];
  const places = lists().map((list) => [list.scrollLeft, list.scrollTop]);
  fill(byId("model"), page(model));
  lists().forEach((list, index) => list.scrollTo(...(places[index] ?? [])));
}, 2000);
