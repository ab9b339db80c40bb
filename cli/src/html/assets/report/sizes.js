// The chart of message sizes. Slot n holds the sizes of n bits.

const sizeSeries = [
  { name: "point-to-point", colour: "sky", values: data.sizes.point_to_point },
  { name: "collective", colour: "pink", values: data.sizes.collective },
  { name: "other", colour: "grey", values: data.sizes.other },
].filter(({ values }) => sum(values) > 0);

function drawSizes(host) {
  const FEWEST_SLOTS = 12;
  const used = sizeSeries[0].values.map((_, slot) => sizeSeries.some(({ values }) => values[slot] > 0));
  const first = Math.max(0, used.indexOf(true) - 1);
  const end = Math.max(used.lastIndexOf(true) + 2, first + FEWEST_SLOTS);
  const from = (slot) => terse(bytes(first + slot && 2 ** (first + slot - 1)));
  stackedBars(host, {
    x: { ...slotAxis("message size, from", end - first, from), tickRoom: 52 },
    yAxis: (most) => linearAxis("messages", most, (number) => terse(roughCount(number)), 1, 1),
    height: 250,
    series: sizeSeries.map((one) => ({ ...one, values: one.values.slice(first, end) })),
    heading: (slot) => `${from(slot)} to under ${from(slot + 1)}`,
    format: count,
  });
}

function setUpSizes() {
  sectionOf("sizes").hidden = sizeSeries.length === 0;
  showLegend(byId("size-legend"), sizeSeries.map((one) => ({ ...one, name: `${one.name}: ${count(sum(one.values))}` })));
  showSentences(byId("sizes-note"), [
    "A message counts once, and a collective once for each rank.",
    sum(data.sizes.point_to_point) !== data.traffic.count &&
      `The traffic has ${plural(data.traffic.count, "message")}. The two can differ by messages to other jobs or within hand-written operations, and by collectives that MPI_Start begins.`,
  ]);
  keepDrawn(byId("sizes"), drawSizes);
}
