// The run over time: ranks against time, and the chosen row.

const { series: overTime } = summary;
const slotCount = data.slots;
const slotStart = (slot) => Math.min(slot * overTime.slot_ns, summary.wall_ns);
const slotLength = (slot) => Math.max(1, slotStart(slot + 1) - slotStart(slot));
const slotName = (slot) => `${duration(slotStart(slot))} to ${duration(slotStart(slot + 1))}`;
const [computeOverTime, mpiOverTime] = [data.compute_over_time, data.mpi_over_time].map((text) => unpack(text, data.bins * slotCount));
const TIME_PLOT_HEIGHT = 250;

/** Its values are slots, and its ticks are at round times. */
function runAxis() {
  const [size, unit] = unitFor(summary.wall_ns, TIME_UNITS);
  return {
    title: `time since the start (${unit})`,
    slots: slotCount,
    fraction: (slot) => (slot + 0.5) / slotCount,
    ticks(wanted) {
      const step = size * roundStep(summary.wall_ns / size, Math.min(wanted, 10));
      const tick = (at) => [(at * step) / overTime.slot_ns - 0.5, String(+((at * step) / size).toPrecision(6))];
      return steps(Math.floor(summary.wall_ns / step) + 1, tick);
    },
  };
}

/** Brackets above the plot show when the findings happen. */
function markFindings(plot, findings) {
  findings.forEach(({ kind, from_ns, to_ns }, at) => {
    const [from, to] = [from_ns, to_ns].map((ns) => plot.x(ns / overTime.slot_ns - 0.5));
    const y = plot.top - 7 - 16 * at;
    plot.add("path", { class: "when", d: `M${from} ${y + 4}V${y}H${to}v4` });
    plot.text((from + to) / 2, y - 7, "middle", kind.replaceAll("_", " "));
  });
}

const datedFindings = summary.findings.filter(({ from_ns }) => from_ns !== null);

function drawRanksOverTime() {
  const host = byId("ranks-over-time");
  host.closest("section").hidden = !overTime;
  if (!overTime) return;
  const figures = (slot, bin) => [computeOverTime, mpiOverTime].map((values) => values[bin * slotCount + slot]);
  const level = (slot, bin) => {
    const [compute, mpi] = figures(slot, bin);
    return compute / (compute + mpi);
  };
  const top = 10 + 16 * datedFindings.length;
  const plot = makePlot(host, { x: runAxis(), y: rankAxis("rank"), height: TIME_PLOT_HEIGHT, top, right: 84 });
  const shades = shadesOf(["orange", "grid", "blue"].map(themeColour));
  paintCells(plot, slotCount, data.bins, level, shades, 0.5);
  drawColourBar(plot, shades, ["in MPI", "half", "compute"]);
  markFindings(plot, datedFindings);
  addTooltip(plot.root, (px, py) => {
    const [slot, bin] = plot.slotsAt(px, py) ?? [];
    const [compute, mpi] = figures(slot, bin);
    return slot >= 0 && [rankName(bin), slotName(slot), compute + mpi > 0 ? `compute ${duration(compute)}, MPI ${duration(mpi)}` : "not measured"];
  });
}

const isSamePath = (one, other) => one.length === other.length && one.every((name, at) => name === other[at]);

function drawChosenOverTime() {
  const host = byId("chosen-over-time");
  host.closest("section").hidden = !overTime;
  if (!overTime) return;
  const path = chosenRow?.path ?? [];
  const own = overTime.paths.find((row) => isSamePath(row.path, path));
  show(byId("over-time-name"), `${chosenRow?.name ?? "Outside regions"} over time`);
  const lines = [["slowest rank", "red", own?.max_ns], ["mean", "blue", own?.mean_ns], ["quickest", "sky", own?.min_ns]]
    .map(([name, colour, values]) => ({ name, colour, values }))
    .filter(({ name }) => own && (own.ranks > 1 || name === "mean"));
  showLegend(byId("over-time-legend"), lines);
  if (!own) return showNothing(host, "Only the costliest paths of the main threads have a series, and this one has too little self time.");

  const share = (values, slot) => Math.min(1, values[slot] / slotLength(slot));
  const y = linearAxis("self time, as a share", largest(steps(slotCount, (slot) => share(own.max_ns, slot))), (part) => terse(percent(part)));
  const findings = datedFindings.filter((finding) => isSamePath(finding.path, path));
  const plot = makePlot(host, { x: runAxis(), y, height: TIME_PLOT_HEIGHT, top: 10 + 16 * findings.length });
  [...lines].reverse().forEach(({ colour, values }) => drawLine(plot, steps(slotCount, (slot) => [slot, share(values, slot)]), { colour }));
  markFindings(plot, findings);
  addTooltip(plot.root, (px, py) => {
    const [slot] = plot.slotsAt(px, py) ?? [];
    if (!(slot >= 0)) return undefined;
    const who = own.max_rank[slot] === null ? "" : ` on rank ${own.max_rank[slot]}`;
    const each = own.calls[slot] > 0 ? [`${plural(own.calls[slot], "call")} of about ${duration((own.mean_ns[slot] * own.ranks) / own.calls[slot])}`] : [];
    return [slotName(slot), `most: ${duration(own.max_ns[slot])}${who}`, `mean: ${duration(own.mean_ns[slot])}`, ...each];
  });
}
