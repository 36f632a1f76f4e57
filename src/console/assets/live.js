// Keeps a live page up to date. It fetches the page again and changes only what differs,
// so that focus, scrolling and half-typed forms stay as they are.

const MIN_PAUSE_MS = 1000;
const TIMEOUT_MS = 15000;
/** What someone is filling in or about to click must not change under their hand. */
const IN_USE = ":popover-open, .held:hover, .held:focus-within";

/** @type {(node: Node | undefined) => string} */
const idOf = (node) => (node instanceof Element ? node.id : "");

/** @type {(shown: ChildNode, fresh: ChildNode) => void} */
function merge(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName) {
    return shown.replaceWith(fresh);
  }
  if (shown.matches(IN_USE)) return;
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const ids = new Set(children.map(idOf));
  for (const child of [...shown.children]) {
    if (child.id && !ids.has(child.id)) child.remove();
  }
  children.forEach((child, index) => {
    const old = shown.childNodes[index];
    if (old && idOf(old) === idOf(child)) merge(old, child);
    else shown.insertBefore(child, old ?? null);
  });
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
}

/** @type {() => Promise<void>} */
async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (answer.redirected) return location.reload();
  if (!answer.ok) throw new Error(answer.statusText);
  merge(document.body, new DOMParser().parseFromString(await answer.text(), "text/html").body);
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
