// The address after # holds all of the page's state, so every view can be linked to.

export function route(hash = location.hash) {
  const [path = "", ...query] = hash.slice(1).split("?");
  return { parts: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

/**
 * Links to this view with some parameters changed; undefined removes one.
 * @param {Record<string, string | number | undefined>} changes
 */
export function withQuery(changes) {
  const { parts, query } = route();
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) query.delete(name);
    else query.set(name, String(value));
  }
  return `#/${parts.join("/")}${query.size ? `?${query}` : ""}`;
}

/** @param {string} id */
export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;

/** @param {string} id @param {import("./api.js").TaskRef} at */
export const taskLink = (id, at) => `${jobLink(id)}/tasks/${at.stage}/${at.task}`;
