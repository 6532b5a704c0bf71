// What the console's pages do beyond links and forms: stay up to date, and answer to keys.

/** How often a page loads itself with no hint, to move its times on. */
const IDLE_MS = 20_000;
const RECONNECT_MS = 5_000;

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * A page of this console, or nothing if it cannot be had now.
 * @param {string} url
 * @returns {Promise<Document | undefined>}
 */
async function load(url) {
  try {
    const response = await fetch(url, { redirect: "manual" });
    if (response.type === "opaqueredirect" || response.status === 401) {
      showConnection("bad", "Logged out: reload");
    }
    if (!response.ok) return undefined;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return undefined;
  }
}

/**
 * @param {string} tone
 * @param {string} text
 * @returns {void}
 */
function showConnection(tone, text) {
  for (const light of all("#connection")) {
    light.className = tone;
    if (light.textContent !== text) light.textContent = text;
  }
}

/**
 * What each live region held when the server last sent it, by its id.
 * @type {Map<string, string>}
 */
const served = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));

/**
 * Whether replacing `region` would take something from its reader.
 * @param {HTMLElement} region
 * @returns {boolean}
 */
function isInUse(region) {
  const boxes = [...region.querySelectorAll("textarea")];
  const selection = document.getSelection();
  const isSelected = selection?.isCollapsed === false && selection.containsNode(region, true);
  return isSelected || boxes.some((box) => box.value !== box.defaultValue);
}

/**
 * Keeps what was open, and the focus. A button never inherits it, since it may now mean more.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 * @returns {void}
 */
function replace(region, fresh) {
  const name = (/** @type {Element} */ one) =>
    one.matches("summary") ? one.parentElement?.id : one.getAttribute("href");
  const focus = document.activeElement;
  const focused = focus && region.contains(focus) ? name(focus) : null;
  for (const fold of region.querySelectorAll("details[id]")) {
    fresh.querySelector(`#${CSS.escape(fold.id)}`)?.toggleAttribute("open", fold.hasAttribute("open"));
  }
  region.replaceWith(fresh);
  if (focused) {
    all("a, summary", fresh).find((one) => name(one) === focused)?.focus({ preventScroll: true });
  }
}

let isLoading = false;
let isStale = false;

/** @returns {Promise<void>} */
async function refresh() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  while (isStale) {
    isStale = false;
    const page = await load(location.href);
    for (const fresh of page ? all("[data-live]", page) : []) {
      const region = document.getElementById(fresh.id);
      if (region && served.has(fresh.id) && served.get(fresh.id) !== fresh.innerHTML && !isInUse(region)) {
        served.set(fresh.id, fresh.innerHTML);
        replace(region, fresh);
      }
    }
    document.title = page?.title ?? document.title;
  }
  isLoading = false;
}

/**
 * A browser has few connections to one server, so only a tab in sight holds one.
 * @param {string} url
 * @returns {void}
 */
function stayLive(url) {
  /** @type {EventSource | undefined} */
  let hints;
  const connect = () => {
    if (document.hidden) {
      hints?.close();
    } else if (!hints || hints.readyState === EventSource.CLOSED) {
      hints = new EventSource(url);
      hints.onopen = () => showConnection("good", "Live");
      hints.onmessage = refresh;
      hints.onerror = () => {
        if (hints?.readyState === EventSource.CLOSED) void refresh();
        showConnection("wait", "Reconnecting");
      };
    }
  };
  connect();
  document.addEventListener("visibilitychange", connect);
  setInterval(connect, RECONNECT_MS);
  setInterval(refresh, IDLE_MS);
}

/**
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function checkChain(link) {
  const status = (await load(link.href))?.getElementById("chain");
  if (status) link.parentElement?.replaceWith(status);
}

/**
 * A key moves or opens, and never decides: that takes Enter on a button.
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onKey(event) {
  const focus = document.activeElement;
  if (event.key === "Escape" && focus instanceof HTMLElement) focus.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || focus?.matches("input, select, textarea")) return;
  if (event.key === "j" || event.key === "k") {
    const rows = all("[data-row]");
    const next = rows.findIndex((row) => row === focus) + (event.key === "j" ? 1 : -1);
    rows[Math.min(Math.max(next, 0), rows.length - 1)]?.focus();
    return;
  }
  const target = all("[aria-keyshortcuts]").find((one) => one.getAttribute("aria-keyshortcuts") === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  if (!target.matches("button")) target.click();
  if (target.matches("summary")) target.parentElement?.querySelector("textarea")?.focus();
}

/**
 * A login link has its token in the fragment, which is taken out of the history. It does not
 * replace a session unasked.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function logInFromLink(form) {
  const token = form.elements.namedItem("token");
  if (location.hash.length > 32 && token instanceof HTMLInputElement) {
    token.value = decodeURIComponent(location.hash.slice(1));
    history.replaceState(null, "", location.pathname + location.search);
    if (!document.getElementById("current")) form.submit();
  }
}

const source = document.getElementById("connection")?.dataset.source;
if (source && document.querySelector("main [data-live]")) stayLive(source);
const chain = document.querySelector("#chain > a");
if (chain instanceof HTMLAnchorElement) void checkChain(chain);
const login = document.getElementById("login");
if (login instanceof HTMLFormElement) {
  logInFromLink(login);
  addEventListener("hashchange", () => logInFromLink(login));
}
document.addEventListener("keydown", onKey);
