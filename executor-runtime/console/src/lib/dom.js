// Views describe the page with `h`, and `redraw` brings the document in line with that description.
// A string only ever becomes a text node or an attribute's value, so no name or log line can be markup.

/** @typedef {Tag | string | number | boolean | null | undefined | Child[]} Child */
/** @typedef {Record<string, any>} Props */
/**
 * Takes over an element's contents. It is given the element's `data` prop whenever that changes.
 * @typedef {(element: HTMLElement) => {update?: (data: any) => void, destroy?: () => void}} Widget
 */

const SVG = "http://www.w3.org/2000/svg";
const TEXT = "#text";
/** Props that are not attributes. */
const SPECIAL = new Set(["key", "widget", "data", "value", "checked", "style"]);

export class Tag {
  /** @type {any} */
  node = null;
  /** @type {ReturnType<Widget> | undefined} */
  widget = undefined;

  /** @param {string} selector @param {Props} props @param {Tag[]} children */
  constructor(selector, props, children) {
    this.selector = selector;
    this.props = props;
    this.children = children;
    this.identity = `${selector} ${props.key ?? ""}`;
  }
}

/**
 * An element, as in `h("a.button", {href}, "Open")`. Siblings with the same selector and `key` are the same element.
 * @param {string} selector
 * @param {Props | Child} [first]
 * @param {Child[]} rest
 */
export function h(selector, first, ...rest) {
  const isProps = first?.constructor === Object;
  const children = isProps ? rest : [/** @type {Child} */ (first), ...rest];
  return new Tag(selector, isProps ? /** @type {Props} */ (first) : {}, flatten(children, []));
}

/** @param {Child} child @param {Tag[]} tags */
function flatten(child, tags) {
  if (Array.isArray(child)) child.forEach((each) => flatten(each, tags));
  else if (child instanceof Tag) tags.push(child);
  else if (child || child === 0) tags.push(new Tag(TEXT, { text: String(child) }, []));
  return tags;
}

/** @type {{draw: () => Child, drawn: Tag[], isDue: boolean}} */
const page = { draw: () => null, drawn: [], isDue: false };

/** @param {() => Child} draw */
export function mount(draw) {
  page.draw = draw;
  redraw();
}

export function redraw() {
  if (page.isDue) return;
  page.isDue = true;
  queueMicrotask(() => {
    page.isDue = false;
    const focused = document.activeElement;
    const tags = flatten(page.draw(), []);
    reconcile(document.body, page.drawn, tags);
    page.drawn = tags;
    // Moving an element takes its focus away.
    if (focused instanceof HTMLElement && document.activeElement === document.body) {
      focused.focus({ preventScroll: true });
    }
  });
}

/** @param {Element} parent @param {Tag[]} before @param {Tag[]} after */
function reconcile(parent, before, after) {
  const spare = Map.groupBy(before.toReversed(), (tag) => tag.identity);
  const matches = after.map((tag) => spare.get(tag.identity)?.pop());
  for (const gone of [...spare.values()].flat()) {
    gone.node.remove();
    destroy(gone);
  }
  let place = parent.firstChild;
  after.forEach((tag, index) => {
    const old = matches[index];
    tag.node = old?.node ?? create(tag, parent);
    if (tag.node === place) place = tag.node.nextSibling;
    else parent.insertBefore(tag.node, place);
    // A view can keep a tag and give it again, to say that nothing in it has changed.
    if (old !== tag) update(tag, old);
  });
}

/** @param {Tag} tag @param {Element} parent */
function create({ selector }, parent) {
  if (selector === TEXT) return document.createTextNode("");
  const [name] = selector.split(".");
  const isSvg = name === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, name) : document.createElement(name);
}

/** @param {Tag} tag */
function destroy(tag) {
  tag.widget?.destroy?.();
  tag.children.forEach(destroy);
}

/** @param {Tag} tag @param {Tag} [old] */
function update(tag, old) {
  const { node, props } = tag;
  const before = old?.props ?? {};
  if (tag.selector === TEXT) {
    if (props.text !== before.text) node.data = props.text;
    return;
  }
  if (!old || props.class !== before.class) {
    const classes = [...tag.selector.split(".").slice(1), props.class].filter(Boolean);
    setAttribute(node, "class", classes.join(" ") || null);
  }
  for (const name in { ...before, ...props }) {
    if (SPECIAL.has(name) || name === "class" || props[name] === before[name]) continue;
    if (name.startsWith("on")) node[name] = props[name] ? listener(props[name]) : null;
    else setAttribute(node, name, props[name]);
  }
  for (const name in props.style) node.style.setProperty(name, props.style[name]);
  if (!props.widget || tag.children.length || old?.children.length) {
    reconcile(node, old?.children ?? [], tag.children);
  }
  for (const name of ["value", "checked"]) {
    if (name in props && node[name] !== props[name]) node[name] = props[name];
  }
  tag.widget = old ? old.widget : props.widget?.(node);
  if (props.data !== before.data) tag.widget?.update?.(props.data);
}

/** @param {Element} node @param {string} name @param {unknown} value */
function setAttribute(node, name, value) {
  if (typeof value === "boolean" && !name.startsWith("aria-")) node.toggleAttribute(name, value);
  else if (value === null || value === undefined) node.removeAttribute(name);
  else node.setAttribute(name, String(value));
}

/**
 * Redraws after the handler. While one that is async is under way, its element is busy and takes no second click.
 * @param {(event: Event) => unknown} handler
 */
function listener(handler) {
  return (/** @type {Event} */ event) => {
    const element = /** @type {Element} */ (event.currentTarget);
    if (event.type === "submit") event.preventDefault();
    if (element.ariaBusy) return;
    const work = handler(event);
    redraw();
    if (work instanceof Promise) {
      element.ariaBusy = "true";
      work.finally(() => {
        element.ariaBusy = null;
        redraw();
      });
    }
  };
}
