// The list of jobs.

import { html } from "./dom.js";
import { bytes, count, counted, duration, figure, hitRate, price, when } from "./format.js";
import { badge, button, card, cut, detail, empty, meter, pager, search, table, tile } from "./parts.js";
import { jobLink, route, withQuery } from "./route.js";

/** @import { Census, JobRow, JobsPage, Progress, State } from "./api.js" */

/** @type {State[]} */
const states = ["running", "pending", "succeeded", "failed", "cancelled"];

/** @param {Census} fleet */
export function fleetTiles(fleet) {
  return [
    tile("Slots in use", `${count(fleet.busy)} / ${count(fleet.slots)}`, meter([["compute", fleet.busy]], fleet.slots)),
    tile("Cached splits", bytes(fleet.cached), `of ${bytes(fleet.cache_limit)}`),
    tile("Fleet cost", price(fleet.cost), "per hour"),
  ];
}

/** @param {Progress} p */
export function progress(p) {
  const facts = [p.iteration && `iteration ${count(p.iteration)}`, p.step, `${count(p.done)} / ${count(p.tasks)}`];
  const left = !!p.seconds_left && `${p.at_most ? "at most" : "about"} ${duration(Math.ceil(p.seconds_left))} left in this ${p.of}`;
  return [detail(facts.filter(Boolean).join(" · ")), meter([["compute", p.share]], 1), detail(left)];
}

/** @param {JobRow} job */
function work(job) {
  if (job.progress) return [...progress(job.progress), detail(job.waiting && "waits for a worker")];
  return job.iterations ? counted(job.iterations, "iteration") : counted(job.tasks, "task");
}

/** @param {JobsPage} page */
function emptyStore(page) {
  return html("div", { class: "empty" }, html("p", {}, `No job has been submitted to ${page.store} yet. Try:`), html("pre", {}, page.example));
}

/** @param {JobsPage} page */
export function jobsView(page) {
  const chosen = route().query.get("state") ?? undefined;
  const all = states.reduce((sum, state) => sum + (page.states[state] ?? 0), 0);
  const filters = html("div", { class: "buttons" },
    button(`all ${count(all)}`, withQuery({ state: undefined, offset: undefined }), !chosen),
    states.map((state) => (state in page.states || state === chosen) &&
      button(`${state} ${count(page.states[state] ?? 0)}`, withQuery({ state, offset: undefined }), state === chosen)));
  return [
    html("div", { class: "tiles" },
      tile("Running jobs", count(page.states.running ?? 0), `${count(page.states.pending ?? 0)} pending`),
      tile("Workers", count(page.fleet.active), `${count(page.fleet.draining)} draining, ${count(page.fleet.lost)} lost`),
      fleetTiles(page.fleet)),
    card("jobs", "Jobs", [filters, search("Search jobs")],
      page.jobs.total === 0 ? (all ? empty("No job matches.") : emptyStore(page)) : table(page.jobs.rows, [
        ["Job", "wide", (j) => [html("a", { class: "name", href: jobLink(j.job) }, j.job), cut(`${j.name} ${j.input}`), j.error && cut(j.error)]],
        ["State", "", (j) => [badge(j.state), detail(!!j.sample && `on a ${figure(100 * j.sample)}% sample`)]],
        ["Progress", "progress", work],
        ["Submitted", "", (j) => [when(j.submitted), html("span", { class: "detail" }, [j.user, j.pool].filter(Boolean).join(" · "))]],
        ["Time", "number", (j) => duration(j.seconds)],
        ["Input", "number", (j) => bytes(j.input_bytes)],
        ["Cache hits", "number", (j) => hitRate(j.cache)],
        ["Cost", "number", (j) => price(j.cost.total)],
      ], (j) => j.job),
      pager(page.jobs, "offset")),
    html("p", { class: "detail", id: "store" }, `Store: ${page.store}`),
  ];
}
