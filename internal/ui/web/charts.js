// Charts over iterations. Positions across are percentages, so a chart fits any width without a redraw.

import { html, svg } from "./dom.js";
import { count, duration, figure, hitRate } from "./format.js";
import { button, card, empty, legend } from "./parts.js";
import { route, withQuery } from "./route.js";

/** @import { Phases, Point } from "./api.js" */

const height = 150;

/** Returns the phases to show for some times. @param {Phases[]} times @returns {(keyof Phases)[]} */
export const phasesOf = (times) => (times.some((t) => t.failed > 0) ? ["load", "compute", "failed", "coordination"] : ["load", "compute", "coordination"]);

/** @param {Phases} p */
const wall = (p) => p.load + p.compute + p.failed + p.coordination;

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** Returns a round step that divides a range into at most about n. @param {number} range @param {number} n */
export function roundStep(range, n) {
  const power = 10 ** Math.floor(Math.log10(range / n));
  return power * ([1, 2, 5].find((m) => m * power >= range / n) ?? 10);
}

/** Returns the multiples of step from lo to hi. @param {number} lo @param {number} hi @param {number} step */
export function multiples(lo, hi, step) {
  const first = Math.ceil(lo / step - 1e-9);
  return Array.from({ length: Math.floor(hi / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step + 0);
}

/** @param {Point} p */
const nameOf = (p) => (p.first === p.last ? `Iteration ${count(p.first)}` : `Iterations ${count(p.first)}–${count(p.last)}`);

/**
 * Draws the axes around a plot, and over it a column for each point that explains it and moves the timeline there.
 * @param {Point[]} points @param {[number, string][]} ticks each a share of the height and its label
 * @param {(p: Point) => string} explain @param {Element[]} plot
 */
function frame(points, ticks, explain, plot) {
  const n = points.length;
  const every = Math.max(roundStep(n, 7), 1);
  return svg("svg", { class: "chart", height: height + 20 },
    ticks.map(([share, text]) => svg("g", { transform: `translate(0 ${height * (1 - share)})` },
      svg("line", { class: "grid", x2: "100%" }), svg("text", { class: "y", x: -8, y: 4 }, text))),
    plot,
    points.map((p, i) => (i === 0 || (i + 1) % every === 0) && svg("text", { class: "x", x: percent((i + 0.5) / n), y: height + 17 }, count(p.last))),
    points.map((p, i) => svg("a", { href: withQuery({ first: p.stage, stages: 10 }), tabindex: -1, "data-tip": `${nameOf(p)}\n${explain(p)}` },
      svg("rect", { class: "column", x: percent(i / n), width: percent(1 / n), height }))));
}

/** @param {Point[]} points */
export function iterationTime(points) {
  // A few slow iterations, as a first one often is, must not flatten the others: their bars are cut.
  const falling = points.map(wall).sort((a, b) => b - a);
  const longest = falling[0] ?? 0;
  const usual = falling[points.length > 4 ? Math.ceil(points.length / 12) : 0] ?? 0;
  const reach = (longest > 4 * usual ? 1.5 * usual : longest) || 1e-3;
  /** Of cut bars close together, the tallest is labelled. @param {Point} p @param {number} i */
  const standsOut = (p, i) => points.every((q, k) => Math.abs(k - i) > points.length / 7 || wall(q) <= wall(p));
  const phases = phasesOf(points);
  const step = roundStep(reach, 4);
  const top = Math.ceil(reach / step) * step;
  const gap = points.length > 80 ? 0 : 0.12;
  const bars = points.map((p, i) => {
    const scale = height / Math.max(top, wall(p));
    let y = height;
    return svg("g", {},
      phases.map((phase) => svg("rect", {
        class: phase, x: percent((i + gap) / points.length), width: percent((1 - 2 * gap) / points.length), y: (y -= p[phase] * scale), height: p[phase] * scale,
      })),
      wall(p) > top && standsOut(p, i) && svg("text", { class: "x cut", x: percent((i + 0.5) / points.length), y: -5 }, duration(wall(p))));
  });
  /** @param {Point} p */
  const explain = (p) => [
    `${duration(wall(p))}${p.first < p.last ? " on average" : ""}`, ...phases.map((phase) => `${phase} ${duration(p[phase])}`), `cache hits ${hitRate(p)}`,
  ].join("\n");
  return card("iterations", "Iteration time", legend(phases.map((phase) => [phase, phase])),
    frame(points, multiples(0, top, step).map((t) => [t / top, duration(t)]), explain, bars));
}

/** @param {Point[]} points */
export function convergence(points) {
  const names = [...new Set(points.flatMap((p) => Object.keys(p.metrics ?? {})))];
  const name = names.find((n) => n === route().query.get("metric")) ?? names[0];
  if (name === undefined) return card("convergence", "Convergence", null, empty("This job reports no figure from its iterations."));

  /** @param {Point} p */
  const valueOf = (p) => (p.metrics && Object.hasOwn(p.metrics, name) ? p.metrics[name] : undefined);
  const samples = points.flatMap((p, i) => {
    const value = valueOf(p);
    return value === undefined ? [] : [{ x: (i + 0.5) / points.length, value }];
  });
  // What falls by orders of magnitude gets a logarithmic scale, on which a final 0 sits at the bottom.
  const values = samples.map((s) => s.value);
  const least = Math.min(...values.filter((v) => v !== 0));
  const logarithmic = least > 0 && Math.max(...values) > 100 * least;
  /** @param {number} v */
  const scaled = (v) => (logarithmic ? Math.log10(Math.max(v, least)) : v);
  const lo = Math.min(...values.map(scaled));
  const hi = Math.max(...values.map(scaled));
  const step = Math.max(roundStep(Math.max(hi - lo, Math.abs(hi) / 250) || 1, 4), logarithmic ? 1 : 0);
  const bottom = Math.floor(lo / step) * step;
  const top = Math.max(Math.ceil(hi / step) * step, bottom + step);
  const dots = samples.map((s) => ({ x: s.x, y: height * (1 - (scaled(s.value) - bottom) / (top - bottom)) }));
  const line = dots.map((d) => `${d.x},${d.y}`).join(" ");
  const plot = [
    svg("svg", { viewBox: `0 0 1 ${height}`, preserveAspectRatio: "none", height },
      svg("polygon", { class: "area", points: `${dots[0]?.x},${height} ${line} ${dots.at(-1)?.x},${height}` }), svg("polyline", { class: "line", points: line })),
    ...dots.slice(dots.length > 30 ? -1 : 0).map((d) => svg("circle", { class: "compute", cx: percent(d.x), cy: d.y, r: 3 })),
  ];
  return card("convergence", "Convergence", html("div", { class: "buttons" }, names.map((n) => button(n, withQuery({ metric: n }), n === name))),
    frame(points, multiples(bottom, top, step).map((t) => [(t - bottom) / (top - bottom), figure(logarithmic ? 10 ** t : t)]),
      (p) => `${name} ${valueOf(p) ?? "–"}`, plot));
}
