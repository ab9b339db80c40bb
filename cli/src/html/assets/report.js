// Puts the report together.

function showOverview() {
  const { run, efficiency } = summary;
  const missing = data.missing_ranks && ` Missing ranks: ${data.missing_ranks}.`;
  const incomplete = `Incomplete: the run did not end normally, or is still going.${missing}`;
  const ofSome = efficiency?.ranks < summary.ranks ? `, of ${plural(efficiency.ranks, "rank")} only` : "";
  const ofMany = (fraction) => (summary.ranks > 1 && efficiency ? percent(fraction) : null);
  showHeader({
    title: run.program || "Profile",
    detail: run.arguments.join(" "),
    subtitle: [
      `${plural(summary.ranks, "rank")} on ${plural(run.hosts.length, "host")}`,
      run.mpi_library?.split(/[,\n]/)[0].replace(/\s+/g, " "),
      run.started?.replace("T", " ").replace("Z", " UTC"),
    ],
    tiles: [
      ["Wall time", duration(summary.wall_ns)],
      ["In MPI", percent(shareOf(summary.mpi_ns))],
      [`Parallel efficiency${ofSome}`, ofMany(efficiency?.parallel)],
      ["Load balance", ofMany(efficiency?.load_balance)],
      ["Communication", ofMany(efficiency?.communication)],
      ["Serialisation", efficiency?.serialisation ? ofMany(efficiency.serialisation) : null],
      ["Transfer", efficiency?.transfer ? ofMany(efficiency.transfer) : null],
      ["Thread efficiency", efficiency?.threads ? percent(efficiency.threads) : null],
      ["Peak memory", summary.memory && bytes(summary.memory.max_bytes)],
    ],
    warnings: summary.complete ? summary.warnings : [incomplete, ...summary.warnings],
  });

  const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
  const peakOf = (rank) => binRows.get(Math.floor(rank / binWidth))?.peak_memory_bytes;
  const card = ({ kind, rank, path, site, cost_ns, text }) => {
    const row = path.length ? rowOf(path) : undefined;
    const where = [rank !== null && `rank ${rank}`, displayPath(path) || (site && shortPlace(site))].filter(Boolean);
    return {
      cost: cost_ns,
      share: cost_ns / summary.measured_ns,
      figure: kind === "uneven_memory" ? [bytes(peakOf(rank)), "at its peak"] : undefined,
      heading: [capitalised(kind.replaceAll("_", " ").replace(/\bio\b/, "I/O")), ...where].join(" · "),
      // A sentence may start with a region's name, whose case must stay.
      text: `${text.replace(/^(ranks?|the|within) /, capitalised)}.`,
      open: row && (() => jumpTo(row)),
    };
  };
  const caveats = summary.caveats.map((caveat) => `${capitalised(caveat)}.`);
  showFindings(summary.findings.map(card), "Nothing stands out: no single cause costs a notable share of this run.", caveats);
  show(byId("hints"), summary.hints.map((hint) => html("p", { class: "note" }, `Hint: ${hint}.`)));
}

function drawSizes() {
  const SLOTS = 65;
  const classes = new Map(summary.functions.map((row) => [row.name, row.class]));
  const all = [["point-to-point", "sky"], ["collective", "pink"], ["other", "grey"]].map(([name, colour]) => ({
    name, colour, values: new Array(SLOTS).fill(0),
  }));
  // Slot n holds the sizes of n bits.
  // A message that was received was also sent, and counts there.
  for (const row of rows.filter(({ name }) => !/^MPI_(Recv|Irecv|Mrecv|Imrecv)/.test(name))) {
    const { values } = all.find(({ name }) => name === classes.get(row.name)) ?? all.at(-1);
    for (const size of row.message_sizes) values[size.min_bytes && Math.round(Math.log2(size.min_bytes)) + 1] += size.count;
  }
  const used = steps(SLOTS, (slot) => all.some(({ values }) => values[slot] > 0));
  if (!used.includes(true)) return showNothing(byId("sizes"), "No message was recorded.");

  const [first, end] = [Math.max(0, used.indexOf(true) - 1), used.lastIndexOf(true) + 2];
  const from = (slot) => terse(bytes(first + slot && 2 ** (first + slot - 1)));
  const series = all.filter(({ values }) => sum(values) > 0).map((one) => ({ ...one, values: one.values.slice(first, end) }));
  showLegend(byId("size-legend"), series);
  stackedBars(byId("sizes"), {
    x: slotAxis("message size, from", end - first, from),
    yAxis: (most) => linearAxis("messages", most, (number) => terse(roughCount(number)), 1, 1),
    height: TRAFFIC_HEIGHT,
    series,
    heading: (slot) => `${from(slot)} to under ${from(slot + 1)}`,
    format: count,
  });
}

function showTables() {
  const functionColumns = [
    fieldColumn("function", "name"),
    fieldColumn("share", "main_thread_ns", (ns) => percent(shareOf(ns))),
    ...timeColumns(summary.functions, (row) => row.worker_threads_ns),
    fieldColumn("calls", "calls", count),
    fieldColumn("in", "bytes_in", bytes),
    fieldColumn("out", "bytes_out", bytes),
    ...[["p50", "p50_ns"], ["p99", "p99_ns"], ["p99.9", "p999_ns"], ["longest", "max_ns"]].map(([name, field]) => fieldColumn(name, field, duration)),
    fieldColumn("slowest rank", "slowest_rank"),
  ];
  showTable(byId("functions"), functionColumns, summary.functions, 2);

  const ioColumns = [
    { name: "path", value: (row) => displayPath(row.path) },
    fieldColumn("direction", "direction"),
    fieldColumn("bytes", "bytes", bytes),
    ...[["mean", "rank_mean_ns", duration], ["max", "rank_max_ns", duration], ["bandwidth", "bytes_per_s", rate]].map(
      ([name, field, format]) => ({ name, format, value: (row) => (row.worker_threads_ns > 0 ? null : row[field]) }),
    ),
    ...workerColumn(summary.io, (row) => row.worker_threads_ns),
  ];
  showTable(byId("io"), ioColumns, summary.io, 4);

  const { run, saved_trace: trace } = summary;
  showTerms(byId("run"), [
    ["Run ID", run.id],
    ["Command", [run.program, ...run.arguments].join(" ")],
    ["Job ID", run.job_id],
    ["Hosts", [...run.hosts].sort(naturalOrder).join(", ")],
    ["Threads that recorded", count(sum(summary.per_rank.map((bin) => bin.threads)))],
    ["MPI library", run.mpi_library?.replace(/\s+/g, " ")],
    ["MPI_Init", run.init_ns && duration(run.init_ns)],
    ["Trace", trace && `${plural(trace.ranks, "rank")}, from ${duration(trace.from_ns)} to ${duration(trace.to_ns)}`],
    ["Build", run.build],
    ["Profiler", `mpiscope ${run.profiler_version}, ${run.clock} clock, level ${run.level}`],
    ["Profiler's cost", `about ${percent(shareOf(summary.overhead_wall_ns))}`],
    ...Object.entries(run.keys),
  ]);
}

showOverview();
setUpTree();
showTraced();
showHotSpots();
showSites();
showTables();
showTraffic();
showRankUsage();
showThreads();
keepDrawn(() => [drawChosen, drawRanksOverTime, drawChosenOverTime, drawHeatMap, drawRankTimes, messageMatrix.draw, blockMatrix.draw, drawSizes].forEach((draw) => draw()));
