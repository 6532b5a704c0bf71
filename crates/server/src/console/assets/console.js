// What the console's pages do beyond links and forms: stay up to date, keep what was typed, and answer to keys.

/** How often a page loads itself with no hint, to move its times on. */
const IDLE_MS = 20_000;
const RECONNECT_MS = 5_000;
/** How long a form that was sent ignores another click. */
const SENDING_MS = 10_000;
/** How long what was typed waits for its writer to log in again. */
const DRAFT_MS = 3_600_000;

let isLoggedOut = false;
let isConnected = false;
let hasLoaded = true;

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
    isLoggedOut = response.type === "opaqueredirect" || response.status === 401;
    if (!response.ok) return undefined;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return undefined;
  }
}

/**
 * Says "Live" only while all of the page is kept up to date.
 * @returns {void}
 */
function showConnection() {
  let [tone, text] = ["good", "Live"];
  if (isLoggedOut) [tone, text] = ["bad", "Logged out: reload"];
  else if (!isConnected || !hasLoaded) [tone, text] = ["wait", "Reconnecting"];
  else if (all("[data-live]").some(isInUse)) [tone, text] = ["wait", "Paused while you type or select"];
  for (const light of all("#connection")) {
    light.className = tone;
    if (light.textContent !== text) light.textContent = text;
  }
}

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/**
 * @param {ParentNode} within
 * @returns {Field[]}
 */
function fields(within) {
  return /** @type {Field[]} */ (all("input:not([type=hidden], [type=password]), textarea, select", within));
}

/**
 * @param {Field} field
 * @returns {boolean}
 */
function isTicked(field) {
  return field.matches("[type=checkbox], [type=radio]");
}

/**
 * @param {Field} field
 * @returns {boolean}
 */
function isChanged(field) {
  if (field instanceof HTMLSelectElement) {
    return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  }
  if (field instanceof HTMLInputElement && isTicked(field)) return field.checked !== field.defaultChecked;
  return field.value !== field.defaultValue;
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
  const selection = document.getSelection();
  const isSelected = selection?.isCollapsed === false && selection.containsNode(region, true);
  return isSelected || region.hasAttribute("data-held") || fields(region).some(isChanged);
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

/**
 * The regions that have been loaded and not yet put in, by their ids.
 * @type {Map<string, HTMLElement>}
 */
const latest = new Map();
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
    hasLoaded = page !== undefined;
    for (const fresh of page ? all("[data-live]", page) : []) {
      if (served.has(fresh.id)) latest.set(fresh.id, fresh);
    }
    document.title = page?.title ?? document.title;
    update();
  }
  isLoading = false;
}

/**
 * Puts in the latest of each region that is not in use.
 * @returns {void}
 */
function update() {
  for (const [id, fresh] of latest) {
    const region = document.getElementById(id);
    if (!region || isInUse(region)) continue;
    latest.delete(id);
    if (served.get(id) !== fresh.innerHTML) {
      served.set(id, fresh.innerHTML);
      replace(region, fresh);
    }
  }
  showConnection();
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
      hints.onopen = () => {
        isConnected = true;
        showConnection();
      };
      hints.onmessage = refresh;
      hints.onerror = () => {
        if (hints?.readyState === EventSource.CLOSED) void refresh();
        isConnected = false;
        showConnection();
      };
    }
  };
  connect();
  document.addEventListener("visibilitychange", connect);
  for (const event of ["input", "selectionchange"]) document.addEventListener(event, update);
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
  if (event.ctrlKey || event.metaKey || event.altKey || focus?.matches("input:not([type=checkbox], [type=radio]), select, textarea")) return;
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
 * A second click on a form that is on its way sends nothing.
 * @param {SubmitEvent} event
 * @returns {void}
 */
function onSubmit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  const release = () => (form.ariaBusy = null);
  setTimeout(release, SENDING_MS);
  addEventListener("pagehide", release, { once: true });
}

/** @typedef {{key: string, value: string, isText: boolean}} Typed */
/** @typedef {{page: string, until: number, typed: Typed[]}} Draft */

/**
 * The fields of the forms that change something, each under a key that it has again when the page is loaded again.
 * @returns {Map<string, Field>}
 */
function draftFields() {
  const found = new Map();
  for (const field of fields(document).filter((one) => one.form?.getAttribute("method") === "post")) {
    const kin = [...(field.form?.elements ?? [])];
    const button = kin.find((one) => one.matches("button[value]"))?.getAttribute("value");
    const step = field.form?.querySelector("[name=step]")?.getAttribute("value");
    const place = kin.filter((one) => one.getAttribute("name") === field.name).indexOf(field);
    found.set([button, step, field.name, place].join(), field);
  }
  return found;
}

/**
 * What was typed in a page is kept if the next page is a login or an error, and put back when its writer returns.
 * @returns {void}
 */
function keepDrafts() {
  const left = sessionStorage.getItem("draft");
  sessionStorage.removeItem("draft");
  const writer = document.getElementById("main")?.dataset.for;
  if (!writer) {
    if (left) localStorage.setItem("stepgate-draft", left);
    return;
  }
  const page = `${writer} ${location.pathname}`;
  /** @type {Draft | null} */
  const draft = JSON.parse(localStorage.getItem("stepgate-draft") ?? "null");
  if (draft && (draft.page === page || draft.until < Date.now())) {
    localStorage.removeItem("stepgate-draft");
    if (draft.until >= Date.now()) draft.typed.forEach(putBack);
  }
  addEventListener("pagehide", () => {
    const isKept = (/** @type {Field} */ field) => isChanged(field) || document.querySelector("[data-held]") !== null;
    const typed = [...draftFields()].filter(([, field]) => isKept(field)).map(([key, field]) => ({
      key,
      value: field instanceof HTMLInputElement && isTicked(field) ? String(field.checked) : field.value,
      isText: !isTicked(field) && !(field instanceof HTMLSelectElement),
    }));
    if (typed.length > 0) sessionStorage.setItem("draft", JSON.stringify({ page, until: Date.now() + DRAFT_MS, typed }));
  });
}

/**
 * A text whose field is gone is shown in a box of its own.
 * @param {Typed} typed
 * @returns {void}
 */
function putBack({ key, value, isText }) {
  const field = draftFields().get(key);
  if (field instanceof HTMLInputElement && isTicked(field)) {
    field.checked = value === "true";
  } else if (field) {
    field.value = value;
    field.closest("details")?.setAttribute("open", "");
  } else if (isText && value) {
    const label = Object.assign(document.createElement("label"), { textContent: "What you had typed" });
    label.append(Object.assign(document.createElement("textarea"), { value, readOnly: true }));
    document.getElementById("main")?.prepend(label);
  }
}

/**
 * A login link is opened in a tab of its own, and still leads to the page that asked for a login.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function keepWayOn(form) {
  const next = form.elements.namedItem("next");
  if (!(next instanceof HTMLInputElement)) return;
  /** @type {{page: string, until: number} | null} */
  const kept = JSON.parse(localStorage.getItem("stepgate-next") ?? "null");
  if (next.value) localStorage.setItem("stepgate-next", JSON.stringify({ page: next.value, until: Date.now() + DRAFT_MS }));
  else if (kept && kept.until > Date.now() && location.hash) next.value = kept.page;
}

/**
 * A login link has its token in the fragment, which is taken out of the history. It does not
 * replace a session unasked.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function logInFromLink(form) {
  const token = form.elements.namedItem("token");
  try {
    keepWayOn(form);
  } catch {
    // With no storage, the link leads to the inbox.
  }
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
  addEventListener("hashchange", () => logInFromLink(login));
  logInFromLink(login);
}
document.addEventListener("keydown", onKey);
document.addEventListener("submit", onSubmit);
// A browser may be set to refuse all storage.
try {
  keepDrafts();
  if (source) localStorage.removeItem("stepgate-next");
} catch {
  // Nothing is kept then.
}
