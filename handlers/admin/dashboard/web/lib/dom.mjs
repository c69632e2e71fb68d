// Views are trees of plain objects. render() changes only what differs from the last tree, which keeps focus and
// scrolling. Strings become text nodes, so nothing here can be read as markup.

/**
 * @typedef {Record<string, any>} Props Attributes, and `key`, `onEVENT`, `value`, `checked` and `style` (an object).
 * @typedef {{tag: string, props: Props, children: unknown[]}} Tree
 * @typedef {{tree: Tree | string, node: Element | Text, children: Map<string, Mounted>}} Mounted
 */

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);
// Control characters, and those that are invisible or turn the text around them.
const HIDDEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]/g;

/** @type {WeakMap<Element, Map<string, Mounted>>} */
const rendered = new WeakMap();

/**
 * A child is a tree, a string, a number or an array of children. Null, undefined and false leave a gap.
 * @type {(tag: string, props?: Props | null, ...children: unknown[]) => Tree}
 */
export const h = (tag, props, ...children) => ({ tag, props: props ?? {}, children });

/** @type {(parent: Element, content: unknown) => void} */
export function render(parent, content) {
  rendered.set(parent, updateChildren(parent, rendered.get(parent) ?? new Map(), [content]));
}

/** @type {(text: string) => string} */
const visible = (text) =>
  text.replace(HIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * Names each child by its key, or else by its place.
 * @type {(children: unknown[], place: string, into: Map<string, Tree | string>) => Map<string, Tree | string>}
 */
function flatten(children, place, into) {
  children.forEach((child, index) => {
    if (child === null || child === undefined || child === false) return;
    const here = `${place}.${index}`;
    if (Array.isArray(child)) return flatten(child, here, into);
    if (typeof child !== "object") return into.set(here, String(child));
    const tree = /** @type {Tree} */ (child);
    const keyed = `${place} ${tree.tag} ${tree.props.key}`;
    into.set(tree.props.key === undefined || into.has(keyed) ? `${here} ${tree.tag}` : keyed, tree);
  });
  return into;
}

/** @type {(parent: Element, before: Map<string, Mounted>, children: unknown[]) => Map<string, Mounted>} */
function updateChildren(parent, before, children) {
  const after = new Map();
  for (const [name, tree] of flatten(children, "", new Map())) after.set(name, update(before.get(name), tree));
  for (const [name, { node }] of before) if (!after.has(name)) node.remove();

  let cursor = parent.firstChild;
  for (const { node } of after.values()) {
    // A node that moves loses the focus, so the others move around the one that has it.
    if (node === cursor || node.contains(document.activeElement)) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
  return after;
}

/** @type {(before: Mounted | undefined, tree: Tree | string) => Mounted} */
function update(before, tree) {
  if (before?.tree === tree) return before;
  if (typeof tree === "string") {
    const node = before?.node ?? new Text();
    node.nodeValue = visible(tree);
    return { tree, node, children: new Map() };
  }
  const create = () =>
    SVG_TAGS.has(tree.tag) ? document.createElementNS(SVG, tree.tag) : document.createElement(tree.tag);
  const node = /** @type {Element} */ (before?.node ?? create());
  const children = updateChildren(node, before?.children ?? new Map(), tree.children);
  const old = before ? /** @type {Tree} */ (before.tree).props : {};
  for (const name of Object.keys({ ...old, ...tree.props })) {
    if (old[name] !== tree.props[name]) setProp(node, name, tree.props[name]);
  }
  return { tree, node, children };
}

/** @type {(element: any, name: string, value: any) => void} */
function setProp(element, name, value) {
  if (name === "key") return;
  if (name === "style") {
    for (const [property, text] of Object.entries(value ?? {})) element.style.setProperty(property, text);
  } else if (name === "value") {
    if (element !== document.activeElement) element.value = value ?? "";
  } else if (name === "checked" || name.startsWith("on")) {
    element[name] = value ?? null;
  } else if (value === undefined || value === null || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : value);
  }
}
