// What the ranks and their threads took of the machine.

let markRankUsage;

/** A figure with a bar, which the largest of `all` fills. */
function sizeColumn(name, field, format, colour, all) {
  const most = Math.max(1, largest(all.map((row) => row[field])));
  return { ...fieldColumn(name, field), cell: (row) => barCell([[row[field] / most, colour]], format(row[field]), "with-unit") };
}

function showRankUsage() {
  const mean = (name, value, format, hint) => ({ name, format, hint, value: (row) => (value(row) === null ? null : value(row) / row.ranks) });
  const columns = [
    rankColumn,
    textColumn("host", (row) => row.host),
    { ...fieldColumn("cores", "cores"), hint: "That it may use" },
    { ...fieldColumn("pool", "pool_threads"), hint: "The threads that share its work" },
    mean("CPU time", (row) => row.cpu_ns, duration, "Of all threads"),
    mean("threads without a core", (row) => row.descheduled_ns, duration, "Summed over its threads"),
    ...(summary.per_rank.some((row) => row.cycles > 0) ? [mean("instructions", (row) => row.instructions, roughCount, "Outside MPI")] : []),
    ...perCycleColumn(summary.per_rank),
    sizeColumn("peak memory", "peak_memory_bytes", bytes, "pink", summary.per_rank),
    mean("page faults", (row) => (row.minor_faults === null ? null : row.minor_faults + row.major_faults), roughCount),
    mean("from disk", (row) => row.major_faults, roughCount),
  ];
  const measured = summary.per_rank.filter((row) => row.cpu_ns !== null);
  markRankUsage = showTable(byId("rank-usage"), columns, measured, rankColumn.name, RANKS_AT_FIRST);

  const { memory } = summary;
  const place = memory?.grew_most_in && (displayPath(memory.grew_most_in) || "code outside all regions");
  const peaks = memory && `Peak memory: min ${bytes(memory.min_bytes)}, mean ${bytes(memory.mean_bytes)}, max ${bytes(memory.max_bytes)} on rank ${memory.max_rank}.`;
  showSentences(byId("memory-note"), [peaks, place && `It grew most in ${place}.`]);
}

function showThreads() {
  const columns = [
    fieldColumn("rank", "rank"),
    textColumn("thread", (row) => row.label),
    textColumn("name", (row) => row.name),
    sizeColumn("CPU time", "cpu_ns", duration, "blue", summary.threads),
    fieldColumn("without a core", "descheduled_ns", duration),
    fieldColumn("in regions", "regions_ns", duration),
    fieldColumn("in MPI", "mpi_ns", duration),
  ];
  showTable(byId("threads"), columns, summary.threads, "rank", RANKS_AT_FIRST);
}
