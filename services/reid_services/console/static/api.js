// Talking to the console's API.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function api(method, route, { query = {}, body } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const isFile = body instanceof Blob;
  let response;
  try {
    response = await fetch(`/api${route}?${new URLSearchParams(given)}`, {
      method,
      headers: { "X-Requested-With": "console", "Content-Type": isFile ? body.type : "application/json" },
      body: isFile ? body : JSON.stringify(body),
    });
  } catch {
    throw new ApiError(0, "The console is not answering.");
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, answer?.detail ?? `The console answered ${response.status}.`);
  return answer;
}

export const get = (route, query) => api("GET", route, { query });
export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export const sendLabel = (a, b, same) =>
  api("POST", "/labels", { body: { a: { sighting: a }, b: { sighting: b }, same } });

// Waits until a label has been through the stages, and gives its pair as it then stands.
export async function outcome(label) {
  for (let tries = 0; ; tries++) {
    await sleep(tries < 20 ? 150 : 2000);
    const pair = await get(path`/pairs/${label.a}/${label.b}`).catch((error) => {
      if (error.status === 404) throw error;
    });
    if (!pair?.time || pair.time < label.time) continue;
    if (pair.refusal || pair.same === null || pair.linked === pair.same) return pair;
  }
}

// Runs a job now and again, while the page is in view. The banner tells of a console that does not answer.
export async function keepDoing(job, milliseconds) {
  for (let first = true; ; first = false) {
    try {
      if (first || !document.hidden) await job();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    }
    await sleep(milliseconds);
  }
}
