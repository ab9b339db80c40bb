// What both pages are made of. Text enters the document only through text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** Spells out characters that are invisible, or that would reorder the text around them. */
const printable = (text) =>
  text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) element.append(child instanceof Node ? child : printable(String(child)));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(host, ...children) {
  host.replaceChildren();
  fill(host, {}, children);
}

const showNothing = (host, why) => show(host, html("p", { class: "empty" }, why));

function showTerms(host, pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== "");
  show(host, known.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))));
}

function showHeader({ title, detail, subtitle, tiles, warnings }) {
  document.title = printable(`${title} – mpiscope`);
  show(byId("title"), title, html("small", {}, detail));
  show(byId("subtitle"), subtitle.filter(Boolean).join(" · "));
  showTerms(byId("tiles"), tiles);
  show(byId("warnings"), warnings.map((warning) => html("p", { class: "warning" }, warning)));
}

function showFindings(findings, otherwise, caveats = []) {
  const item = ({ cost, share, heading, text, open, figure }) =>
    html(
      "li",
      { class: "finding", ...(open && { tabindex: 0, click: open, keydown: (event) => event.key === "Enter" && open() }) },
      html("div", { class: "cost" }, html("b", {}, figure?.[0] ?? duration(cost)), figure?.[1] ?? `${percent(share)} of the run`),
      html("div", {}, html("h3", {}, heading), html("p", {}, text)),
    );
  const items = [...findings.map(item), ...caveats.map((caveat) => html("li", { class: "caveat" }, caveat))];
  show(byId("findings"), items.length ? items : html("li", { class: "empty" }, otherwise));
}

/** Buttons of which one is pressed. Gives a function that tells which. */
function makeSwitch(host, names, changed) {
  let chosen = names[0];
  const buttons = names.map((name) => html("button", { type: "button", click: () => changed(press(name)) }, name));
  function press(name) {
    chosen = name;
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", names[at] === name));
  }
  press(chosen);
  show(host, buttons);
  return () => chosen;
}

/**
 * Gives `table` headings that sort, and returns the comparison that they stand for.
 * A column has a `name`, a `value` to sort by, a `format` for it or a whole `cell`, and a `hint`.
 */
function makeSortable(table, columns, initial, changed) {
  let column, sign;
  const headings = columns.map((own) =>
    html("th", { title: own.hint }, html("button", { type: "button", click: () => changed(sortBy(own)) }, own.name)),
  );
  function sortBy(next) {
    sign = next === column ? -sign : next === columns[0] ? 1 : -1;
    column = next;
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[columns.indexOf(column)].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }
  sortBy(columns[initial]);
  show(table, html("thead", {}, html("tr", {}, headings)), html("tbody"));
  return (a, b) => {
    const [left, right] = [column.value(a), column.value(b)];
    if (left === null || right === null) return (left === null) - (right === null);
    return sign * (typeof left === "string" ? naturalOrder(left, right) : left - right);
  };
}

function cellsOf(columns, row) {
  const plain = ({ value, format }) => (value(row) === null ? "–" : (format ?? String)(value(row)));
  return columns.map((column) => column.cell?.(row) ?? html("td", {}, plain(column)));
}

const fieldColumn = (name, field, format) => ({ name, value: (row) => row[field], format });

/** A table that sorts. Without rows, its whole section is hidden. */
function showTable(table, columns, rows, initial, most = 1000) {
  table.closest("section").hidden = rows.length === 0;
  const compare = makeSortable(table, columns, initial, draw);
  function draw() {
    const shown = [...rows].sort(compare).slice(0, most);
    const more = html("button", { type: "button", click: () => draw((most += 1000)) }, `Show more (${count(Math.max(0, rows.length - most))} left)`);
    const rest = rows.length > most ? html("tr", {}, html("td", {}, more)) : [];
    show(table.tBodies[0], shown.map((row) => html("tr", {}, cellsOf(columns, row))), rest);
  }
  draw();
}

/** `linesAt` gets the pointer's position within `element`, and may return nothing. */
function addTooltip(element, linesAt) {
  const tooltip = byId("tooltip");
  element.addEventListener("pointerleave", () => (tooltip.hidden = true));
  element.addEventListener("pointermove", (event) => {
    const box = element.getBoundingClientRect();
    const lines = linesAt(event.clientX - box.left, event.clientY - box.top);
    tooltip.hidden = !lines;
    if (!lines) return;
    show(tooltip, lines.map((line) => html("div", {}, line)));
    const beside = (at, size, room) => `${Math.max(0, at + size + 28 > room ? at - size - 12 : at + 14)}px`;
    tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
  });
}

const isDark = () => document.documentElement.dataset.theme === "dark";

/** Draws now, and again whenever the width or the theme changes. */
function keepDrawn(draw) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  let width;
  function setDark(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    width = document.body.clientWidth;
    draw();
  }
  prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
  byId("theme").addEventListener("click", () => setDark(!isDark()));
  setDark(prefersDark.matches);
  const resized = () => width !== document.body.clientWidth && setDark(isDark());
  addEventListener("resize", resized);
  // The first drawing may have brought a scroll bar.
  resized();
}
