// The matrices of traffic between ranks, and the table of communicators.

const TRAFFIC_HEIGHT = 380;

/** Gives the function that draws it. `id` names its plot, and with `-mode` its switch. */
function makeMatrix(id, [packedBytes, packedCounts], noun) {
  const cells = data.traffic_bins ** 2;
  const figures = {
    bytes: { values: unpack(packedBytes, packedCounts ? cells : 0), format: bytes },
    [noun]: { values: unpack(packedCounts, packedCounts ? cells : 0), format: roughCount },
  };
  const mode = makeSwitch(byId(`${id}-mode`), Object.keys(figures), draw);
  function draw() {
    if (packedCounts) drawMatrix(byId(id), figures, mode(), noun);
  }
  return { draw, sizes: figures.bytes.values };
}

function drawMatrix(host, figures, mode, noun) {
  const [bins, trafficWidth] = [data.traffic_bins, summary.ranks_per_message_bin];
  const { values, format } = figures[mode];
  const most = Math.max(1, largest(values));
  const least = Math.min(leastPositive(values), most);
  const logarithmic = most > 30 * least;
  const level = (to, from) => {
    const value = values[from * bins + to];
    return logarithmic ? Math.log(Math.max(value, least) / least) / Math.log(most / least) : value / most;
  };
  const width = Math.min(host.clientWidth, TRAFFIC_HEIGHT - 48 + 58 + 96);
  const [x, y] = ["receiving rank", "sending rank"].map((title) => rankAxis(title, bins, trafficWidth));
  const plot = makePlot(host, { x, y, width, height: TRAFFIC_HEIGHT, right: 96 });
  const shades = sequentialShades();
  paintCells(plot, bins, bins, level, shades);
  drawColourBar(plot, shades, (logarithmic ? [least, Math.sqrt(least * most), most] : [0, most / 2, most]).map(format));
  if (plot.across / bins >= 54) {
    writeCells(plot, steps(bins, (from) => values.subarray(from * bins, (from + 1) * bins)), format, level, shades);
  }
  // What a rank sends to itself crosses no network, so those cells are framed.
  const [cellWidth, cellHeight] = [plot.across / bins, plot.down / bins];
  for (const rank of steps(cellWidth >= 6 ? bins : 0, (rank) => rank).filter((rank) => values[rank * bins + rank] > 0)) {
    const [x, y] = [plot.left + rank * cellWidth + 2, plot.top + rank * cellHeight + 2];
    plot.add("rect", { class: "to-self", x, y, width: cellWidth - 4, height: cellHeight - 4 });
  }
  addTooltip(plot.root, (px, py) => {
    const [to, from] = plot.slotsAt(px, py) ?? [];
    const [size, messages] = [figures.bytes, figures[noun]].map(({ values }) => values[from * bins + to]);
    const flow = messages > 0 ? `${roughCount(messages)} ${noun}, ${bytes(size)}` : "nothing";
    return to >= 0 && [`${rankSpan(from, trafficWidth)} → ${to === from && trafficWidth === 1 ? "itself" : rankSpan(to, trafficWidth)}`, flow];
  });
}

const messageMatrix = makeMatrix("traffic", [data.traffic_bytes, data.traffic_messages], "messages");
const blockMatrix = makeMatrix("blocks", [data.block_bytes, data.block_messages], "blocks");

function showTraffic() {
  if (!data.traffic_messages) showNothing(byId("traffic"), "No point-to-point message was recorded.");
  byId("blocks").closest("section").hidden = !data.block_messages;
  const own = sum(steps(data.traffic_bins, (bin) => blockMatrix.sizes[bin * data.traffic_bins + bin]));
  const [all, where] = [sum(blockMatrix.sizes), summary.ranks_per_message_bin > 1 ? "within their bins" : "on their own ranks"];
  show(byId("blocks-note"), `${bytes(all)} in all, of which ${percent(own / all)} stayed ${where} (the diagonal).`);

  const columns = [
    textColumn("communicator", (row) => row.name.replace(/^MPI_COMM_WORLD\//, "…/"), (row) => row.origin),
    fieldColumn("size", "size"),
    fieldColumn("share", "main_thread_ns", (ns) => percent(shareOf(ns))),
    ...timeColumns(summary.communicators, (row) => row.total_ns - row.main_thread_ns),
    fieldColumn("calls", "calls", count),
    fieldColumn("in", "bytes_in", bytes),
    fieldColumn("out", "bytes_out", bytes),
  ];
  showTable(byId("communicators"), columns, summary.communicators, 2, 12);
  if (!data.block_messages) byId("communicators").closest("section").className = "wide";
}
