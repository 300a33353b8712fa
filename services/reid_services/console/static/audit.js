// The audit log.

import { get, path } from "./api.js";
import "./frame.js";
import { byId, empty, fill, h, identityPage, moment, table } from "./parts.js";

const PAGE = 100;
const PAGES = { a: identityPage, b: identityPage, like: identityPage, identity: (id) => path`/identity?id=${id}` };
let entries = [];

function fact([name, value]) {
  if (name === "same") return h("span", { class: value ? "good" : "bad" }, value ? "same" : "different");
  if (name === "photo") return h("span", {}, "by photo");
  const link = PAGES[name] && h("a", { href: PAGES[name](value), title: value }, h("code", {}, value.slice(0, 8)));
  const shown = link ?? h("bdi", {}, `${value}`);
  return h("span", {}, h("span", { class: "hint" }, `${name} `), shown);
}

async function load(before) {
  const page = await get("/audit", { before, action: byId("action").value, limit: PAGE });
  entries = before ? [...entries, ...page] : page;
  const rows = entries.map(({ time, name, action, detail }) =>
    [moment(time), h("bdi", {}, name), h("span", { class: "pill" }, action), h("div", { class: "facts" }, Object.entries(detail).map(fact))]);
  fill(byId("entries"), rows.length ? table(["When", "Who", "What", "Details"], rows) : empty("Nothing of this kind yet", ""));
  byId("more").hidden = page.length < PAGE;
}

byId("action").onchange = () => load();
byId("more").onclick = () => load(entries.at(-1).number);
load();
