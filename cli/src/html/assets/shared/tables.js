// Tables that sort. A column has a `name`, a `value` to sort by, a `format` for it or a whole `cell`,
// and perhaps a `hint`. One that `isText` is set flush left.

const ESTIMATE_NOTE = "~ Only some of these polls were timed, so their time is an estimate.";

const fieldColumn = (name, field, format, hint) => ({ name, format, hint, value: (row) => row[field] });

/** A long text is cut by the style, and its title has it whole. */
function textColumn(name, text, whole = text) {
  const cell = (row) => html("td", { class: "text", title: printable(whole(row) ?? "") }, text(row) ?? "–");
  return { name, isText: true, value: (row) => text(row) ?? null, cell };
}

/** A path gives up its first steps before its last. `names` gives its steps. */
function pathColumn(name, names) {
  const whole = (row) => names(row).join(" / ") || "(outside regions)";
  function cell(row) {
    const parents = names(row).slice(0, -1).map((step) => `${step} / `).join("");
    const parts = [html("span", { class: "parents" }, parents), html("span", {}, names(row).at(-1) ?? whole(row))];
    return html("td", { class: "text", title: printable(whole(row)) }, html("span", { class: "path" }, parts));
  }
  return { name, isText: true, value: whole, cell };
}

/** A bar of [fraction, colour] parts, with a figure beside it. */
function barCell(parts, figure, figureClass) {
  const part = ([fraction, colour]) => html("span", { style: `width:${100 * fraction}%;background:var(--${colour})` });
  return html("td", {}, html("span", { class: "share" }, html("span", { class: "stack" }, parts.map(part)), html("span", { class: figureClass }, figure)));
}

/** `full` is the fraction that fills the bar. */
const barColumn = (name, fraction, colour, full = 1) => ({
  name,
  value: fraction,
  cell: (row) => barCell([[fraction(row) / full, colour]], percent(fraction(row))),
});

const estimated = (row, text) => (row.is_estimated && text !== "–" ? `~${text}` : text);

function cellsOf(columns, row) {
  function plain({ value, format = String, isTime = format === duration }) {
    const text = value(row) === null ? "–" : format(value(row));
    return isTime ? estimated(row, text) : text;
  }
  return columns.map((column) => column.cell?.(row) ?? html("td", {}, plain(column)));
}

/**
 * Gives `table` headings that sort. The function that it returns marks the heading that the address
 * names, or else the one named `initial`, and gives the comparison that it stands for.
 */
function makeSortable(table, columns, initial, changed) {
  const key = `${table.id}-sort`;
  const firstSign = (column) => (column.isText || column === columns[0] ? 1 : -1);
  function order() {
    const [, minus, name] = /^(-?)(.*)/.exec(addressed(key) ?? "");
    const [named, usual] = [name, initial].map((wanted) => columns.find((column) => column.name === wanted));
    return named ? { column: named, sign: minus ? -1 : 1 } : { column: usual, sign: firstSign(usual) };
  }
  function sortBy(column) {
    const sign = column === order().column ? -order().sign : firstSign(column);
    const isUsual = column.name === initial && sign === firstSign(column);
    setAddress({ [key]: isUsual ? null : `${sign < 0 ? "-" : ""}${column.name}` });
    changed();
  }
  const heading = (column) => html("th", { title: column.hint, class: column.isText && "text" }, button(column.name, () => sortBy(column)));
  const headings = columns.map(heading);
  show(table, html("thead", {}, html("tr", {}, headings)), html("tbody"));
  return () => {
    const { column, sign } = order();
    headings.forEach((own) => own.removeAttribute("aria-sort"));
    headings[columns.indexOf(column)].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return (a, b) => {
      const [left, right] = [column.value(a), column.value(b)];
      if (left === null || right === null) return (left === null) - (right === null);
      return sign * (typeof left === "string" ? naturalOrder(left, right) : left - right);
    };
  };
}

/** The last row of a table that leaves some out, or nothing. */
function moreRows(columns, left, showMore) {
  if (left <= 0) return [];
  const content = html("span", {}, plural(left, "more row"), button("Show more", showMore, { class: "link" }));
  return html("tr", { class: "remark" }, html("td", { colspan: columns.length }, content));
}

/**
 * Shows the first `most` rows by the column named `initial`. Without rows, the whole section is hidden.
 * Gives a function that marks the first row to pass a test, and brings it into view.
 */
function showTable(table, columns, rows, initial, most = 1000) {
  const ROWS_A_CLICK = 200;
  table.closest("section").hidden = rows.length === 0;
  const comparison = makeSortable(table, columns, initial, draw);
  let marked;
  function draw() {
    const shown = [...rows].sort(comparison()).filter((row, at) => at < most || row === marked);
    const line = (row) => html("tr", { class: row === marked ? "marked" : undefined }, cellsOf(columns, row));
    show(table.tBodies[0], shown.map(line), moreRows(columns, rows.length - shown.length, () => draw((most += ROWS_A_CLICK))));
  }
  draw();
  followAddress(table, draw);
  return (isWanted) => {
    marked = rows.find(isWanted);
    draw();
    pointAt(table.closest("section"));
    table.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
  };
}
