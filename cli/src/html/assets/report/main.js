// Puts the report together.

function showHeadline() {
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
      ["In MPI", percent(shareOf(summary.mpi_ns)), "The main threads' share of time inside MPI"],
      [`Parallel efficiency${ofSome}`, ofMany(efficiency?.parallel), "Load balance times communication"],
      ["Load balance", ofMany(efficiency?.load_balance), "The ranks' mean compute time over the greatest"],
      ["Communication", ofMany(efficiency?.communication), "The greatest compute time over the run's time"],
      ["Thread efficiency", efficiency?.threads ? percent(efficiency.threads) : null],
      ["Peak memory", summary.memory && bytes(summary.memory.max_bytes), "Of the rank that needs most"],
    ],
    warnings: summary.complete ? summary.warnings : [incomplete, ...summary.warnings],
  });
}

function showRun() {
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

showHeadline();
setUpTree();
showHotSpots();
showSites();
showTraced();
setUpOverTime();
setUpTraffic("traffic", data.traffic, "message");
setUpTraffic("blocks", data.blocks, "block");
setUpSizes();
showFunctions();
showCommunicators();
showIo();
showRankUsage();
showThreads();
showRun();
showReportFindings();
// Without regions the tree only lists MPI's functions, and the source lines tell more.
setUpViews(byId(summary.regions.length ? "tree" : "sites"));
showAddressed();
// A link leads to what was chosen, which may lie below the findings.
if (location.hash) scrollToView();
if (addressed("row") !== null) treeBody.querySelector("[aria-selected] td")?.scrollIntoView({ block: "nearest" });
