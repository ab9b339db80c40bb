// Finds the tree's rows by a name, or by a path as the page or the terminal prints it.

const searchForm = (text) => printable(text).toLowerCase().replace(/\s*\/\s*/g, "/").trim();

/** Whether the row's path has `wanted`, and that reaches into its last step. */
function endsInRow(row, wanted) {
  row.searchForms ??= [row.path, displayNames(row.path)].map((names) => [searchForm(names.join("/")), searchForm(names.at(-1)).length]);
  return row.searchForms.some(([whole, own]) => whole.includes(wanted, whole.length - own - wanted.length + (wanted.endsWith("/") ? 0 : 1)));
}

/** Keeps the rows that are found, the way to them and what they hold. Gives those that are found. */
function filterRows(text) {
  const wanted = searchForm(text).replace(/^(…|\.\.\.)?\/?/, "");
  // Parents come before their children.
  for (const row of rows) {
    row.isFound = wanted !== "" && endsInRow(row, wanted);
    row.filteredOut = wanted !== "" && !row.isFound && (row.parent.filteredOut ?? true);
  }
  const found = rows.filter((row) => row.isFound);
  for (const row of found) {
    reveal(row);
    ancestorsOf(row).slice(0, -1).forEach((ancestor) => (ancestor.filteredOut = false));
  }
  const outcome = found.length ? `${plural(found.length, "row")} of ${count(rows.length)} found for` : "No region or call matches";
  show(byId("search-note"), wanted ? `${outcome} “${text.trim()}”.` : []);
  byId("search-note").className = found.length || !wanted ? "note" : "empty";
  return found;
}
