// What a run's trace adds: the critical path, and the waits with their causes.

const TRACED_ROWS_AT_FIRST = 8;
const WAIT_KINDS = { late_sender: "a sender", late_receiver: "a receiver", collective: "a member", finalize: "the last rank" };

function showTraced() {
  const { trace, critical_path, wait_causes, waits } = summary;
  const pathOf = (row) => displayPath(row.path) || "(outside regions)";
  const columnsOf = (rows, name) => {
    const all = Math.max(1, sum(rows.map((row) => row.ns)));
    const share = { name: "share", value: (row) => row.ns / all, format: percent };
    return [textColumn("path", pathOf), fieldColumn("rank", "rank"), fieldColumn(name, "ns", duration), share];
  };
  showTable(byId("critical-path"), columnsOf(critical_path, "time"), critical_path, 2, TRACED_ROWS_AT_FIRST);
  showTable(byId("wait-causes"), columnsOf(wait_causes, "waiting"), wait_causes, 2, TRACED_ROWS_AT_FIRST);

  const causeOf = (row) => (cause) => `${pathOf(cause)} on rank ${cause.rank} (${percent(cause.ns / Math.max(1, row.ns))})`;
  const waitColumns = [
    textColumn("call", pathOf),
    fieldColumn("rank", "rank"),
    textColumn("waits for", (row) => WAIT_KINDS[row.kind]),
    { ...fieldColumn("late rank", "late_rank"), hint: "The partner that it waited for longest" },
    fieldColumn("waits", "count", count),
    fieldColumn("time", "ns", duration),
    textColumn("main cause", (row) => row.causes.map(causeOf(row))[0] ?? null, (row) => row.causes.map(causeOf(row)).join("; ")),
  ];
  showTable(byId("waits"), waitColumns, waits, 5, TRACED_ROWS_AT_FIRST);
  if (trace) show(byId("traced-stretch"), `Traced from ${duration(trace.from_ns)} to ${duration(trace.to_ns)}`);
}
