// The Model page's drawings.

import { cameraColour, count, duration, percent, svg } from "./parts.js";

const [WIDTH, HEIGHT] = [400, 300];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, 386, 10, 258];
const MAPPED_CAMERAS = 24;
const MAPPED_ROUTES = 3; // A route is left out if both its cameras have this many already.

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const chart = (label, ...marks) => svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, marks);
const text = (x, y, words, anchor = "middle", kind = null) => svg("text", { x, y, "text-anchor": anchor, class: kind }, words);

const axes = (x, xs, writeX, y, ys, writeY, caption) => [
  ys.map((value) => [svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }), text(LEFT - 8, y(value) + 4, writeY(value), "end")]),
  xs.map((value) => text(x(value), BOTTOM + 18, writeX(value))),
  text((LEFT + RIGHT) / 2, HEIGHT - 4, caption),
];

export const errorRate = (share) => `${(100 * share).toFixed(2)}%`;
export const walk = (seconds) => (seconds < 0.5 ? "at once" : duration(seconds));

export function errorChart(versions) {
  const top = Math.max(...versions.flatMap((each) => [each.error, each.error_before]), 0.004);
  const step = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25].find((size) => 4 * size >= top);
  const [x, y] = [scale(-0.5, versions.length - 0.5, LEFT, RIGHT), scale(0, 4 * step, BOTTOM, TOP)];
  const ticks = [...versions.keys()].filter((index) => index % Math.ceil(versions.length / 8) === 0);
  return chart("Held-out error by version",
    axes(x, ticks, (index) => versions[index].version, y, [0, 1, 2, 3, 4].map((each) => each * step), (share) => `${+(100 * share).toFixed(1)}%`, "version"),
    versions.map((each, index) => svg("g", {},
      svg("title", {}, `Version ${each.version}: from ${errorRate(each.error_before)} to ${errorRate(each.error)}`),
      svg("line", { class: "change", x1: x(index), x2: x(index), y1: y(each.error_before), y2: y(each.error) }),
      svg("circle", { class: "before", cx: x(index), cy: y(each.error_before), r: 3.5 }),
      svg("circle", { class: "mark", cx: x(index), cy: y(each.error), r: 4.5 }))));
}

export function calibrationChart(bins) {
  const [x, y, ticks] = [scale(0, 1, LEFT, RIGHT), scale(0, 1, BOTTOM, TOP), [0, 0.25, 0.5, 0.75, 1]];
  const most = Math.max(...bins.map((bin) => bin.answers));
  return chart("Answers against our probability",
    axes(x, ticks, percent, y, ticks, percent, "our probability"),
    svg("line", { class: "change", "stroke-dasharray": "4 4", x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
    bins.map((bin) => svg("circle", { class: "mark", cx: x(bin.probability), cy: y(bin.share), r: 3 + 6 * Math.sqrt(bin.answers / most) },
      svg("title", {}, `We said ${percent(bin.probability)}; ${percent(bin.share)} of ${count(bin.answers, "answer")} were “same”`))));
}

// Places the cameras so that their distances suit the number of walks between them (stress majorisation).
function layOut(size, edges) {
  const hops = Array.from({ length: size }, (_, a) => Array.from({ length: size }, (_, b) => (a === b ? 0 : Infinity)));
  const shortest = Math.max(Math.min(...edges.map((edge) => edge.seconds)), 1);
  for (const { a, b, seconds } of edges) hops[a][b] = hops[b][a] = Math.min(Math.max(seconds / shortest, 1), 4) ** 0.5;
  for (const via of hops.keys()) for (const row of hops) for (const b of row.keys()) row[b] = Math.min(row[b], row[via] + hops[via][b]);
  const far = Math.max(...hops.flat().filter(Number.isFinite)) + 1;
  const attempts = [2.4, 1.1, 1.7, 3.9].map((turn) => {
    const places = hops.map((_, index) => [Math.cos(turn * index) * (1 + index), Math.sin(turn * index) * (1 + index)]);
    let stress = 0;
    for (let round = 0; round < 120; round++) {
      stress = 0;
      places.forEach((here, a) => {
        let [x, y, total] = [0, 0, 0];
        places.forEach((there, b) => {
          if (a === b) return;
          const [wanted, apart] = [Math.min(hops[a][b], far), Math.hypot(here[0] - there[0], here[1] - there[1]) || 1e-6];
          x += (there[0] + (wanted * (here[0] - there[0])) / apart) / wanted ** 2;
          y += (there[1] + (wanted * (here[1] - there[1])) / apart) / wanted ** 2;
          total += 1 / wanted ** 2;
          stress += (apart / wanted - 1) ** 2;
        });
        places[a] = [x / total, y / total];
      });
    }
    return { places, stress };
  });
  return attempts.sort((one, other) => one.stress - other.stress)[0].places;
}

// One edge for both directions of a route. A walk that is two shorter ones in a row would only clutter the map.
function directEdges(routes, names) {
  const walks = names.map(() => []);
  const edges = [];
  for (const route of routes) {
    const [a, b] = [names.indexOf(route.origin), names.indexOf(route.destination)];
    if (a < 0 || b < 0 || b in walks[a]) continue;
    walks[a][b] = walks[b][a] = route.seconds;
    edges.push({ a, b, ...route });
  }
  const isDetour = ({ a, b, seconds }) =>
    walks[a].some((first, via) => Math.max(first, walks[via][b]) < 0.8 * seconds && first + walks[via][b] <= 1.2 * seconds);
  const degrees = names.map(() => 0);
  return edges.filter((edge) => {
    if (isDetour(edge) || Math.min(degrees[edge.a], degrees[edge.b]) >= MAPPED_ROUTES) return false;
    degrees[edge.a]++;
    degrees[edge.b]++;
    return true;
  });
}

// `routes` come with the likeliest first.
export function cameraMap(routes) {
  const names = [...new Set(routes.flatMap((route) => [route.origin, route.destination]))].slice(0, MAPPED_CAMERAS).sort();
  const edges = directEdges(routes, names);
  const places = layOut(names.length, edges);
  const [x, y] = [[44, WIDTH - 44], [34, HEIGHT - 34]].map((ends, axis) => {
    const values = places.map((place) => place[axis]);
    const fit = scale(Math.min(...values), Math.max(...values), ...ends);
    return (index) => fit(values[index]);
  });
  return chart("The cameras, and the walks between them",
    edges.map(({ a, b, weight }) => svg("line", { class: "route", x1: x(a), y1: y(a), x2: x(b), y2: y(b), "stroke-width": 1 + 4 * weight })),
    edges.length <= 16 && edges.map(({ a, b, seconds }) => text(0.55 * x(a) + 0.45 * x(b), 0.55 * y(a) + 0.45 * y(b) + 4, walk(seconds), "middle", "halo")),
    names.map((name, index) => svg("g", {},
      svg("title", {}, name),
      svg("circle", { cx: x(index), cy: y(index), r: 9, fill: cameraColour(name) }),
      text(x(index), y(index) + (y(index) < HEIGHT / 2 ? -15 : 24), name.length > 12 ? `${name.slice(0, 11)}…` : name, "middle", "halo name"))));
}
