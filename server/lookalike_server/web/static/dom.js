// Building elements. Strings only ever become text nodes and attribute values.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** `element("a.button", {href, onclick}, ...children)`. Empty attributes and children are left out. */
export function element(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((entry) => made.style.setProperty(...entry));
    else if (name.startsWith("on")) made[name] = value;
    else if (value !== false && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

export function icon(name) {
  const made = $(".icon").cloneNode(true);
  made.firstChild.setAttribute("href", `#i-${name}`);
  return made;
}

export function iconButton(name, label, onclick, attributes = {}) {
  return element("button.round", { "aria-label": label, title: label, onclick, ...attributes }, icon(name));
}

/** Stands where results would be. */
export function notice(title, text, action, symbol = "picture") {
  return element("div.notice", {}, icon(symbol), element("h2", {}, title), element("p", {}, text), action);
}

export function failure(error, retry) {
  const again = retry && element("button", { onclick: retry }, "Try again");
  const shown = notice("That didn't work", error.message, again, "warning");
  shown.setAttribute("role", "alert");
  return shown;
}

/** Show a message over the page, perhaps with a button, until the next one. Empty text removes it. */
export function announce(text, action) {
  const bar = $("#message");
  const close = iconButton("close", "Dismiss", () => announce(""));
  if (action?.parentNode === bar)
    bar.firstChild.textContent = text; // A button that moved would miss its click.
  else bar.replaceChildren(...(text ? [element("p", {}, text), action ?? close] : []));
  bar.togglePopover(Boolean(text));
}

/** Remove the message, unless it is about something that still goes on, and so has a button of its own. */
export const dismissMessage = () => $("#message .round")?.click();

/** Positions an element over a box of a picture, a crop or a canvas, whatever size that is shown at. */
export function styleOver(box, whole) {
  const share = (length, side) => `${(100 * length) / whole[side]}%`;
  const { x, y, width, height } = box;
  return {
    left: share(x - (whole.x ?? 0), "width"),
    top: share(y - (whole.y ?? 0), "height"),
    width: share(width, "width"),
    height: share(height, "height"),
  };
}

/**
 * A button that adds more, and presses itself as it nears the screen. `add` tells whether more is left.
 * Tab passes it over, since going there would add more, and never get past the results.
 */
export function showMore(add, signal) {
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && press(), {
    rootMargin: "600px",
  });
  const button = element("button", { onclick: press, tabindex: -1 }, "Show more");
  const holder = element("div.more", {}, button);
  async function press() {
    if (button.disabled) return;
    watcher.disconnect();
    holder.replaceChildren(button);
    button.disabled = true;
    try {
      if (await add()) watcher.observe(button);
      else holder.remove();
    } catch (error) {
      holder.replaceChildren(failure(error, press));
    }
    button.disabled = false;
  }
  watcher.observe(button);
  signal.addEventListener("abort", () => watcher.disconnect());
  return holder;
}

export const isTextBox = (target) =>
  Boolean(target.matches?.("textarea, input:is([type=search], [type=number], [type=password], :not([type]))"));
export const randomName = () => Math.random().toString(36).slice(2, 10);

/** Call `apply` on a change, when a search box is emptied, and on Enter, since text set by script is no change. */
export function applyWhenTyped(input, apply) {
  input.addEventListener("change", apply);
  input.addEventListener("keydown", ({ key, isComposing }) => key === "Enter" && !isComposing && apply());
  if (input.type === "search") input.addEventListener("input", () => input.value || apply());
}
