// One job, and one of its tasks.

import { convergence, iterationTime, phasesOf } from "./charts.js";
import { html } from "./dom.js";
import { bytes, count, counted, duration, figure, hitRate, price, taskName, when } from "./format.js";
import { progress } from "./jobs.js";
import { badge, card, detail, empty, legend, meter, pager, table, tile } from "./parts.js";
import { plan } from "./plan.js";
import { jobLink, taskLink } from "./route.js";
import { timeline } from "./timeline.js";

/** @import { Attempt, JobPage, Step } from "./api.js" */

/** @param {JobPage} job */
function tiles(job) {
  const { cache, cost, requests } = job;
  const done = job.steps.reduce((sum, step) => sum + step.done, 0);
  return html("div", { class: "tiles" },
    tile("Time", duration(job.seconds), `${duration(cost.slot_seconds)} of slot time`),
    job.iterations > 0 && tile("Iterations", count(job.iterations), `median ${duration(job.median_iteration)}`),
    tile("Tasks done", count(done), `${counted(job.workers.total, "worker")}${job.failures ? `, ${counted(job.failures, "failure")}` : ""}`),
    cache.hits + cache.disk_hits + cache.misses > 0 &&
      tile("Cache hits", hitRate(cache), `${count(cache.misses)} missed${cache.disk_hits ? `, ${count(cache.disk_hits)} from disk` : ""}`),
    tile("Storage requests", count(cost.requests), html("span", {
      "data-tip": `blob ${count(requests.blob)}\ntable ${count(requests.table)}\nqueue ${count(requests.queue)}\n` +
        `read ${bytes(cost.bytes_read)}\nwritten ${bytes(cost.bytes_written)}`,
    }, `${bytes(cost.bytes_read + cost.bytes_written)} of blobs moved`)),
    tile("Cost", price(cost.total), `${price(cost.storage)} for storage`));
}

/** @param {JobPage} job */
function notices(job) {
  /** @param {string} id @param {string} text */
  const notice = (id, text) => html("p", { class: "notice", id }, text);
  return html("div", { class: "notices" },
    job.error && html("p", { class: "notice bad", id: "error" }, job.error, job.culprit && [
      html("a", { href: taskLink(job.job, job.culprit) }, "See its attempts"),
      html("span", { class: "detail" }, `“whorl rerun ${job.job}” runs the task alone, on your machine.`),
    ]),
    job.waiting && notice("waiting", `Waiting for a worker: ${job.waiting}.`),
    job.held_back && notice("held-back", `Waiting for its turn: ${job.held_back}.`),
    job.straggler && notice("straggler", `Slow in ${job.straggler.text}.`),
    !!job.sample && notice("sample", `This job reads a sample: about ${figure(100 * job.sample)}% of its input.`),
    job.partial && notice("partial", "Reading this job's history. The figures below are not complete yet."));
}

/** The figures that the job itself reported last, with all their digits. @param {JobPage} job */
function result(job) {
  const metrics = Object.entries(job.metrics ?? {});
  return (metrics.length > 0 || !!job.overview) && card("result", job.state === "succeeded" ? "Result" : "Latest figures",
    metrics.map(([name, value]) => html("span", { class: "metric" }, `${name} `, html("strong", {}, String(value)))),
    job.overview && html("pre", { class: "overview" }, job.overview));
}

/** @param {JobPage} job */
function attempts(job) {
  return job.attempts.total > 0 && card("attempts", "Failures, recoveries and logs", null,
    table(job.attempts.rows, [
      ["Task", "", (a) => html("a", { class: "name", href: taskLink(job.job, a) }, `${a.step}, ${taskName(a.task)}`)],
      ["Message", "wide", (a) => [html("span", { class: "message" }, a.summary ?? (a.from && `taken over from ${a.from}`)), detail(a.input)]],
      ["Outcome", "", (a) => badge(a.outcome)],
      ["Worker", "id", (a) => a.worker],
      ["Started", "", (a) => when(a.start)],
    ], (a) => taskLink(job.job, a)),
    pager(job.attempts, "attempts"));
}

/** @param {JobPage} job */
function steps(job) {
  const phases = phasesOf(job.steps.map((s) => s.phases));
  const longest = Math.max(...job.steps.map((s) => s.seconds));
  /** @param {Step} s */
  const time = (s) => html("div", { "data-tip": phases.map((p) => `${p} ${duration(s.phases[p])}`).join("\n") },
    duration(s.seconds), meter(phases.map((p) => [p, s.phases[p]]), longest));
  /** @param {number} records @param {number} size */
  const volume = (records, size) => (records || size ? [records > 0 && counted(records, "record"), detail(size > 0 && bytes(size))] : "–");
  return job.steps.length > 0 && card("steps", "Steps", legend(phases.map((phase) => [phase, phase])), table(job.steps, [
    ["Step", "", (s) => [html("span", { class: "name" }, s.step), detail(s.runs > 1 && counted(s.runs, "run"))]],
    ["Tasks", "number", (s) => (s.open ? `${count(s.done)} / ${count(s.tasks)}` : count(s.tasks))],
    ["Time", "progress", time],
    ["In", "number", (s) => volume(s.records_in, s.bytes_in)],
    ["Out", "number", (s) => volume(s.records_out, s.bytes_out)],
    ["Spills", "number", (s) => (s.spills ? [count(s.spills), detail(bytes(s.spilled_bytes))] : "–")],
    ["Median task", "number", ({ task_seconds: t }) => (t ? [duration(t.median), detail(t.min < t.max && `${duration(t.min)} to ${duration(t.max)}`)] : "–")],
    ["Slowest task", "wide slowest", ({ slowest: t }) => (t ? [`${duration(t.seconds)}, ${taskName(t.task)} on ${t.worker}`, detail(t.input)] : "–")],
  ]));
}

/** @param {JobPage} job */
function workers(job) {
  return job.workers.total > 0 && card("workers", "Workers", null, table(job.workers.rows, [
    ["Worker", "id", (w) => w.id],
    ["Tasks", "number", (w) => count(w.tasks)],
    ["Load", "number", (w) => duration(w.load)],
    ["Compute", "number", (w) => duration(w.compute)],
    ["Cache hits", "number", hitRate],
  ]), pager(job.workers, "workers"));
}

/** @param {JobPage} job */
export function jobView(job) {
  const facts = [job.input_bytes > 0 && bytes(job.input_bytes), `submitted ${when(job.submitted)}${job.user ? ` by ${job.user}` : ""}`, job.pool && `pool ${job.pool}`];
  return [
    html("div", { class: "heading" },
      html("div", {}, html("h1", {}, job.job, badge(job.state)),
        html("p", {}, html("span", { class: "name" }, `${job.name} ${job.input}`), ` · ${facts.filter(Boolean).join(" · ")}`)),
      job.progress && html("div", { class: "progress" }, progress(job.progress))),
    notices(job),
    tiles(job),
    timeline(job),
    job.losses.total > 0 && card("losses", "Lost workers", null,
      job.losses.rows.map((loss) => html("p", { class: "note" }, `${when(loss.time)}: ${loss.text}`)), pager(job.losses, "losses")),
    job.points.length > 0 && html("div", { class: "pair", id: "charts" }, iterationTime(job.points), convergence(job.points)),
    result(job),
    steps(job),
    attempts(job),
    html("div", { class: "pair" },
      plan(job),
      workers(job),
      job.counters.total > 0 && card("counters", "Counters", null,
        table(job.counters.rows, [["Counter", "wide", (c) => c.name], ["Value", "number", (c) => count(c.value)]]), pager(job.counters, "counters")),
      job.notes && card("notes", "Notes", null, job.notes.map((note) => html("p", { class: "note" }, note)))),
  ];
}

/** @param {string} id @param {Attempt[]} tries */
export function taskView(id, tries) {
  const last = tries[0];
  /** @param {string} title @param {string} kind @param {string | undefined} text */
  const section = (title, kind, text) => (text ? [html("h3", {}, title), html("pre", { class: kind }, text)] : []);
  return [
    html("div", { class: "heading" }, html("div", {},
      html("h1", {}, html("a", { href: jobLink(id) }, id), last && `/ ${last.step}, ${taskName(last.task)}`),
      html("p", { id: "input" }, last?.input))),
    !last && empty("This task has no failure or log."),
    ...tries.map((a, i) => card(`attempt-${i}`, `On ${a.worker}`,
      [html("span", { class: "detail" }, [a.from ? `taken over from ${a.from}` : a.kind, when(a.start), a.seconds && duration(a.seconds)].filter(Boolean).join(" · ")), badge(a.outcome)],
      section("Error", "error", a.error), section("Log", "log", a.log), section("Stack", "stack", a.stack))),
  ];
}
