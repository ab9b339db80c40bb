// What the ranks and their threads took of the machine.

const MACHINE_ROWS_AT_FIRST = 8;
const ROLES = { main: "main", worker: "worker", mpi: "MPI's", profiler: "profiler's", unseen: "worker" };

function showRankUsage() {
  const mean = (name, value, format, hint) => ({ name, format, hint, value: (row) => (value(row) === null ? null : value(row) / row.ranks) });
  const columns = [
    { name: binWidth > 1 ? `rank (mean of ${binWidth})` : "rank", value: (row) => row.rank },
    textColumn("host", (row) => row.host),
    { ...fieldColumn("cores", "cores"), hint: "That it may use" },
    { ...fieldColumn("pool", "pool_threads"), hint: "The threads that share its work" },
    mean("CPU time", (row) => row.cpu_ns, duration, "Of all threads"),
    mean("without a core", (row) => row.descheduled_ns, duration, "Summed over its threads"),
    fieldColumn("peak memory", "peak_memory_bytes", bytes),
    mean("page faults", (row) => row.minor_faults && row.minor_faults + row.major_faults, roughCount),
    mean("from disk", (row) => row.major_faults, roughCount),
  ];
  showTable(byId("rank-usage"), columns, summary.per_rank.filter((row) => row.cpu_ns !== null), 0, MACHINE_ROWS_AT_FIRST);

  const { memory } = summary;
  const place = memory?.grew_most_in && (displayPath(memory.grew_most_in) || "code outside all regions");
  const peaks = memory && `Peak memory: min ${bytes(memory.min_bytes)}, mean ${bytes(memory.mean_bytes)}, max ${bytes(memory.max_bytes)} on rank ${memory.max_rank}.`;
  show(byId("memory-note"), [peaks, place && `It grew most in ${place}.`].filter(Boolean).join(" "));
}

function showThreads() {
  const columns = [
    fieldColumn("rank", "rank"),
    textColumn("thread", (row) => row.name),
    textColumn("role", (row) => (row.threads > 1 ? `${row.threads} threads` : ROLES[row.role])),
    fieldColumn("CPU time", "cpu_ns", duration),
    fieldColumn("without a core", "descheduled_ns", duration),
    fieldColumn("in regions", "regions_ns", duration),
    fieldColumn("in MPI", "mpi_ns", duration),
  ];
  // MPI's own threads and ours mostly sleep.
  const isTelling = (row) => ["main", "worker", "unseen"].includes(row.role) || row.cpu_ns > summary.measured_ns / 100;
  const shown = summary.threads.filter(isTelling);
  showTable(byId("threads"), columns, shown.some((row) => row.role !== "main") ? shown : [], 0, 2 * MACHINE_ROWS_AT_FIRST);
}
