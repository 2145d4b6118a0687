// What each worker ran, and when.

import { multiples, percent, roundStep } from "./charts.js";
import { html, svg } from "./dom.js";
import { count, duration } from "./format.js";
import { button, card, empty, legend, pager } from "./parts.js";
import { taskLink, withQuery } from "./route.js";

/** @import { Bar, JobPage, Mark, Timeline } from "./api.js" */

/** @type {[string, string][]} */
const kinds = [
  ["compute", "task"], ["loading", "loading"], ["stolen", "stolen"], ["duplicate", "duplicate"], ["retry", "retry"], ["recovered", "recovered"], ["failed", "failed"],
  ["lost", "worker lost"], ["left", "worker left"],
];

/** @param {Bar} bar @returns {string} */
const colourOf = (bar) => bar.kind ?? "compute";

/** @param {Mark | undefined} mark */
const stageName = (mark) => (mark ? `${mark.step}${mark.iteration ? `, iteration ${count(mark.iteration)}` : ""}` : "");

/** @param {Timeline} t */
function controls(t) {
  /** A window that reaches the end follows the job. @param {number} first @param {number} stages */
  const to = (first, stages) => withQuery({ first: first + stages < t.total ? Math.max(first, 0) : undefined, stages: stages < t.most ? stages : undefined });
  /** @param {number} stages */
  const zoom = (stages) => to(t.first, stages);
  const later = t.first + t.stages < t.total;
  return html("div", { class: "pager" },
    `Stages ${count(t.first)}–${count(t.first + t.stages - 1)} of ${count(t.total)}`,
    button("Zoom in", t.stages > 1 && zoom(Math.ceil(t.stages / 3))),
    button("Zoom out", t.stages < t.most && zoom(Math.min(t.stages * 3, t.most))),
    t.stages < t.total && [
      button("First", t.first > 0 && to(0, t.stages)),
      button("Earlier", t.first > 0 && to(t.first - t.stages, t.stages)),
      button("Later", later && to(t.first + t.stages, t.stages)),
      button("Latest", later && to(t.total, t.stages)),
    ]);
}

/** @param {JobPage} job */
export function timeline(job) {
  const t = job.timeline;
  const lanes = t.lanes.rows;
  if (lanes.length === 0) return card("timeline", "Timeline", null, empty("No task has run here yet."), t.total > 1 && controls(t));

  const span = t.to - t.from || 1e-3;
  const perLetter = 6.5 / Math.max(Math.min(innerWidth, 1368) - (innerWidth > 720 ? 200 : 50), 100); // as a share of the lanes' width
  /** @param {number} time */
  const x = (time) => percent((time - t.from) / span);
  const marks = new Map(t.marks.map((m) => [m.stage, m]));
  // Every other stage is shaded.
  const bands = t.marks.flatMap((m, i) => {
    const from = Math.max(m.at, t.from);
    const to = Math.min(t.marks[i + 1]?.at ?? t.to, t.to);
    return to > from ? [{ mark: m, from, share: (to - from) / span }] : [];
  });
  const shading = () => bands.map((b) => b.mark.stage % 2 === 1 && svg("rect", { class: "band", x: x(b.from), width: percent(b.share), height: "100%" }));

  // A stage is headed by its step, and an iteration by its number, wherever there is room.
  function headings() {
    const every = roundStep(Math.max(new Set(t.marks.map((m) => m.iteration)).size, 12), 12);
    let free = 0;
    return bands.map(({ mark, from, share }) => {
      const at = (from - t.from) / span;
      const named = !mark.iteration || share > perLetter * (stageName(mark).length + 1);
      const text = named ? stageName(mark) : count(mark.iteration);
      const width = perLetter * (text.length + 1);
      const opens = marks.get(mark.stage - 1)?.iteration !== mark.iteration;
      const left = Math.max(at, free);
      if (named ? left + width > at + share : left > at || !opens || (mark.iteration > 1 && mark.iteration % every !== 0)) return null;
      free = left + width;
      return svg("text", { x: percent(left), dx: 2, y: 12, "data-tip": stageName(mark) }, text);
    });
  }

  /** @param {Bar} bar @param {number} pitch */
  function draw(bar, pitch) {
    if (bar.kind === "lost" || bar.kind === "left") {
      const told = `${bar.kind === "lost" ? "The worker was lost" : "The worker left"}\n${stageName(marks.get(bar.stage))}`;
      return svg("circle", { class: `bar ${bar.kind}`, "data-tip": told, cx: x(bar.from), cy: "50%", r: 6 });
    }
    const tip = [`${bar.tasks}${bar.kind ? ` (${bar.kind})` : ""}`, stageName(marks.get(bar.stage)), `${duration(bar.to - bar.from)}${bar.running ? " so far" : ""}`];
    const rect = svg("rect", {
      class: `bar ${colourOf(bar)}${bar.running ? " running" : ""}`, "data-tip": tip.filter(Boolean).join("\n"), rx: 2,
      x: x(bar.from), width: percent(Math.max((bar.to - bar.from) / span, bar.kind ? 0.004 : 0.001)), y: 4 + bar.row * pitch, height: pitch - 2,
    });
    return bar.kind === "failed" ? svg("a", { href: taskLink(job.job, bar), "aria-label": tip[0] }, rect) : rect;
  }

  const shown = new Set(lanes.flatMap((lane) => lane.bars.map(colourOf)));
  return card("timeline", "Timeline", legend(kinds.filter(([colour]) => shown.has(colour))),
    html("div", { class: "lanes" },
      html("span"),
      svg("svg", { height: 18 }, headings()),
      lanes.flatMap((lane) => {
        const pitch = lane.rows > 2 ? 9 : lane.rows > 1 ? 12 : 20;
        return [html("span", { class: "id" }, lane.worker),
          svg("svg", { class: "lane", height: lane.rows * pitch + 6 }, shading(), lane.bars.map((bar) => draw(bar, pitch)))];
      }),
      html("span", { class: "detail", "data-tip": "The axis starts this long after the job's submission." }, `+${duration(Math.max(t.from, 0))}`),
      svg("svg", { height: 20 }, multiples(0, span * 0.97, roundStep(span, Math.min(0.1 / perLetter, 8))).map((at) => svg("text", { class: at > 0 && "x", x: percent(at / span), y: 15 }, duration(at))))),
    html("div", { class: "card-foot" }, pager(t.lanes, "lanes"), controls(t)));
}
