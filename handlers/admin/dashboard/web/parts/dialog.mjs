// Forms in modal dialogs, their fields, and the note that follows a success.
import { ApiError } from "../lib/api.mjs";
import { h, render } from "../lib/dom.mjs";
import { sentence } from "../lib/format.mjs";
import { refresh } from "../lib/live.mjs";
import { button, notice, optionsOf } from "./widgets.mjs";

/** @import {Props, Tree} from "../lib/dom.mjs" */
/** @import {Option} from "./widgets.mjs" */
/**
 * @typedef {Record<string, any>} Values By the fields' names. A box that is not ticked is absent.
 * @typedef {object} Dialog
 * @property {string} title
 * @property {(values: Values) => unknown} body Drawn again at each input.
 * @property {string} [confirm] The label of the button that submits.
 * @property {(values: Values) => Promise<string | Dialog>} [submit] Gives what to tell the user, or the next dialog.
 * @property {(values: Values) => Promise<string>} [preview] Says what submitting would do.
 * @property {boolean} [destroys]
 * @property {"wide" | "widest"} [width]
 */

const TOAST_MS = 6000;
const PREVIEW_PAUSE_MS = 200;
let lastId = 0;

/** @param {string} text */
export function toast(text) {
  const element = document.createElement("div");
  render(element, text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** @param {Dialog} dialog */
export function openDialog({ title, body, confirm, submit, preview, destroys, width }) {
  const element = document.createElement("dialog");
  const titleId = `dialog-${++lastId}`;
  let problem = "";
  let outlook = "";
  let busy = false;
  let previewTimer = 0;

  const values = () => Object.fromEntries(new FormData(element.querySelector("form") ?? undefined));

  function draw() {
    render(
      element,
      h(
        "form",
        { onsubmit, oninput },
        h("h2", { id: titleId }, title),
        h("div", { class: "fields" }, body(values()), preview && h("p", { class: "outlook", role: "status" }, outlook)),
        problem ? notice("critical", problem) : null,
        h(
          "footer",
          null,
          button(submit ? "Cancel" : "Close", () => element.close(), { autofocus: Boolean(destroys) }),
          submit && h("button", { class: destroys ? "danger" : "primary", "aria-disabled": busy && "true" }, confirm),
        ),
      ),
    );
  }

  function oninput() {
    problem = outlook = "";
    draw();
    if (!preview) return;
    clearTimeout(previewTimer);
    const mine = (previewTimer = setTimeout(async () => {
      const text = await preview(values()).catch((error) => sentence(error.message));
      if (mine !== previewTimer) return;
      outlook = text;
      draw();
    }, PREVIEW_PAUSE_MS));
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy || !submit) return;
    busy = true;
    draw();
    try {
      const outcome = await submit(values());
      element.close();
      if (typeof outcome === "string") toast(outcome);
      else openDialog(outcome);
      refresh();
    } catch (error) {
      problem = sentence(/** @type {Error} */ (error).message);
      // The user may have closed it while waiting.
      if (!element.open) toast(`${title}: ${problem}`);
      if (error instanceof ApiError) refresh();
    }
    busy = false;
    draw();
  }

  element.className = width ?? "";
  element.setAttribute("aria-labelledby", titleId);
  element.onclose = () => {
    clearTimeout(previewTimer);
    element.remove();
  };
  // The second pass knows the fields' first values.
  draw();
  oninput();
  document.body.append(element);
  element.showModal();
}

/** @type {(tag: string, label: string, name: string, props: Props, children?: unknown) => Tree} */
function labelled(tag, label, name, { hint, ...props }, children) {
  const id = `field-${name}`;
  return h(
    "div",
    { class: "field", key: name },
    h("label", { for: id }, label),
    h(tag, { id, name, "aria-describedby": hint && `${id}-hint`, ...props }, children),
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

const PLAIN = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** Besides attributes, `props` may have a `hint`. @type {(label: string, name: string, props?: Props) => Tree} */
export const input = (label, name, props) => labelled("input", label, name, { ...PLAIN, ...props });

/** @type {(label: string, name: string, props?: Props) => Tree} */
export const textarea = (label, name, props) => labelled("textarea", label, name, { ...PLAIN, ...props });

/** @type {(label: string, name: string, options: Option[], props?: Props) => Tree} */
export const select = (label, name, options, props) =>
  labelled("select", label, name, { ...props }, optionsOf(options));

/** @type {(label: string, name: string, props?: Props) => Tree} */
export const checkbox = (label, name, props) =>
  h("label", { class: "check", key: name }, h("input", { type: "checkbox", name, ...props }), label);

/** @type {(label: string, name: string, suggestions: string[], props?: Props) => Tree[]} */
export const suggesting = (label, name, suggestions, props) => [
  input(label, name, { list: `list-${name}`, ...props }),
  h(
    "datalist",
    { id: `list-${name}` },
    suggestions.map((value) => h("option", { value })),
  ),
];

/** @type {(legend: string, ...fields: unknown[]) => Tree} */
export const group = (legend, ...fields) =>
  h("fieldset", null, h("legend", null, legend), h("div", { class: "row" }, fields));

/** @type {(...fields: unknown[]) => Tree} */
export const row = (...fields) => h("div", { class: "row" }, fields);

/** @type {(...content: unknown[]) => Tree} */
export const text = (...content) => h("p", null, content);

/** A name within a sentence. @type {(name: string) => Tree} */
export const named = (name) => h("strong", null, h("bdi", null, name));
