// A job's plan: its inputs and steps from top to bottom, with a line from each to the steps that read it.

import { html, svg } from "./dom.js";
import { counted } from "./format.js";
import { card } from "./parts.js";

/** @import { JobPage, PlanStep } from "./api.js" */
/** @typedef {{source: number, readers: number[], top: number, bottom: number, lane: number}} Line Its numbers but the lane are rows. */

const laneWidth = 10;

/**
 * Gives a line to each row that some step reads, in the first lane that is free for all of its length.
 * @param {string[]} names @param {(string[] | undefined)[]} reads what each row reads
 */
function linesOf(names, reads) {
  /** @type {Line[]} */
  const lines = [];
  names.forEach((name, source) => {
    const readers = reads.flatMap((read, row) => (read?.includes(name) ? [row] : []));
    const [top, bottom] = [Math.min(source, ...readers), Math.max(source, ...readers)];
    const taken = new Set(lines.filter((line) => line.top <= bottom && line.bottom >= top).map((line) => line.lane));
    let lane = 0;
    while (taken.has(lane)) lane++;
    if (readers.length > 0) lines.push({ source, readers, top, bottom, lane });
  });
  return lines;
}

/** Draws what lies beside one row, so that rows may have any height. Lines enter above its middle and leave below. @param {Line[]} lines @param {number} row */
function gutter(lines, row) {
  const width = laneWidth * (Math.max(0, ...lines.map((line) => line.lane)) + 2);
  return svg("svg", { width, "aria-hidden": "true" }, lines.filter((line) => line.top <= row && row <= line.bottom).map((line) => {
    const x = width - laneWidth * (line.lane + 2) + 2;
    const reads = line.readers.includes(row);
    const y = reads ? "35%" : "70%";
    return svg("g", {},
      svg("line", { x1: x, x2: x, y1: row === line.top ? y : 0, y2: row === line.bottom ? y : "100%" }),
      (reads || row === line.source) && svg("line", { x1: x, x2: width, y1: y, y2: y }),
      reads && svg("svg", { x: width, y }, svg("path", { d: "M0 0l-6 -4v8z" })));
  }));
}

/** @param {PlanStep} step @param {boolean} current */
function box(step, current) {
  const facts = [
    step.kind, step.reads && `reads ${step.reads.join(", ")}`, step.fused && `runs ${step.fused.join(", ")}`, step.if_needed && "only if needed",
    step.loop && `in loop ${step.loop}${step.most_runs ? `, at most ${counted(step.most_runs, "run")}` : ""}`,
  ];
  return html("div", { class: step.loop ? "box looped" : "box", "aria-current": current && "step" },
    html("span", { class: "name" }, step.step), html("span", { class: "detail" }, facts.filter(Boolean).join(" · ")),
    step.cached && html("span", { class: "badge load" }, "cached"), step.stores && html("span", { class: "badge recovered" }, `stores ${step.stores}`));
}

/** @param {JobPage} job */
export function plan({ plan: steps, steps: run }) {
  if (!steps) return false;
  const names = steps.map((step) => step.step);
  const inputs = [...new Set(steps.flatMap((step) => step.reads ?? []))].filter((name) => !names.includes(name));
  const lines = linesOf([...inputs, ...names], [...inputs.map(() => undefined), ...steps.map((step) => step.reads)]);
  const current = run.find((step) => step.open)?.step;
  const boxes = [...inputs.map((name) => html("div", { class: "box input" }, name)), ...steps.map((step) => box(step, step.step === current))];
  return card("plan", "Plan", null, html("ol", { class: "plan" }, boxes.map((content, row) => html("li", {}, gutter(lines, row), content))));
}
