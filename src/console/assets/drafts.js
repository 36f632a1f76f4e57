// Keeps what is typed into a task's form in this browser: through a reload, a closed tab, or signing in again.
// A draft goes when its task is finished, when its writer signs out, or after a week.

const PREFIX = "hooke draft ";
const KEPT_MS = 7 * 24 * 3600 * 1000;

/** @typedef {{name: string, value: string, label: string, shown: string}} Entry */
/** @typedef {{owner: string | undefined, at: number, entries: Entry[]}} Draft */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** @type {(form: HTMLElement) => Control[]} */
const controls = (form) => /** @type {Control[]} */ ([...form.querySelectorAll("input, select, textarea")]);

/** @type {(control: Control) => control is HTMLInputElement & {type: "radio" | "checkbox"}} */
const isChoice = (control) => control.matches("[type=radio], [type=checkbox]");

/** @type {() => [string, Draft][]} */
const drafts = () =>
  Object.entries(localStorage).flatMap(([key, text]) => (key.startsWith(PREFIX) ? [[key, JSON.parse(text)]] : []));

/** @type {(isOver: (draft: Draft) => boolean) => void} */
const forget = (isOver) => drafts().forEach(([key, draft]) => isOver(draft) && localStorage.removeItem(key));

/** @type {(control: Control) => Entry} */
function entry(control) {
  const label = control.closest(".question")?.firstElementChild?.firstChild?.textContent ?? "";
  const choice = control instanceof HTMLSelectElement ? control.selectedOptions[0] : control.closest(".options label");
  return { name: control.name, value: control.value, label, shown: choice?.textContent ?? control.value };
}

/** @type {(form: HTMLElement, key: string) => void} */
function save(form, key) {
  const entries = controls(form).filter((control) => !isChoice(control) || control.checked);
  localStorage.setItem(key, JSON.stringify({ owner: form.dataset.owner, at: Date.now(), entries: entries.map(entry) }));
}

/** @type {(form: HTMLElement, draft: Draft) => void} */
function restore(form, { entries }) {
  for (const control of controls(form)) {
    const values = entries.filter(({ name }) => name === control.name).map(({ value }) => value);
    if (isChoice(control)) control.checked = values.includes(control.value);
    else control.value = values[0] ?? control.value;
  }
}

/** Shows the draft of a task that has no form any more. @type {(place: HTMLElement, draft: Draft) => void} */
function showUnsent(place, { entries }) {
  for (const { label, shown } of entries.filter(({ value }) => value.trim())) {
    const row = document.createElement("div");
    row.append(
      Object.assign(document.createElement("dt"), { textContent: label }),
      Object.assign(document.createElement("dd"), { textContent: shown, className: "said" }),
    );
    place.querySelector("dl")?.append(row);
    place.hidden = false;
  }
}

const finished = document.querySelector("[data-finished]")?.getAttribute("data-finished");
forget(({ owner, at }) => owner === finished || at < Date.now() - KEPT_MS);

// The next person at this computer must not find them.
document.querySelector("#who")?.addEventListener("submit", () => forget(() => true));

const unsent = document.querySelector("[data-unsent]");
if (unsent instanceof HTMLElement) {
  drafts().forEach(([, draft]) => draft.owner === unsent.dataset.unsent && showUnsent(unsent, draft));
}

const form = document.querySelector("[data-draft]");
if (form instanceof HTMLElement) {
  const key = PREFIX + form.dataset.draft;
  const draft = localStorage.getItem(key);
  form.addEventListener("input", () => save(form, key));
  // What has just come back from the server is newer than any draft.
  if (draft && !("sent" in form.dataset)) restore(form, JSON.parse(draft));
  if (draft) save(form, key);
}
