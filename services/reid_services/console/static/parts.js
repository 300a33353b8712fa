// The pieces that pages are built from. Text only ever becomes text nodes, so no name can become markup.

import { path } from "./api.js";

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const byId = (id) => document.getElementById(id);

export const number = (value) => value.toLocaleString();
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const percent = (share) => `${share < 1 ? Math.min(Math.round(100 * share), 99) : 100}%`;
export const seconds = (time) => Date.parse(time) / 1000;

export function duration(span) {
  const whole = Math.round(Math.abs(span));
  if (whole < 90) return `${whole} s`;
  if (whole < 5400) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${(whole / 3600).toFixed(1)} h` : `${number(Math.round(whole / 86400))} days`;
}

export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
}

export const moment = (time) => h("time", { class: "hint", datetime: time, title: new Date(time) }, clock(time));

// Names that differ by one digit land far apart on the colour wheel.
export function cameraColour(name) {
  const code = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
  return `oklch(0.7 0.14 ${(code * 137.508) % 360})`;
}

export const camera = (name) => h("bdi", { class: "camera", title: name, "--camera": cameraColour(name) }, name);

export function crop(id) {
  const none = h("span", { class: "crop" }, "no picture");
  if (!id) return none;
  const onerror = (event) => event.target.replaceWith(none);
  return h("img", { class: "crop", src: path`/api/crops/${id}`, alt: "A person", onerror });
}

export const cover = ({ pictures }) => crop(pictures[Math.floor(pictures.length / 2)]);
export const strip = (sightings) => h("div", { class: "strip" }, sightings.slice(-24).map(cover));
export const identityPage = (sighting) => path`/identity?sighting=${sighting}`;
export const empty = (title, text) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text));
export const panel = (title, note, ...content) =>
  h("section", { class: "panel" }, h("header", {}, h("h2", {}, title), h("span", { class: "hint" }, note)), content);

export const table = (headings, rows) =>
  h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", {}, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))));

export function toast(text, kind = "good", undo = null) {
  const onclick = () => (note.remove(), undo());
  const note = h("p", { class: kind }, text, undo && h("button", { onclick }, "Undo"));
  fill(byId("toasts"), note);
  setTimeout(() => note.remove(), kind === "bad" || undo ? 10000 : 4000);
}

// `content` is given a function that closes the dialog with a result. Cancelling gives null.
export function ask(title, content) {
  return new Promise((resolve) => {
    const close = (result) => (resolve(result), dialog.remove());
    const dialog = h("dialog", { onclose: () => close(null) }, h("h1", {}, title), content(close));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const choices = (close, ...buttons) =>
  h("div", { class: "actions" }, h("button", { autofocus: "", onclick: () => close(null) }, "Cancel"), buttons);

export const confirm = (title, action, kind, ...content) =>
  ask(title, (close) => [content, choices(close, h("button", { class: kind, onclick: () => close(true) }, action))]);
