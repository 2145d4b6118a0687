// The workers, and the pools that share them.

import { html } from "./dom.js";
import { bytes, count, duration, figure, price } from "./format.js";
import { fleetTiles } from "./jobs.js";
import { badge, card, empty, meter, pager, search, table, tile } from "./parts.js";
import { jobLink } from "./route.js";

/** @param {string} text @param {string} colour @param {number} part @param {number} whole */
const gauge = (text, colour, part, whole) => [html("span", { class: "detail" }, text), meter([[colour, part]], whole)];

/** @param {import("./api.js").FleetPage} page */
export function fleetView(page) {
  const { fleet } = page;
  const anyWorker = fleet.active + fleet.draining + fleet.lost > 0;
  return [
    html("div", { class: "tiles" },
      tile("Workers", count(fleet.active), `${count(fleet.draining)} draining, ${count(fleet.lost)} lost`),
      tile("Wanted", count(page.wanted), "by the live jobs"),
      fleetTiles(fleet)),
    card("pools", "Pools", null, table(page.pools, [
      ["Pool", "name", (p) => p.name],
      ["Slots in use", "wide", (p) => gauge(`${figure(p.running)}, of a fair share of ${figure(p.fair_share)}`, "compute", p.running, fleet.slots)],
      ["Jobs", "number", (p) => count(p.jobs)],
      ["Held back", "number", (p) => count(p.waiting)],
      ["Weight", "number", (p) => figure(p.weight)],
      ["Minimum", "number", (p) => (p.min_share ? count(p.min_share) : "–")],
      ["Capacity", "number", (p) => (p.capacity ? `${figure(p.capacity)}%` : "–")],
      ["Policy", "", (p) => p.policy],
    ])),
    card("workers", "Workers", search("Search workers"),
      page.workers.total === 0 ? empty(anyWorker ? "No worker matches." : "No worker is here. “whorl worker” starts one.") : table(page.workers.rows, [
        ["Worker", "", (w) => [html("span", { class: "id" }, w.id), html("span", { class: "detail" }, `${w.host} · ${w.platform}`)]],
        ["State", "", (w) => badge(w.state)],
        ["Jobs", "wide", (w) => w.jobs.map((id) => html("a", { class: "job", "data-key": id, href: jobLink(id) }, id))],
        ["Slots", "gauge", (w) => gauge(`${w.busy} / ${w.slots}`, "compute", w.busy, w.slots)],
        ["Cache", "gauge", (w) => gauge(`${bytes(w.cached)} / ${bytes(w.cache_limit)}`, "load", w.cached, w.cache_limit)],
        ["Tasks", "number", (w) => count(w.tasks)],
        ["Up", "number", (w) => duration(w.seconds)],
        ["Per hour", "number", (w) => price(w.cost)],
      ], (w) => w.id),
      pager(page.workers, "offset")),
  ];
}
