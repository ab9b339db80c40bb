// The tables that point into the source: hot spots and call sites.

const CODE_ROWS_AT_FIRST = 10;

const positionOf = (place) => (place.file ? `${place.file.split("/").at(-1)}:${place.line}` : place.address);
const shortPlace = (place) => (place.file ? positionOf(place) : (place.function ?? place.address ?? "(unknown)"));
const wholePlace = (place) => [place.function, place.file ? `${place.file}:${place.line}` : place.address].filter(Boolean).join(" at ");
const displayPath = (path) => path.map((name, depth) => rowOf(path.slice(0, depth + 1))?.name ?? name).join(" / ");

/** A long text is cut by the style, and its title has it whole. */
function textColumn(name, text, whole = text) {
  const cell = (row) => html("td", { class: "text", title: printable(whole(row) ?? "") }, text(row) ?? "–");
  return { name, value: (row) => text(row) ?? null, cell };
}

/** Each function's samples together, with its hottest line and region. The rows come costliest first. */
function byFunction(spots) {
  const functions = new Map();
  for (const spot of spots) {
    // Closures that have no name are told apart only by their lines.
    const line = /^(\{|operator\(\))/.test(spot.function) && spot.line;
    const key = JSON.stringify([spot.function, spot.file ?? spot.address?.replace(/\+[^+]*$/, ""), line]);
    if (!functions.has(key)) functions.set(key, { ...spot, samples: 0, cpu_ns: 0 });
    functions.get(key).samples += spot.samples;
    functions.get(key).cpu_ns += spot.cpu_ns;
  }
  return [...functions.values()];
}

function showHotSpots() {
  const all = Math.max(1, sum(summary.hot_spots.map((spot) => spot.cpu_ns)));
  const mode = makeSwitch(byId("hot-mode"), ["By function", "By line"], draw);
  function draw() {
    const isByLine = mode() === "By line";
    const columns = [
      textColumn("function", (spot) => spot.function ?? "(no name)"),
      textColumn(isByLine ? "line" : "hottest line", positionOf, wholePlace),
      textColumn(isByLine ? "in" : "that line in", (spot) => displayPath(spot.path) || "(outside regions)"),
      { name: "of CPU", value: (spot) => spot.cpu_ns / all, format: percent },
      { name: "CPU time", value: (spot) => spot.cpu_ns, format: duration },
      { name: "samples", value: (spot) => spot.samples, format: count },
      ...(isByLine ? [{ name: "slowest rank", value: (spot) => spot.slowest_rank }] : []),
    ];
    showTable(byId("hot-spots"), columns, isByLine ? summary.hot_spots : byFunction(summary.hot_spots), 3, CODE_ROWS_AT_FIRST);
  }
  draw();
}

function showSites() {
  const columns = [
    textColumn("call", (site) => site.path.at(-1), (site) => displayPath(site.path)),
    textColumn("line", positionOf, wholePlace),
    textColumn("function", (site) => site.function),
    textColumn("called from", (site) => site.callers.map(shortPlace).join(" < "), (site) => site.callers.map(wholePlace).join(" < ")),
    { name: "share", value: (site) => shareOf(site.main_thread_ns), format: percent },
    ...timeColumns(summary.sites, (site) => site.total_ns - site.main_thread_ns).slice(1),
    { name: "calls", value: (site) => site.calls, format: count },
    { name: "in", value: (site) => site.bytes_in, format: bytes },
    { name: "out", value: (site) => site.bytes_out, format: bytes },
    { name: "before", value: (site) => site.main_thread_before_ns, format: duration },
    { name: "latest rank", hint: "The rank that works longest before it", value: (site) => site.peaks.before_ns.rank },
  ];
  showTable(byId("sites"), columns, summary.sites, 4, CODE_ROWS_AT_FIRST);
}
