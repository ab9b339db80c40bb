// The traffic between ranks: a matrix, and its busiest pairs.

const TRAFFIC_HEIGHT = 380;
const PAIRS_AT_FIRST = 12;
const trafficWidth = summary.ranks_per_message_bin;
const pairName = ({ from, to }) => `${rankSpan(from, trafficWidth)} → ${to === from && trafficWidth === 1 ? "itself" : rankSpan(to, trafficWidth)}`;

/** Colours run from the least cell to the greatest, so that pairs which differ a little still look different. */
function trafficScale(values) {
  const most = largest(values);
  const least = Math.min(leastPositive(values), most);
  if (least === most) return { level: (value) => (value >= 0 ? 0.5 * Math.sign(value) : NaN), marks: [most] };
  const isLogarithmic = most > 30 * least;
  const spread = (value) => (isLogarithmic ? Math.log(value / least) : value - least);
  const middle = isLogarithmic ? Math.sqrt(least * most) : (least + most) / 2;
  return { level: (value) => spread(Math.max(value, least)) / spread(most), marks: [least, middle, most] };
}

/** The pair that has more than any other, if there is one. */
function soleBusiest(pairs, field) {
  const [first, second] = [...pairs].sort((a, b) => b[field] - a[field]);
  return first[field] > second?.[field] ? first : undefined;
}

function drawMatrix(host, traffic, field, noun) {
  const { bins } = traffic;
  traffic.cells ??= { bytes: unpack(traffic.cell_bytes, bins ** 2), count: unpack(traffic.cell_counts, bins ** 2) };
  const [values, format] = [traffic.cells[field], field === "bytes" ? bytes : roughCount];
  const scale = trafficScale(values);
  const level = (to, from) => scale.level(values[from * bins + to]);
  const [left, right, above] = [58, 92, 48];
  const side = Math.min(host.clientWidth - left - right, TRAFFIC_HEIGHT - above);
  const [x, y] = ["receiving rank", "sending rank"].map((title) => rankAxis(title, bins, trafficWidth));
  const plot = makePlot(host, { x, y, width: left + side + right, height: side + above, left, right });
  const shades = sequentialShades();
  paintCells(plot, bins, bins, level, shades);
  if (scale.marks.length > 1) drawColourBar(plot, shades, scale.marks.map(format));
  else drawSwatch(plot, shades[Math.round(255 * scale.level(scale.marks[0]))], format(scale.marks[0]));
  const cell = side / bins;
  if (cell >= 54) writeCells(plot, steps(bins, (from) => values.subarray(from * bins, (from + 1) * bins)), format, level, shades);

  const frame = ({ from, to }, size, kind) =>
    plot.add("rect", { class: kind, x: plot.x(to) - size / 2, y: plot.y(from) - size / 2, width: size, height: size });
  // What a rank sends to itself crosses no network, so those cells are framed.
  const own = steps(cell >= 6 ? bins : 0, (rank) => rank).filter((rank) => values[rank * bins + rank] > 0);
  own.forEach((rank) => frame({ from: rank, to: rank }, cell - Math.min(8, cell / 3), "to-self"));
  const busiest = soleBusiest(traffic.busiest, field);
  if (busiest) frame(busiest, Math.max(cell + 2, 10), "busiest");

  addTooltip(plot.root, (px, py) => {
    const [to, from] = plot.slotsAt(px, py) ?? [];
    const [size, messages] = [traffic.cells.bytes, traffic.cells.count].map((cells) => cells[from * bins + to]);
    return to >= 0 && [pairName({ from, to }), messages > 0 ? `${roughCount(messages)} ${noun}s, ${bytes(size)}` : "nothing"];
  });
}

function showPairs(id, traffic, field, noun) {
  const total = Math.max(1, traffic[field]);
  const most = largest(traffic.busiest.map((pair) => pair[field]));
  const columns = [
    textColumn("pair", pairName),
    barColumn("share", (pair) => pair[field] / total, "sky", Math.max(1, most) / total),
    fieldColumn("bytes", "bytes", bytes),
    fieldColumn(`${noun}s`, "count", count),
    { name: "mean size", value: (pair) => pair.bytes / Math.max(1, pair.count), format: bytes },
  ];
  showTable(byId(`${id}-pairs`), columns, traffic.busiest, "share", PAIRS_AT_FIRST);
  if (traffic.pairs === 0) return;

  show(byId(`${id}-total`), `${plural(traffic.count, noun)} and ${bytes(traffic.bytes)} in all, between ${plural(traffic.pairs, "pair")}`);
  const [what, overMean] = [field === "bytes" ? "bytes" : `${noun}s`, (most * traffic.pairs) / total];
  const lead = soleBusiest(traffic.busiest, field) ? "The busiest pair, framed in the matrix, has" : "The busiest pairs have";
  const where = trafficWidth > 1 ? "within their bins" : "on their own ranks";
  showSentences(byId(`${id}-note`), [
    traffic.pairs > 1 && (most * traffic.pairs <= total ? `All pairs have equally many ${what}.` : `${lead} ${overMean.toFixed(2)} times the mean pair's ${what}.`),
    traffic.own_bytes > 0 && `${percent(traffic.own_bytes / traffic.bytes)} of the bytes stayed ${where} (the diagonal).`,
    traffic.busiest.length < traffic.pairs && `Only the busiest ${count(traffic.busiest.length)} are listed.`,
  ]);
}

/** `id` names its plot, and starts the names of its switch, its table and its notes. */
function setUpTraffic(id, traffic, noun) {
  sectionOf(id).hidden = traffic.pairs === 0;
  const field = () => (mode() === "bytes" ? "bytes" : "count");
  const draw = keepDrawn(byId(id), (host) => drawMatrix(host, traffic, field(), noun));
  const mode = makeSwitch(byId(`${id}-mode`), ["bytes", `${noun}s`], () => {
    showPairs(id, traffic, field(), noun);
    draw();
  });
  showPairs(id, traffic, field(), noun);
}
