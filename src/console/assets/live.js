// Keeps a live page up to date. It fetches the page again and changes only what differs,
// so that focus, scrolling and half-typed forms stay as they are. If one part of the page has `data-refresh`, only that
// part is fetched, from there. A part with `data-kept` answers a form, so no fresh page has it, and it is left alone.

const MIN_PAUSE_MS = 1000;
const TIMEOUT_MS = 15000;
/** What someone is filling in or about to click must not change under their hand. */
const IN_USE = ":popover-open, .held:hover, .held:has(:focus-visible, :popover-open)";
/** A page that answers a form holds what was typed into it, which a fresh page knows nothing of. */
const IS_AN_ANSWER = document.querySelector("[data-kept]") !== null;
const TYPED_INTO = "input:not([type=hidden]), select, textarea";

/** @type {(node: Node | undefined) => string} */
const idOf = (node) => (node instanceof Element ? node.id : "");

/** @type {(shown: ChildNode, fresh: ChildNode) => void} */
function merge(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName) {
    return shown.replaceWith(fresh);
  }
  if (shown.matches(IN_USE)) return;
  const isSameField = shown.matches(TYPED_INTO) && shown.getAttribute("name") === fresh.getAttribute("name");
  if (IS_AN_ANSWER && isSameField) return;
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const ids = new Set(children.map(idOf));
  const olds = [...shown.childNodes].filter((old) => {
    if (old instanceof Element && old.hasAttribute("data-kept") && !ids.has(old.id)) return false;
    if (idOf(old) && !ids.has(idOf(old))) old.remove();
    return old.parentNode;
  });
  let next = 0;
  for (const child of children) {
    const old = olds[next];
    if (old && idOf(old) === idOf(child)) merge(olds[next++], child);
    else shown.insertBefore(child, old ?? null);
  }
  olds.slice(next).forEach((old) => old.remove());
}

/** @type {() => Promise<void>} */
async function refresh() {
  const part = document.querySelector("[data-refresh]");
  const address = part?.getAttribute("data-refresh") ?? location.href;
  const answer = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  // The session has ended or the page has gone, which loading it will show. A reload would send a form again.
  if (answer.redirected || [403, 404].includes(answer.status)) return location.replace(location.pathname + location.search);
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").body;
  merge(part ?? document.body, (part && fresh.firstChild) ?? fresh);
  document.body.classList.remove("stale");
}

/** @type {() => Promise<void>} */
async function tick() {
  const live = document.querySelector("#live");
  if (!(live instanceof HTMLInputElement)) return;
  const began = performance.now();
  if (live.checked && !document.hidden && !getSelection()?.toString()) {
    await refresh().catch(() => document.body.classList.add("stale"));
  }
  // A page that is slow to make is asked for less often.
  setTimeout(tick, Math.min(TIMEOUT_MS, Math.max(MIN_PAUSE_MS, 5 * (performance.now() - began))));
}

setTimeout(tick, MIN_PAUSE_MS);

// Pages are made on the server, which shows times and counts days in this zone. The sign-in page sets it first.
document.cookie = `hooke_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; Path=/console; Max-Age=86400; SameSite=Lax`;

// The second half of a double click can land on what the first has opened or loaded, which nobody has read yet.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("#actions :is(button, .backdrop)")) {
    event.preventDefault();
  }
});
