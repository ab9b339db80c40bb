// What a run's trace adds: the critical path, and the waits with their causes.

const TRACED_ROWS_AT_FIRST = 10;
const WAIT_KINDS = { late_sender: "a sender", late_receiver: "a receiver", collective: "a member", lock: "a window", finalize: "the last rank" };

let markWaitCause;

/** Outside all regions, a row has a function or the site of the call that ends its work. */
function tracedPlace({ path, function: sampled, before }) {
  if (sampled) return [sampled.function];
  if (!before) return displayNames(path);
  const position = before.file === null ? before.address : `${before.file.split("/").at(-1)}:${before.line}`;
  return [`before ${before.function ?? ""} (${position})`];
}

function showTimeByPath(id, all, name, colour) {
  const total = Math.max(1, sum(all.map((row) => row.ns)));
  const columns = [pathColumn("path", tracedPlace), fieldColumn("rank", "rank"), fieldColumn(name, "ns", duration), barColumn("share", (row) => row.ns / total, colour)];
  return showTable(byId(id), columns, all, "share", TRACED_ROWS_AT_FIRST);
}

function showWaits() {
  const describe = (row) => (cause) =>
    `${tracedPlace(cause).join(" / ") || "(outside regions)"} on rank ${cause.rank} (${percent(cause.ns / Math.max(1, row.ns))})`;
  const columns = [
    rowPathColumn("call"),
    fieldColumn("rank", "rank"),
    fieldColumn("time", "ns", duration),
    fieldColumn("waits", "count", count),
    textColumn("waits for", (row) => WAIT_KINDS[row.kind]),
    fieldColumn("late rank", "late_rank", String, "The partner that it waited for longest"),
    textColumn("main cause", (row) => row.causes.map(describe(row))[0], (row) => row.causes.map(describe(row)).join("; ")),
  ];
  showTable(byId("waits"), columns, summary.waits, "time", TRACED_ROWS_AT_FIRST);
}

function showTraced() {
  showTimeByPath("critical-path", summary.critical_path, "time", "blue");
  markWaitCause = showTimeByPath("wait-causes", summary.wait_causes, "waiting", "orange");
  showWaits();

  const { trace } = summary;
  sectionOf("trace-figures").hidden = !trace;
  if (!trace) return;
  const ifKnown = (fraction) => (fraction === null ? null : percent(fraction));
  showTerms(byId("trace-figures"), [
    ["Covers", trace.is_whole ? "the whole run" : `${duration(trace.from_ns)} to ${duration(trace.to_ns)}`],
    ["Events", `${count(trace.events)} on ${plural(trace.ranks, "rank")}`],
    ["Serialisation efficiency", ifKnown(trace.serialisation), "What is left after ranks have waited for each other on an ideal network"],
    ["Transfer efficiency", ifKnown(trace.transfer), "The run's time on an ideal network, over its real time"],
    ["Clocks corrected", trace.corrected_calls ? `${plural(trace.corrected_calls, "call")}, up to ${duration(trace.clock_correction_ns)}` : null],
  ]);
}
