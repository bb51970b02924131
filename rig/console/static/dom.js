export const byId = (id) => document.getElementById(id);
export const url = (path, query) => `${path}?${new URLSearchParams(query)}`;
export const listOf = (text) => [...new Set(text.split(",").map((part) => part.trim()).filter(Boolean))];

// Users' text only ever becomes text nodes.
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// Redraws only what has changed: a button that is replaced between press and release never gets its click.
export function show(element, from, draw) {
  const key = JSON.stringify(from);
  if (element.shownFrom === key) return;
  element.shownFrom = key;
  element.replaceChildren(...[draw()].flat().filter(Boolean));
}

// The address holds the page, the opened shot and the filters, so that all survive a reload.
export const address = {
  get tab() {
    return location.hash.slice(1).split("?")[0];
  },
  get query() {
    return Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
  },
  with(changes) {
    const query = Object.entries({ ...this.query, ...changes }).filter(([, value]) => value);
    return query.length ? url(`#${this.tab}`, query) : `#${this.tab}`;
  },
};
