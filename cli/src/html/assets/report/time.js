// The run over time: ranks against time, and one path.

const { series: overTime } = summary;
const slotCount = data.slots;
const slotStart = (slot) => Math.min(slot * overTime.slot_ns, summary.wall_ns);
const slotLength = (slot) => Math.max(1, slotStart(slot + 1) - slotStart(slot));
const slotName = (slot) => `${duration(slotStart(slot))} to ${duration(slotStart(slot + 1))}`;
const [computeOverTime, mpiOverTime] = [data.compute_over_time, data.mpi_over_time].map((text) => unpack(text, data.bins * slotCount));
const TIME_PLOT_MARGINS = { left: 58, right: 84 };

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
    const y = plot.top - 7 - 20 * at;
    plot.add("path", { class: "when", d: `M${from} ${y + 4}V${y}H${to}v4` });
    plot.text((from + to) / 2, y - 7, "middle", kind.replaceAll("_", " "), { class: "when-name" });
  });
}

const roomFor = (findings) => 10 + 20 * findings.length;
const datedFindings = summary.findings.filter(({ from_ns }) => from_ns !== null);

function drawRanksOverTime(host) {
  const figures = (slot, bin) => [computeOverTime, mpiOverTime].map((values) => values[bin * slotCount + slot]);
  const level = (slot, bin) => {
    const [compute, mpi] = figures(slot, bin);
    return compute / (compute + mpi);
  };
  const top = roomFor(datedFindings);
  const height = top + 38 + Math.min(260, Math.max(100, 36 * data.bins));
  const plot = makePlot(host, { x: runAxis(), y: rankAxis("rank"), height, top, ...TIME_PLOT_MARGINS });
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

const seriesOf = (path) => overTime?.paths.find((row) => isSamePath(row.path, path));
const seriesName = (row) => displayPath(row.path) || "(outside regions)";

/** The one that the reader has picked, or else the tree's chosen row, a finding's, or the costliest. */
function shownSeries() {
  const picked = overTime.paths.find((row) => pathKey(row.path) === addressed("over-time"));
  const likely = [chosenRow, ...datedFindings].map((row) => row && seriesOf(row.path)).find(Boolean);
  return picked ?? likely ?? overTime.paths.reduce((most, row) => (sum(row.mean_ns) > sum(most.mean_ns) ? row : most));
}

const PER_CALL = "per call";
const redrawPathOverTime = keepDrawn(byId("path-over-time"), drawPathOverTime);
const overTimeMode = makeSwitch(byId("over-time-mode"), ["share", PER_CALL], redrawPathOverTime);

/**
 * A call counts in the slot where it ends, but its time is spread over the slots that it spans. So a stretch may have
 * one call too many or too few, and slots are pooled until that hardly matters.
 */
function timesPerCall(own) {
  const [CALLS_IN_A_POOL, FEWEST_POOLS] = [32, 8];
  let callsLeft = sum(own.calls);
  const enough = Math.min(CALLS_IN_A_POOL * own.ranks, callsLeft / FEWEST_POOLS);
  const pools = [];
  for (let [first, last, ns, calls] = [0, 0, 0, 0]; last < slotCount; last++) {
    ns += own.mean_ns[last] * own.ranks;
    calls += own.calls[last];
    callsLeft -= own.calls[last];
    const isFull = last === slotCount - 1 || (calls >= enough && callsLeft >= enough);
    if (!isFull || calls === 0) continue;
    pools.push({ first, last, ns: ns / calls });
    [first, ns, calls] = [last + 1, 0, 0];
  }
  return pools;
}

/** Each line has its [slot, value] points, and the highest line comes first. */
function linesOverTime(own) {
  if (overTimeMode() === PER_CALL) {
    const points = timesPerCall(own).map(({ first, last, ns }) => [(first + last) / 2, ns]);
    return [{ name: "mean of all ranks", colour: "blue", points, marker: points.length < 20 ? 0 : undefined }];
  }
  const shares = (values) => steps(slotCount, (slot) => [slot, Math.min(1, values[slot] / slotLength(slot))]);
  const mean = { name: "mean", colour: "blue", points: shares(own.mean_ns) };
  const extreme = (name, colour, values) => ({ name, colour, points: shares(values), kind: "thin" });
  return own.ranks > 1 ? [extreme("slowest rank", "red", own.max_ns), mean, extreme("quickest", "sky", own.min_ns)] : [mean];
}

function drawPathOverTime(host) {
  const own = shownSeries();
  byId("over-time-path").selectedIndex = overTime.paths.indexOf(own);
  show(byId("over-time-name"), `${displayNames(own.path).at(-1) ?? "Outside regions"} over time`);
  const lines = linesOverTime(own);
  showLegend(byId("over-time-legend"), lines);
  if (lines[0].points.length === 0) return showNothing(host, "It has no calls to count.");

  const most = largest(lines[0].points.map(([, value]) => value));
  const inPercent = (part) => String(+(100 * part).toPrecision(6));
  const y = overTimeMode() === PER_CALL ? timeAxis("self time of a call", most) : linearAxis("self time (% of the time)", most, inPercent);
  const findings = datedFindings.filter((finding) => isSamePath(finding.path, own.path));
  const top = roomFor(findings);
  const plot = makePlot(host, { x: runAxis(), y, height: top + 230, top, ...TIME_PLOT_MARGINS });
  const band = [...lines[0].points, ...[...lines.at(-1).points].reverse()].map(([slot, value]) => `${plot.x(slot)} ${plot.y(value)}`);
  plot.add("path", { d: `M${band.join("L")}z`, fill: "var(--blue)", opacity: 0.1 });
  [...lines].reverse().forEach((line) => drawLine(plot, line.points, line));
  markFindings(plot, findings);
  addTooltip(plot.root, (px, py) => {
    const [slot] = plot.slotsAt(px, py) ?? [];
    if (!(slot >= 0)) return undefined;
    const who = own.max_rank[slot] === null ? "" : ` on rank ${own.max_rank[slot]}`;
    const pool = timesPerCall(own).find(({ last }) => last >= slot);
    const each = own.calls[slot] > 0 ? [`${plural(own.calls[slot], "call")} of about ${duration(pool.ns)}`] : [];
    return [slotName(slot), `most: ${duration(own.max_ns[slot])}${who}`, `mean: ${duration(own.mean_ns[slot])}`, ...each];
  });
}

function pickSeries(path, mode = addressed("over-time-mode")) {
  setAddress({ "over-time": pathKey(path), "over-time-mode": mode });
  showChoices();
}

function setUpOverTime() {
  sectionOf("ranks-over-time").hidden = !overTime;
  sectionOf("path-over-time").hidden = !overTime?.paths.length;
  const picker = byId("over-time-path");
  show(picker, (overTime?.paths ?? []).map((row) => html("option", {}, seriesName(row))));
  picker.addEventListener("change", () => pickSeries(overTime.paths[picker.selectedIndex].path));
  keepDrawn(byId("ranks-over-time"), drawRanksOverTime);
}
