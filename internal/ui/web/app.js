// Shows the view that the address names, and keeps it current.

import { html, update } from "./dom.js";
import { fleetView } from "./fleet.js";
import { duration } from "./format.js";
import { jobView, taskView } from "./job.js";
import { jobsView } from "./jobs.js";
import { card, empty } from "./parts.js";
import { route, withQuery } from "./route.js";
import { get, NeedsToken, NotFound, offer } from "./server.js";

/** @import { Attempt, FleetPage, JobPage, JobsPage } from "./api.js" */
/** @typedef {{title: string, content: import("./dom.js").Child[], again: number}} View */

// Milliseconds between refreshes of what is changing, and of what probably is not.
const soon = 1000;
const later = 2000;
// A warning shows once the data is this old, and a request has been under way for this long.
const staleAfter = 3200;
const slowAfter = 1000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {AbortSignal} signal @returns {Promise<View>} */
async function load(signal) {
  const { parts: [section, id, , stage, task], query } = route();
  /** @param {string} path */
  const api = (path) => get(`api/${path}?${query}`, signal);
  if (section === "fleet") {
    return { title: "Workers", content: fleetView(/** @type {FleetPage} */ (await api("fleet"))), again: soon };
  }
  if (id && stage && task) {
    return { title: id, content: taskView(id, /** @type {Attempt[]} */ (await api(`jobs/${id}/tasks/${stage}/${task}`))), again: later };
  }
  if (id) {
    const job = /** @type {JobPage} */ (await api(`jobs/${id}`));
    return { title: `${job.job} ${job.state}`, content: jobView(job), again: job.progress || job.partial ? soon : later };
  }
  return { title: "Jobs", content: jobsView(/** @type {JobsPage} */ (await api("jobs"))), again: soon };
}

/** @param {string} complaint */
function tokenForm(complaint) {
  return card("sign-in", "This dashboard needs its token", null,
    html("p", {}, "Open the link that “whorl ui” printed, or enter the token that it was given in WHORL_UI_TOKEN or --token."),
    html("form", { class: "buttons" },
      html("input", { type: "password", id: "token", "aria-label": "Token", placeholder: "Token", autocomplete: "current-password", required: "", autofocus: "" }),
      html("button", { class: "button" }, "Open")),
    complaint && html("p", { class: "notice bad", role: "alert" }, complaint));
}

let request = new AbortController();
let timer = 0;
/** @type {string | undefined} */
let shownPath;
// When the data on show arrived, and when the oldest unanswered request began. Each is 0 if there is none.
let shownAt = 0;
let askedAt = 0;
let failure = "";
/** Where the page was scrolled to when the user left each address. @type {Map<string, number>} */
const scrolled = new Map();
/** Where to scroll to once the new view is there. @type {number | undefined} */
let scrollTarget;

/** @param {string} title @param {import("./dom.js").Child[]} content */
function show(title, content) {
  const { parts } = route();
  if (parts.join("/") !== shownPath) {
    shownPath = parts.join("/");
    byId("page").replaceChildren();
    byId("tip").hidden = true;
  }
  const focused = document.activeElement;
  update(byId("page"), html("main", { id: "page" }, ...content));
  // A row that changes its place loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = `${title} · Whorl`;
  byId("to-jobs").ariaCurrent = parts[0] === "fleet" ? null : "page";
  byId("to-fleet").ariaCurrent = parts[0] === "fleet" ? "page" : null;
}

/** Warns if the page is not current. It has its own timer, since a stopped server leaves a request neither answered nor failed. */
function checkAge() {
  const now = Date.now();
  const slow = askedAt > 0 && now - askedAt > slowAfter;
  if ((slow || failure) && route().parts.join("/") !== shownPath) {
    show("Waiting", [empty("Waiting for data…")]);
    shownAt = 0;
  }
  const cause = failure || (slow && now - shownAt > staleAfter && "no answer from the server or its store");
  const age = shownAt ? `This data is ${duration(Math.round((now - shownAt) / 1000))} old.` : "No data has arrived yet.";
  update(byId("trouble"), html("p", { id: "trouble", role: "alert" }, cause && [`Not up to date: ${cause}. `, html("span", { "aria-live": "off" }, age)]));
}

async function refresh() {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  askedAt ||= Date.now();
  const view = await load(signal).catch((/** @type {Error} */ error) => {
    if (error instanceof NotFound) return { title: "Not found", content: [empty(error.message)], again: later };
    if (error instanceof NeedsToken) return { title: "Token", content: [tokenForm(error.message)], again: later };
    return error;
  });
  if (signal.aborted) return;
  if (view instanceof Error) {
    failure = view instanceof TypeError || view instanceof DOMException ? "the server cannot be reached" : view.message;
  } else {
    show(view.title, view.content);
    if (scrollTarget !== undefined) scrollTo(0, scrollTarget);
    [shownAt, askedAt, failure, scrollTarget] = [Date.now(), 0, "", undefined];
  }
  checkAge();
  if (!document.hidden) timer = setTimeout(refresh, view instanceof Error ? soon : view.again); // a hidden tab costs no storage requests
}

// A link opens another view or another page of a list at its top. Back and Forward return to where the user was.
history.scrollRestoration = "manual";
history.replaceState("visited", "");
addEventListener("hashchange", ({ oldURL }) => {
  const [before, now] = [route(new URL(oldURL).hash), route()];
  scrolled.set(oldURL, scrollY);
  if (before.parts.join("/") !== now.parts.join("/") || before.query.get("offset") !== now.query.get("offset")) {
    scrollTarget = history.state === "visited" ? (scrolled.get(location.href) ?? 0) : 0;
  }
  history.replaceState("visited", "");
  void refresh();
});
document.addEventListener("visibilitychange", refresh);

addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.type !== "search") return;
  // A search is one step of the history, however many letters it has.
  const address = withQuery({ q: target.value || undefined, offset: undefined });
  if (route().query.has("q")) history.replaceState("visited", "", address);
  else history.pushState("visited", "", address);
  void refresh();
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  offer(field.value.trim());
  field.value = "";
  void refresh();
});

/** Shows the value under the pointer. A finger does not hover, so a tap shows it too. @param {PointerEvent} event */
function showTip({ target, clientX, clientY }) {
  const tip = byId("tip");
  const text = target instanceof Element && target.closest("[data-tip]")?.getAttribute("data-tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0"; // so that its width does not depend on where it was
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY + tip.offsetHeight + 24 > innerHeight ? clientY - tip.offsetHeight - 10 : clientY + 16}px`;
}
addEventListener("pointermove", showTip);
addEventListener("pointerup", showTip);
addEventListener("pointercancel", () => (byId("tip").hidden = true)); // the finger scrolls

setInterval(checkAge, 200);
void refresh();
