// Asks the server, with the token. The browser keeps that for this address alone, and no page shows it.

export class NotFound extends Error {}
export class NeedsToken extends Error {}

// A request that hangs is made again after this many milliseconds. The server gives up on the store sooner.
const patience = 20_000;
const tokenKey = `token ${location.pathname}`;

/** A token from the link or the form. It replaces the stored one only once the server has taken it. */
let offered = new URLSearchParams(location.search).get("token");
if (offered !== null) history.replaceState(null, "", location.pathname + location.hash);
let refused = false;

/** @param {string} token */
export function offer(token) {
  offered = token;
}

/** The last answer, which the server does not send again while it stands. */
let last = { url: "", tag: "", value: /** @type {unknown} */ (null) };

/** @param {string} url @param {AbortSignal} signal @returns {Promise<unknown>} */
export async function get(url, signal) {
  const token = offered ?? localStorage.getItem(tokenKey) ?? "";
  const headers = { "Whorl-Token": encodeURIComponent(token), ...(last.url === url && { "If-None-Match": last.tag }) };
  const response = await fetch(url, { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
  if (response.status === 401) {
    if (offered === null) throw new NeedsToken(refused ? "That is not this dashboard's token." : "");
    [offered, refused] = [null, true];
    return get(url, signal);
  }
  const missing = response.status === 404 || response.status === 400;
  if (!response.ok && response.status !== 304 && !missing) {
    // The server's own errors are plain text, where a proxy's may be a whole page.
    const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
    throw new Error(plain ? (await response.text()).trim() : `the proxy answers with status ${response.status}`);
  }
  if (offered === token) localStorage.setItem(tokenKey, token);
  [offered, refused] = [null, false];
  if (missing) throw new NotFound(await response.text());
  if (response.ok) last = { url, tag: response.headers.get("ETag") ?? "", value: await response.json() };
  return last.value;
}
