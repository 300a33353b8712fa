// One pair at a time. An answer shows the next pair at once, and is sent in the background, in order.

import { api, keepDoing, outcome, sendLabel } from "./api.js";
import { site } from "./frame.js";
import { byId, camera, count, cover, crop, duration, empty, fill, h, identityPage, moment, number, percent, toast } from "./parts.js";

const HAND = 4;
const SHOWN_CROPS = 5;
const LISTED_ANSWERS = 30;
const VERDICTS = { same: "Same", different: "Different", skip: "Skipped" };

let hand = []; // The pair in view, and those loaded behind it.
let waiting = null;
let unsent = 0;
let turn = Promise.resolve();
const answers = [];

const keyOf = ({ a, b }) => `${a.sighting} ${b.sighting}`;

function side(sighting, place) {
  const { pictures } = sighting;
  const step = Math.max(pictures.length / SHOWN_CROPS, 1);
  const crops = pictures.slice(0, SHOWN_CROPS).map((_, index) => crop(pictures[Math.floor(index * step)]));
  crops.unshift(...crops.splice(crops.length >> 1, 1)); // Mid-track, a person is most often seen whole.
  const gallery = h("div", { class: "gallery", "data-crops": crops.length }, crops);
  gallery.onclick = (event) => event.target.matches(".crop") && gallery.prepend(event.target);
  const path = h("a", { href: identityPage(sighting.sighting), target: "_blank" }, "Path");
  return h("figure", { class: place }, gallery, h("figcaption", {}, camera(sighting.camera), moment(sighting.start), path));
}

function deal(question) {
  const { a, b, gap, probability } = question;
  const fact = (value, name) => h("p", {}, h("strong", {}, value), h("span", { class: "hint" }, name));
  const node = h("div", { class: "pair", "data-pair": keyOf(question) },
    h("header", {},
      h("h1", {}, "Is this one person?"),
      fact(gap > 0 ? duration(gap) : "At once", gap > 0 ? "between them" : "both in view"),
      fact(percent(probability), "our first guess"),
      fact(a.identity === b.identity ? "Linked" : "Not linked", "at present")),
    side(a, "first"),
    side(b, "second"));
  return { key: keyOf(question), question, node };
}

const idle = empty("Nothing to review", "Doubtful pairs come about a minute after people pass. They will appear here by themselves.");
const taken = empty("Nothing for you just now", "The open pairs are with other operators, were skipped by you, or have no pictures.");

function show() {
  const node = hand[0]?.node ?? (waiting === null || unsent ? h("div", { class: "empty" }) : waiting ? taken : idle);
  if (!node.isConnected) fill(byId("pair"), node);
  for (const verdict of Object.keys(VERDICTS)) byId(verdict).disabled = !hand.length;
  byId("undo").disabled = !answers.length;
  fill(byId("answers"), answers.slice(-LISTED_ANSWERS).reverse().map((each) => each.node));
  const given = answers.filter((each) => each.verdict !== "skip").length;
  fill(byId("tally"), `${number(given)} given · ${waiting >= 10000 ? "over " : ""}${count(waiting ?? 0, "pair")} open`);
}

async function refill() {
  const dealt = await api("POST", "/review/next", { query: { site, count: HAND } });
  const held = new Map(hand.map((card) => [card.key, card]));
  const cards = dealt.questions.map((question) => held.get(keyOf(question)) ?? deal(question));
  // While answers are on their way, the server does not know all that we do.
  const isNew = ({ key }) => !held.has(key) && !answers.some((each) => each.card.key === key);
  hand = unsent ? [...hand, ...cards.filter(isNew)] : cards;
  waiting = dealt.waiting;
  show();
}

function inTurn(send, takeBack) {
  unsent++;
  show();
  turn = turn
    .then(send)
    .catch((error) => (takeBack(error), toast(error.message, "bad")))
    .then(() => (unsent--, refill()))
    .catch(show);
}

const send = ({ a, b }, verdict, undone = false) =>
  verdict === "skip"
    ? api("POST", "/review/skip", { body: { a: a.sighting, b: b.sighting, skipped: !undone } })
    : sendLabel(a.sighting, b.sighting, undone ? null : verdict === "same");

async function report(entry, label) {
  const { a, b } = entry.card.question;
  const pair = await outcome(label).catch((error) => ({ refusal: error.message }));
  const changed = pair.linked !== (a.identity === b.identity);
  const effect = pair.linked ? (changed ? "Now linked" : "Link confirmed") : changed ? "Now unlinked" : "Kept apart";
  fill(entry.effect, pair.refusal ? h("span", { class: "bad" }, `Not taken: ${pair.refusal}`) : effect);
}

function answer(verdict) {
  const card = hand.shift();
  if (!card) return;
  const { a, b } = card.question;
  const effect = h("span", { class: "hint effect" }, verdict === "skip" ? "Left to others" : "Sending…");
  const words = h("div", {}, h("strong", { class: verdict }, VERDICTS[verdict]), effect);
  const link = h("a", { href: identityPage(b.sighting), target: "_blank" }, cover(a), cover(b), words);
  const entry = { card, verdict, effect, node: h("li", {}, link) };
  answers.push(entry);
  inTurn(
    async () => {
      const sent = await send(card.question, verdict);
      if (sent) report(entry, sent.labels[0]);
    },
    (error) => {
      if (!answers.includes(entry)) return;
      answers.splice(answers.indexOf(entry), 1);
      if (error.status !== 404) hand.unshift(card);
    },
  );
}

function undo() {
  const entry = answers.pop();
  if (!entry) return;
  hand.unshift(entry.card);
  inTurn(
    () => send(entry.card.question, entry.verdict, true),
    (error) => {
      hand = hand.filter((card) => card !== entry.card);
      if (error.status !== 404) answers.push(entry);
    },
  );
}

function turnCrops(place) {
  const gallery = hand[0]?.node.querySelector(`.${place} .gallery`);
  gallery?.append(gallery.firstChild);
}

const KEYS = {
  s: () => answer("same"),
  d: () => answer("different"),
  x: () => answer("skip"),
  z: undo,
  arrowleft: () => turnCrops("first"),
  arrowright: () => turnCrops("second"),
};

addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const modified = event.altKey || ((event.ctrlKey || event.metaKey) && (action !== undo || event.shiftKey));
  if (!action || modified || event.target.matches("select")) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down must not label pairs unseen.
});
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
for (const verdict of Object.keys(VERDICTS)) byId(verdict).onclick = () => answer(verdict);
byId("undo").onclick = undo;

show();
keepDoing(() => (turn = turn.then(refill).catch(show)), 3000);
