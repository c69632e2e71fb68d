import { get, request } from "../lib/api.mjs";
import { h } from "../lib/dom.mjs";
import { age, size } from "../lib/format.mjs";
import { state } from "../lib/live.mjs";
import { named, openDialog, text } from "../parts/dialog.mjs";
import { PROTOCOLS, protocolName, protocolTag } from "../parts/protocols.mjs";
import {
  PAGE_SIZE,
  amount,
  filter,
  listing,
  namespaceFilter,
  namespaceNames,
  nothingListed,
  pager,
  searchBox,
  table,
} from "../parts/table.mjs";
import { badge, heading, muted, name, rowButton, twoLines } from "../parts/widgets.mjs";

/** @import {Connection, Paged} from "../lib/types.mjs" */

/** @type {import("../lib/live.mjs").Page} */
export const connections = {
  section: "connections",
  title: () => "Connections",

  load: ({ namespace, search, protocol, after }, { signal }) =>
    Promise.all([
      get("connections", { namespace, search, protocol, after, limit: PAGE_SIZE }, signal),
      namespaceNames(),
    ]),

  view: (/** @type {[Paged & {connections: Connection[]}, string[]]} */ [page, namespaces], params) => [
    heading("Connections", { about: "The clients of every protocol, oldest first." }),
    listing(
      "Connections",
      [
        searchBox("Search connections", params),
        namespaceFilter(namespaces, params),
        filter("Protocol", "protocol", params, [["", "All protocols"], ...PROTOCOLS]),
      ],
      page.connections.length === 0
        ? nothingListed(params.search || params.namespace || params.protocol || params.after, "No client is connected")
        : table(page.connections, ({ id }) => id, [
            {
              label: "Client",
              cell: (client) => twoLines(client.name ? name(client.name) : muted("no name"), client.address),
            },
            { label: "Protocol", cell: protocolCell },
            {
              label: "User",
              cell: ({ user, namespace }) => twoLines(user ? name(user) : muted("none"), name(namespace)),
            },
            {
              label: "Messages in",
              class: "number minor",
              cell: (client) => twoLines(amount(client.messages_in), size(client.bytes_in)),
            },
            {
              label: "Messages out",
              class: "number minor",
              cell: (client) => twoLines(amount(client.messages_out), size(client.bytes_out)),
            },
            { label: "Age", class: "number minor", cell: ({ since }) => age((state.overview?.now ?? since) - since) },
            {
              label: "Controls",
              class: "controls",
              cell: (client) => rowButton("Close", client.name || client.address, () => close(client)),
            },
          ]),
      pager(page, "connection", params),
    ),
  ],
};

/** @param {Connection} connection */
const protocolCell = ({ protocol, tls, websocket, throttled, congested }) =>
  h(
    "div",
    { class: "tags" },
    protocolTag(protocol),
    tls && badge("TLS"),
    websocket && badge("WebSocket"),
    throttled && badge("throttled", "warning"),
    congested && badge("reads slowly", "warning"),
  );

/** @param {Connection} connection */
function close({ id, name, protocol, address }) {
  openDialog({
    title: "Close this connection?",
    destroys: true,
    body: () =>
      text(
        `The ${protocolName(protocol)} client `,
        name && [named(name), " "],
        `at ${address} is cut off. Most clients connect again by themselves.`,
      ),
    confirm: "Close connection",
    async submit() {
      await request("DELETE", `connections/${id}`);
      return "Closed the connection.";
    },
  });
}
