// The call tree, and the plots of its chosen row.

const { summary } = data;
const shareOf = (ns) => ns / Math.max(1, summary.rank_time_ns);
const isMpi = (row) => row.kind === "mpi" || row.kind === "barrier";

const TIME_KINDS = [
  { name: "compute", colour: "blue" },
  { name: "transfer", colour: "green" },
  { name: "idle", colour: "orange" },
];

/** The summary's paths, linked into a tree below `treeRoot`. */
const treeRoot = { children: [], unfolded: true };
const rows = summary.paths;
{
  const open = [treeRoot];
  rows.forEach((row, at) => {
    open.length = row.path.length;
    Object.assign(row, data.details[at], { name: row.display_name, parent: open.at(-1), children: [], idleWithin: 0 });
    row.parent.children.push(row);
    open.push(row);
    const idleOnMain = ((row.idle_ns ?? 0) * row.main_thread_ns) / Math.max(1, row.total_ns);
    open.slice(1).forEach((within) => (within.idleWithin += idleOnMain));
  });
}

const ancestorsOf = (row) => (row.parent ? [row.parent, ...ancestorsOf(row.parent)] : []);
const reveal = (row) => ancestorsOf(row).forEach((ancestor) => (ancestor.unfolded = true));
const rowOf = (path) => path.reduce((row, name) => row?.children.find((child) => child.path.at(-1) === name), treeRoot);

function nameCell(row) {
  const toggle = (event) => {
    event.stopPropagation();
    setUnfolded(row, !row.unfolded);
  };
  const twist = row.children.length
    ? html("button", { class: "twist", tabindex: -1, "aria-label": "Fold or unfold", click: toggle }, row.unfolded ? "▾" : "▸")
    : html("span", { class: "twist" });
  const marks = (isPartial(row) ? " +" : "") + (row.startup_ns > 0 ? " ^" : "");
  const style = `padding-left:${4 + 14 * Math.min(row.path.length - 1, 12)}px`;
  const name = html("span", { class: isMpi(row) ? undefined : "region" }, row.name);
  return html("td", { style, title: printable(row.path.join(" / ")) }, twist, name, marks);
}

function shareCell(row) {
  const idle = Math.min(row.idleWithin, row.mpi_ns);
  const part = (ns, at) => html("span", { style: `width:${100 * shareOf(ns)}%;background:var(--${TIME_KINDS[at].colour})` });
  const stack = html("span", { class: "stack" }, [row.compute_ns, row.mpi_ns - idle, idle].map(part));
  const share = row.main_thread_ns > 0 ? percent(shareOf(row.main_thread_ns)) : "–";
  return html("td", {}, html("span", { class: "share" }, stack, share));
}

const balanceOf = (row) => (isMpi(row) ? null : (row.efficiency?.load_balance ?? null));

function balanceCell(row) {
  const balance = balanceOf(row);
  const matters = balance < 0.85 && shareOf(row.compute_ns) > 0.01;
  return html("td", { class: matters ? "uneven" : undefined }, balance === null ? "" : `${Math.round(100 * balance)}%`);
}

/** A column for the time of worker threads, if any row has some. It never shares one with wall time. */
const workerColumn = (all, ns, hint = "Thread time, summed over ranks") =>
  all.some((row) => ns(row) > 0) ? [{ name: "workers", hint, value: (row) => ns(row) || null, format: duration }] : [];

/** The main threads' time and idle time, and the workers' time. */
function timeColumns(all, onWorkers) {
  const wall = (row) => row.total_ns - onWorkers(row);
  return [
    { name: "time", value: wall, format: duration },
    { name: "idle", value: (row) => row.idle_ns && (row.idle_ns * wall(row)) / row.total_ns, format: duration },
    ...workerColumn(all, onWorkers),
  ];
}

/** Without workers, the row's own figure also has the time before `MPI_Init`. */
const wallTime = (row, ofAll, ofMain) => (row.worker_threads_ns > 0 ? (row.main_thread?.[ofMain] ?? null) : row[ofAll]);
const slowestOf = (row) => row.main_thread?.busiest_rank ?? wallTime(row, "slowest_rank", "longest_rank");
const presentRanks = sum(summary.per_rank.map((bin) => bin.ranks));
const isPartial = (row) => row.kind === "region" && row.ranks < presentRanks;
const busyColumn = { name: "cores", hint: "Kept busy, spinning included", value: (row) => row.busy_cores, format: (cores) => cores.toFixed(2) };

const TREE_COLUMNS = [
  { name: "region or call", value: (row) => row.name, cell: nameCell },
  { name: "share", hint: "Of all ranks' time, children included", value: (row) => row.main_thread_ns, cell: shareCell },
  { name: "self", hint: "The share without children", value: (row) => shareOf(row.main_thread_self_ns), format: percent },
  { name: "calls", hint: "On all ranks", value: (row) => row.calls, format: count },
  { name: "mean", hint: "Of the ranks' totals", value: (row) => wallTime(row, "rank_mean_ns", "mean_ns"), format: duration },
  { name: "max", hint: "Of the ranks' totals", value: (row) => wallTime(row, "rank_max_ns", "max_ns"), format: duration },
  { name: "slowest", hint: "The rank that computes longest in a region, or is longest in a call", value: slowestOf },
  { name: "balance", hint: "Mean compute time over the greatest", value: balanceOf, cell: balanceCell },
  ...(summary.efficiency?.threads ? [busyColumn] : []),
  ...workerColumn(rows, (row) => row.worker_threads_ns / row.ranks, "Thread time, the mean of the ranks' totals"),
  { name: "p99", hint: "Of single calls", value: (row) => row.p99_ns, format: duration },
].slice(0, 10); // No more fit. The chosen row has its p99 beside the tree.

const ROWS_AT_ONCE = 500;
const compareRows = makeSortable(byId("tree"), TREE_COLUMNS, 1, drawTree);
let chosenRow;
/** The height of the chosen row's plots, which match the tree as first shown. */
let plotRoom;
let visibleRows = [];
let mostRows = ROWS_AT_ONCE;

function drawTree() {
  const hadFocus = byId("tree").tBodies[0].contains(document.activeElement);
  visibleRows = [];
  (function visit(parent) {
    if (!parent.unfolded) return;
    for (const row of parent.children.filter((child) => !child.filteredOut).sort(compareRows)) {
      visibleRows.push(row);
      visit(row);
    }
  })(treeRoot);
  mostRows = Math.max(mostRows, visibleRows.indexOf(chosenRow) + 1);

  const lines = visibleRows.slice(0, mostRows).map((row) => {
    const attributes = {
      tabindex: row === chosenRow ? 0 : -1,
      "aria-selected": row === chosenRow,
      "aria-expanded": row.children.length ? Boolean(row.unfolded) : undefined,
      click: () => choose(row),
      keydown: (event) => navigate(event, row),
    };
    return (row.line = html("tr", attributes, cellsOf(TREE_COLUMNS, row)));
  });
  if (visibleRows.length > mostRows) {
    const click = () => drawTree((mostRows += ROWS_AT_ONCE));
    lines.push(html("tr", { click }, html("td", {}, `Show more (${count(visibleRows.length - mostRows)} left)`)));
  }
  show(byId("tree").tBodies[0], lines);
  if (hadFocus) chosenRow?.line?.focus({ preventScroll: true });
}

function setUnfolded(row, unfolded) {
  row.unfolded = unfolded;
  drawTree();
}

function navigate(event, row) {
  const step = (by) => jumpTo(visibleRows[visibleRows.indexOf(row) + by] ?? row);
  const actions = {
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    ArrowRight: () => setUnfolded(row, true),
    ArrowLeft: () => setUnfolded(row, false),
  };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}

function choose(row) {
  chosenRow = row;
  reveal(row);
  drawTree();
  drawChosen();
  drawChosenOverTime();
}

function jumpTo(row) {
  if (row.filteredOut) search((byId("search").value = ""));
  choose(row);
  row.line.scrollIntoView({ block: "nearest" });
}

/** Keeps the rows whose path has the text, and the way to them. */
function search(text) {
  const matches = (name) => name.toLowerCase().includes(text.toLowerCase());
  rows.forEach((row) => (row.filteredOut = ![row, ...ancestorsOf(row)].some(({ name }) => name !== undefined && matches(name))));
  for (const row of rows.filter((row) => text && matches(row.name))) {
    reveal(row);
    ancestorsOf(row).forEach((ancestor) => (ancestor.filteredOut = false));
  }
  drawTree();
}

function drawPercentiles(host, row) {
  const curve = unpack(row.curve);
  if (curve.length === 0) return showNothing(host, "No call has ended.");
  const nines = (point) => point / data.curve_points_per_decade;
  const decades = Math.max(1, Math.ceil(nines(curve.length - 2)));
  const label = (nine) => `${(100 - 100 * 10 ** -nine).toFixed(Math.max(0, Math.ceil(nine) - 2))}%`;
  const x = {
    title: "percentile of calls",
    fraction: (nine) => Math.min(1, nine / decades),
    ticks: (wanted) =>
      steps(decades + 1, (nine) => [nine, label(nine)]).filter(([nine]) => nine % Math.ceil((decades + 1) / wanted) === 0),
  };
  const y = logAxis("duration of one call", Math.max(1, row.min_ns), Math.max(1, row.max_ns), duration);
  const plot = makePlot(host, { x, y, height: plotRoom * 0.57, left: 62, right: 20 });
  const points = [...Array.from(curve, (ns, point) => [nines(point), ns]), [decades, row.max_ns]];
  const outline = points.map(([nine, ns]) => `L${plot.x(nine)} ${plot.y(ns)}`).join("");
  plot.add("path", { d: `M${plot.x(0)} ${plot.y(0)}${outline}V${plot.y(0)}z`, fill: "var(--blue)", opacity: 0.12 });
  drawLine(plot, points, { colour: "blue" });
  for (const [name, nine, ns] of [["p50", Math.log10(2), row.p50_ns], ["p99", 2, row.p99_ns], ["p99.9", 3, row.p999_ns]]) {
    if (10 ** nine > row.calls + 0.5) continue;
    drawLine(plot, [[nine, ns]], { colour: "blue", marker: 0 });
    plot.text(plot.x(nine) - 4, plot.y(ns) - 10, "end", name, { class: "halo" });
  }
  addTooltip(plot.root, (px, py) => {
    const point = Math.round(((px - plot.left) / plot.across) * decades * data.curve_points_per_decade);
    const ns = curve[Math.min(point, curve.length - 1)];
    return plot.slotsAt(px, py) && [`${label(nines(point))} of calls`, `take up to ${duration(ns)}`];
  });
}

const isOnWorkers = (row) => row.main_thread_ns === 0 && row.worker_threads_ns > 0;

/** A rank that is slow in a region waits least in it, so their totals alone would look alike. */
function timeByRank(row) {
  const inMpi = new Float64Array(data.bins);
  (function visit(within) {
    if (isOnWorkers(within) !== isOnWorkers(row)) return;
    if (isMpi(within)) unpack(within.by_rank, data.bins).forEach((ns, bin) => (inMpi[bin] += ns || 0));
    else within.children.forEach(visit);
  })(row);
  const outside = unpack(row.by_rank, data.bins).map((ns, bin) => Math.max(0, ns - inMpi[bin]));
  const series = [{ ...TIME_KINDS[0], values: outside }, { name: "in MPI", colour: "sky", values: inMpi }];
  return series.filter(({ values }) => sum(values) > 0);
}

function drawChosen() {
  const row = chosenRow;
  if (!row) return showNothing(byId("percentiles"), "No region or MPI call was recorded.");
  show(byId("chosen-name"), row.name);
  show(byId("chosen-parents"), row.path.length > 1 ? `in ${row.path.slice(0, -1).join(" / ")}` : "");
  drawPercentiles(byId("percentiles"), row);
  const series = timeByRank(row);
  showLegend(byId("chosen-legend"), series);
  stackedBars(byId("chosen-ranks"), {
    x: rankAxis("rank"),
    yAxis: (most) => timeAxis(isOnWorkers(row) ? "thread time" : "total", most),
    height: plotRoom * 0.43,
    series,
    heading: rankName,
    format: duration,
  });
  const last = row.last_to_arrive;
  showTerms(byId("chosen-figures"), [
    ...[["p50", row.p50_ns], ["p99", row.p99_ns], ["p99.9", row.p999_ns], ["longest", row.max_ns]].map(([name, ns]) => [name, duration(ns)]),
    ["idle", row.idle_ns === null ? null : percent(row.idle_ns / row.total_ns)],
    ["in", row.bytes_in ? bytes(row.bytes_in) : null],
    ["out", row.bytes_out ? bytes(row.bytes_out) : null],
    ["rate", row.bytes_per_s ? rate(row.bytes_per_s) : null],
    ["busy cores", row.busy_cores?.toFixed(2)],
    ["peak grew", row.peak_growth_bytes ? bytes(row.peak_growth_bytes / row.ranks) : null],
    ["often last", last && `rank ${last.rank}`],
    ["source", row.source && positionOf(row.source)],
  ]);
}

function setUpTree() {
  const UNFOLDED_AT_FIRST = 18;
  const costliest = [...rows].sort((a, b) => b.total_ns - a.total_ns);
  costliest.slice(0, UNFOLDED_AT_FIRST).forEach(reveal);
  const blamed = summary.findings.map((finding) => rowOf(finding.path)).find((row) => row?.parent);
  chosenRow = blamed ?? costliest[0];
  if (chosenRow) reveal(chosenRow);

  const unfoldAll = (unfolded) => drawTree(rows.forEach((row) => (row.unfolded = unfolded)));
  byId("unfold").addEventListener("click", () => unfoldAll(true));
  byId("fold").addEventListener("click", () => unfoldAll(false));
  byId("search").addEventListener("input", (event) => search(event.target.value));
  showLegend(byId("tree-legend"), TIME_KINDS);
  const notes = [
    `Shares are of ${plural(presentRanks, "rank")} × ${duration(summary.measured_ns)}.`,
    `Outside regions: ${percent(shareOf(summary.outside_regions_ns))}.`,
    `${summary.complete ? "Waiting for the last rank" : "Not seen"}: ${percent(shareOf(summary.finalize_wait_ns))}.`,
    rows.some((row) => row.worker_threads_ns > 0) && "Workers is thread time; all other times are wall time.",
    rows.some(isPartial) && "+ Only some ranks enter it, and its figures are theirs.",
    rows.some((row) => row.startup_ns > 0) && "^ Includes time before MPI_Init, which shares leave out.",
  ];
  show(byId("tree-note"), notes.filter(Boolean).join(" "));
  drawTree();
  plotRoom = Math.max(310, byId("tree").parentElement.offsetHeight - 48);
}
