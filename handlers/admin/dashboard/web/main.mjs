import { h, render } from "./lib/dom.mjs";
import { start, state } from "./lib/live.mjs";
import { currentRoute } from "./lib/route.mjs";
import { connections } from "./pages/connections.mjs";
import { loginView } from "./pages/login.mjs";
import { message } from "./pages/message.mjs";
import { namespace } from "./pages/namespace.mjs";
import { overview } from "./pages/overview.mjs";
import { reader } from "./pages/reader.mjs";
import { readers } from "./pages/readers.mjs";
import { tenants } from "./pages/tenants.mjs";
import { topic } from "./pages/topic.mjs";
import { topics } from "./pages/topics.mjs";
import { users } from "./pages/users.mjs";
import { failure, shell } from "./parts/shell.mjs";

/** @import {Shown} from "./lib/live.mjs" */

const pages = new Map(
  Object.entries({ overview, topics, topic, message, readers, reader, connections, tenants, namespace, users }),
);
const root = /** @type {HTMLElement} */ (document.getElementById("app"));

/** A page whose data has not changed is not compared again. @type {WeakMap<Shown, unknown>} */
const views = new WeakMap();
let paintedPage = currentRoute().page;

/** @param {Shown} shown */
function viewOf(shown) {
  if (!views.has(shown)) {
    const page = pages.get(shown.page);
    const content = shown.error ? failure(shown.error, page?.section) : page?.view(shown.data, shown.params);
    views.set(shown, h("div", { class: "page", key: `${shown.page} ${Boolean(shown.error)}` }, content));
  }
  return views.get(shown);
}

function paint() {
  if (state.login !== undefined) {
    document.title = "Sign in · Braid";
    render(root, loginView());
    if (document.activeElement === document.body) root.querySelector("input")?.focus();
    return;
  }
  const route = currentRoute();
  const page = pages.get(route.page);
  const focused = document.activeElement;
  const content = state.shown?.page === route.page ? viewOf(state.shown) : undefined;
  document.title = page ? `${page.title(route.params)} · Braid` : "Braid";
  render(root, shell(page?.section, content, state.shown?.hash !== location.hash));

  const moved = paintedPage !== route.page;
  paintedPage = route.page;
  if (moved) scrollTo(0, 0);
  if (moved || focused?.isConnected === false) root.querySelector("main")?.focus({ preventScroll: true });
}

// A field that has the focus keeps its text, which would be wrong after Back.
addEventListener("hashchange", () => {
  if (document.activeElement?.matches("main input, main select"))
    root.querySelector("main")?.focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  const typing = /** @type {Element} */ (event.target).closest("input, textarea, select, dialog");
  const search = /** @type {HTMLElement | null} */ (root.querySelector("input[type=search]"));
  if (event.key !== "/" || event.ctrlKey || event.metaKey || typing || !search) return;
  event.preventDefault();
  search.focus();
});

start({ pages, paint });
