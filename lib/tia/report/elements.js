// Builds the page's elements. A string always becomes text, never markup.

const $ = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const quiet = (text) => element("p", { className: "quiet" }, text);
const link = (text, onclick) => element("button", { onclick }, text);
const key = (className, text) => element("span", { className: "key" }, element("i", { className }), text);

// Shows `step` rows at a time, so that no list is too long for the page. The last `numbers` columns hold figures.
function table(headings, items, cellsOf, { step = 8, numbers = 2 } = {}) {
  const row = (tag, cells) =>
    element("tr", {}, ...cells.map((cell, at) => element(tag, { className: at < cells.length - numbers ? "" : "number" }, cell)));
  const body = element("tbody");
  const grow = () => {
    body.append(...items.slice(body.rows.length, body.rows.length + step).map((item) => row("td", cellsOf(item))));
    more.textContent = `Show more (${number(items.length - body.rows.length)} left)`;
    more.hidden = body.rows.length === items.length;
  };
  const more = link("", grow);
  grow();
  return element("div", {}, element("table", {}, element("thead", {}, row("th", headings)), body), more);
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const date = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

function duration(micros) {
  const seconds = Math.round(micros / 1e6);
  if (micros > 0 && micros < 1e3) return "<1 ms";
  if (micros < 1e6) return `${Math.round(micros / 1e3)} ms`;
  if (seconds < 60) return `${(micros / 1e6).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

// Never rounds to none or to all.
function share(part, whole) {
  const percent = (100 * part) / (whole || 1);
  if (percent > 0 && percent < 1) return "<1%";
  return percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`;
}
