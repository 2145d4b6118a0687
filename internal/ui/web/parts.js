// The pieces that all views are made of.

import { html, svg } from "./dom.js";
import { count } from "./format.js";
import { route, withQuery } from "./route.js";

/** @import { Child } from "./dom.js" */

/** @param {string} id @param {string} title @param {Child} tools @param {Child[]} body */
export function card(id, title, tools, ...body) {
  return html("section", { class: "card", id }, html("div", { class: "card-head" }, html("h2", {}, title), tools), ...body);
}

/** @param {string} label @param {string} value @param {Child} detail */
export function tile(label, value, detail) {
  return html("div", { class: "tile" }, html("span", { class: "label" }, label), html("strong", {}, value), html("span", { class: "detail" }, detail));
}

/** @param {string} state */
export const badge = (state) => html("span", { class: "badge", "data-state": state }, state);

/** @param {string} text */
export const empty = (text) => html("p", { class: "empty" }, text);

/** A fainter line, if there is anything to say. @param {string | false | undefined} text */
export const detail = (text) => text && html("span", { class: "detail" }, text);

/** A line that is cut to fit, and whole on a hover or a tap. @param {string} text */
export const cut = (text) => html("span", { class: "detail cut", "data-tip": text }, text);

/** @param {[string, string][]} entries each a colour's class and its meaning */
export function legend(entries) {
  return html("ul", { class: "legend" }, entries.map(([colour, text]) => html("li", { class: colour }, text)));
}

/** A bar of parts side by side. @param {[string, number][]} parts each a colour's class and an amount @param {number} whole */
export function meter(parts, whole) {
  let x = 0;
  return svg("svg", { class: "meter", "aria-hidden": "true" }, parts.map(([colour, amount]) => {
    const width = whole > 0 ? (100 * amount) / whole : 0;
    x += width;
    return svg("rect", { class: colour, x: `${x - width}%`, width: `${width}%`, height: "100%" });
  }));
}

/**
 * A link that looks like a button; without an address it is disabled. Its key is its first word, since a count may follow.
 * @param {string} text @param {string | false} href @param {boolean} [current]
 */
export const button = (text, href, current) => html("a", { class: "button", href, "aria-current": current && "true", "data-key": text.split(" ")[0] }, text);

/**
 * @template T
 * @param {T[]} rows
 * @param {[string, string, (row: T) => Child][]} columns each a heading, a class and the cell's content
 * @param {(row: T) => string} [key] keeps the focus on a row's links when the rows change places
 */
export function table(rows, columns, key) {
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([heading, kind]) => html("th", { class: kind, scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", { "data-key": key?.(row) },
      columns.map(([heading, kind, cell]) => {
        const content = cell(row);
        return html("td", { class: kind, "data-label": content !== "–" && heading }, content);
      }))))));
}

/** @param {import("./api.js").Page<unknown>} page @param {string} parameter the one that holds the offset */
export function pager(page, parameter) {
  const end = page.offset + page.rows.length;
  return page.total > page.size && html("div", { class: "pager" },
    `${count(page.offset + 1)}–${count(end)} of ${count(page.total)}`,
    button("Previous", page.offset > 0 && withQuery({ [parameter]: Math.max(page.offset - page.size, 0) })),
    button("Next", end < page.total && withQuery({ [parameter]: end })));
}

/** The box whose text app.js keeps in the parameter q. @param {string} hint */
export const search = (hint) => html("input", { type: "search", placeholder: hint, "aria-label": hint, value: route().query.get("q") ?? "" });
