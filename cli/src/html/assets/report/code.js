// The tables that point into the source: hot spots and call sites.

const CODE_ROWS_AT_FIRST = 12;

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

const hotSpotMode = makeSwitch(byId("hot-mode"), ["by function", "by line"], showHotSpots);
let markHotSpot, markSite;

function showHotSpots() {
  const isByLine = hotSpotMode() === "by line";
  const spots = isByLine ? summary.hot_spots : byFunction(summary.hot_spots);
  const all = Math.max(1, sum(spots.map((spot) => spot.cpu_ns)));
  const columns = [
    textColumn("function", (spot) => spot.function ?? "(no name)"),
    textColumn(isByLine ? "line" : "hottest line", positionOf, wholePlace),
    rowPathColumn(isByLine ? "in" : "that line in"),
    barColumn("of CPU", (spot) => spot.cpu_ns / all, "blue", largest(spots.map((spot) => spot.cpu_ns)) / all),
    fieldColumn("CPU time", "cpu_ns", duration),
    fieldColumn("samples", "samples", count),
    ...(isByLine ? [fieldColumn("slowest rank", "slowest_rank")] : []),
  ];
  markHotSpot = showTable(byId("hot-spots"), columns, spots, "of CPU", CODE_ROWS_AT_FIRST);
}

function showSites() {
  const callers = (describe) => (site) => site.callers.map(describe).join(" < ") || null;
  const columns = [
    textColumn("call", (site) => site.path.at(-1), (site) => displayPath(site.path)),
    textColumn("line", positionOf, wholePlace),
    textColumn("function", (site) => site.function),
    textColumn("called from", callers(shortPlace), callers(wholePlace)),
    shareColumn(summary.sites),
    ...timeColumns(summary.sites, (site) => site.total_ns - site.main_thread_ns).slice(1),
    ...trafficColumns,
    fieldColumn("before", "main_thread_before_ns", duration),
    { name: "latest rank", hint: "The rank that works longest before it", value: (site) => site.peaks.before_ns.rank },
  ];
  markSite = showTable(byId("sites"), columns, summary.sites, "share", CODE_ROWS_AT_FIRST);
}
