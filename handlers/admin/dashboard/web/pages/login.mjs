import { h } from "../lib/dom.mjs";
import { sentence } from "../lib/format.mjs";
import { redraw, signIn, state, tokenFor } from "../lib/live.mjs";
import { input } from "../parts/dialog.mjs";
import { logo } from "../parts/shell.mjs";
import { button, notice } from "../parts/widgets.mjs";

let withToken = false;
let problem = "";
let busy = false;

/** @param {string} pasted */
function tokenIn(pasted) {
  const token = pasted.replace(/^\s*Bearer\s/i, "").replace(/\s/g, "");
  if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token))
    throw new Error("This is no token: one has three parts, with dots between them.");
  return token;
}

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
async function onsubmit(event) {
  event.preventDefault();
  if (busy) return;
  const form = new FormData(event.target);
  const field = (/** @type {string} */ name) => String(form.get(name));
  [busy, problem] = [true, ""];
  redraw();
  try {
    await signIn(async () => (withToken ? tokenIn(field("token")) : tokenFor(field("user"), field("password"))));
  } catch (error) {
    problem = sentence(/** @type {Error} */ (error).message);
  }
  busy = false;
  redraw();
}

function switchMethod() {
  [withToken, problem] = [!withToken, ""];
  redraw();
  document.querySelector("input")?.focus();
}

export const loginView = () =>
  h(
    "main",
    { class: "login", key: "login" },
    h(
      "form",
      { class: "card", onsubmit },
      h("h1", null, logo(), "Sign in to Braid"),
      problem ? notice("critical", problem) : Boolean(state.login) && notice("info", state.login),
      withToken
        ? input("Token", "token", { type: "password", required: true })
        : [
            input("User", "user", { required: true, autocomplete: "username" }),
            input("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
          ],
      h("button", { class: "primary", "aria-disabled": busy && "true" }, "Sign in"),
      button(withToken ? "Use a password" : "Use a token", switchMethod, { class: "quiet" }),
    ),
  );
