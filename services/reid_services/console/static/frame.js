// What every page shares: who is signed in, which site, and the banner for trouble.

import { ApiError, get, keepDoing, sleep } from "./api.js";
import { byId, fill, h, toast } from "./parts.js";

const ROLES = ["viewer", "operator", "admin"];

function warn(text) {
  fill(byId("problem"), text).hidden = !text;
}

async function readStatus() {
  try {
    const answer = await get("/status");
    warn(answer.problem);
    return answer;
  } catch (error) {
    warn(error.status === 401 ? "You have been signed out. Reload the page to sign in." : error.message);
    return null;
  }
}

function choose(sites) {
  const names = Object.keys(sites);
  return [localStorage.getItem("site"), "default", ...names.sort()].find((name) => names.includes(name)) ?? "default";
}

let status;
while (!(status = await readStatus())) await sleep(2000);

export const site = choose(status.sites);
export const may = (role) => ROLES.indexOf(status.role) >= ROLES.indexOf(role);

export function moveTo(name) {
  localStorage.setItem("site", name);
  if (name !== site) location.reload();
}

function show({ sites }) {
  const names = Object.keys(sites).sort();
  const [picker, pill] = [byId("site"), byId("model-in-use")];
  if (picker.length !== names.length) {
    fill(picker, names.map((name) => h("option", { value: name, selected: name === site }, name)));
  }
  picker.hidden = names.length < 2;
  fill(pill, `Model ${sites[site]}`).hidden = !sites[site];
}

show(status);
sleep(2000).then(() =>
  keepDoing(async () => {
    const next = await readStatus();
    if (!next) return;
    if (!Object.hasOwn(next.sites, site) && choose(next.sites) !== site) location.reload();
    if (may("admin") && next.refusal && next.refusal.number !== status.refusal?.number) {
      toast(`A command was refused: ${next.refusal.detail}`, "bad");
    }
    show((status = next));
  }, 2000),
);

byId("site").onchange = (event) => {
  localStorage.setItem("site", event.target.value);
  location.assign(location.pathname === "/identity" ? "/live" : location.pathname);
};
byId("sign-out")?.addEventListener("click", async () => {
  await fetch("/sign-out", { method: "POST", headers: { "X-Requested-With": "console" } });
  location.assign("/");
});
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) {
    event.preventDefault();
    toast(event.reason.message, "bad");
  }
});
