// The report's findings, each with a next step and the way to its evidence.

/** For each kind, the evidence that tells most, best first. */
const BEST_EVIDENCE = {
  load_imbalance: ["tree", "hotSpot", "site", "cause", "ranks"],
  late_sender: ["tree", "hotSpot", "site", "cause", "ranks"],
  slow_rank: ["tree", "ranks", "cause"],
  slow_host: ["ranks", "machine"],
  jitter: ["tree", "site", "time"],
  tiny_messages: ["tree", "sizes", "site"],
  busy_polling: ["tree", "site", "ranks"],
  uneven_io: ["tree", "site", "ranks"],
  short_region: ["tree"],
  idle_cores: ["tree", "hotSpot", "machine"],
  crowded_cores: ["machine"],
  uneven_memory: ["machine", "tree"],
  growing_memory: ["machine", "tree"],
  moving_imbalance: ["time", "tree", "site"],
  slowdown: ["time", "tree", "site"],
  stall: ["time", "tree", "site"],
  shared_io: ["hotSpot", "site", "tree"],
  blocking: ["tree", "hotSpot", "machine"],
  slow_transfer: ["site", "tree", "sizes"],
};

/** Where a region is slow, sampling shows the line. */
const SAMPLING_HELPS = ["load_imbalance", "late_sender", "slow_rank", "slowdown", "idle_cores"];

const isSamePlace = (one, other) => ["function", "file", "line", "address"].every((field) => one[field] === other[field]);

/** A link to the section that holds the element `id`, or nothing if that is hidden. */
function linkTo(name, id, arrive = () => pointAt(sectionOf(id))) {
  function open() {
    openViewOf(byId(id));
    arrive();
  }
  return !sectionOf(id).hidden && [name, open];
}

/** Each gives a link for a finding, or nothing. */
const EVIDENCE = {
  tree: ({ path }) => rowOf(path) && linkTo("Call tree", "tree", () => jumpTo(rowOf(path))),
  site: ({ site }) => site && linkTo("Call site", "sites", () => markSite((row) => isSamePlace(row, site))),
  hotSpot: ({ hot_spot }) => hot_spot && linkTo("Hot spot", "hot-spots", () => markHotSpot((row) => row.function === hot_spot.function)),
  cause: ({ path, rank }) => linkTo("Waits", "wait-causes", () => markWaitCause((row) => row.rank === rank && isSamePath(row.path, path))),
  ranks: () => linkTo("Ranks", "heat-map"),
  sizes: () => linkTo("Sizes", "sizes"),
  machine: ({ rank }) => linkTo("Cores and memory", "rank-usage", () => markRankUsage((row) => rank !== null && row === binOf(rank))),
  time: ({ kind, path }) =>
    linkTo("Over time", "ranks-over-time", () => {
      if (seriesOf(path)) pickSeries(path, kind === "slowdown" ? PER_CALL : null);
      pointAt(sectionOf(seriesOf(path) ? "path-over-time" : "ranks-over-time"));
    }),
};

const binOf = (rank) => binRows.get(Math.floor(rank / binWidth));
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The line that is nearest to the cause. A site is the MPI call that ends the late work, unless the call itself is at fault. */
function lineOf({ path, site, source, hot_spot }) {
  const own = [hot_spot, source].find((place) => place?.file);
  if (own) return positionOf(own);
  if (!site?.file) return hot_spot?.function;
  return rowOf(path) && isMpi(rowOf(path)) ? positionOf(site) : `before ${positionOf(site)}`;
}

function describeFinding(finding, suggestsSampling) {
  const { kind, rank, path, cost_ns, headline, evidence, advice } = finding;
  const links = BEST_EVIDENCE[kind].map((name) => EVIDENCE[name](finding)).filter(Boolean);
  const where = [rank !== null && `rank ${rank}`, displayPath(path), lineOf(finding)].filter(Boolean);
  return {
    ...(kind === "uneven_memory" ? { figure: bytes(binOf(rank)?.peak_memory_bytes), caption: "at its peak" } : costOf(cost_ns, summary.measured_ns)),
    heading: [capitalised(kind.replaceAll("_", " ").replace(/\bio\b/, "I/O")), ...where].join(" · "),
    text: `${headline} ${evidence}`,
    next: suggestsSampling ? `${advice} To find the line, run with MPISCOPE_SAMPLE=on.` : advice,
    links: links.length ? links.slice(0, 3) : [EVIDENCE.ranks()],
  };
}

function showReportFindings() {
  const { findings, caveats, hints } = summary;
  const isSamplingKnown = summary.hot_spots.length > 0 || hints.some((hint) => hint.includes("MPISCOPE_SAMPLE"));
  const toSample = !isSamplingKnown && findings.find(({ kind }) => SAMPLING_HELPS.includes(kind));
  const allClear = rows.length ? "Nothing stands out: no single cause costs a notable share of this run." : "No region or MPI call was recorded.";
  showFindings(findings.map((finding) => describeFinding(finding, finding === toSample)), caveats.length === 0 && allClear);
  const stuck = summary.complete ? [] : ["`mpiscope stuck` tells where each rank was when it was last seen"];
  show(
    byId("remarks"),
    caveats.map((caveat) => html("p", {}, `${capitalised(caveat)}.`)),
    [...stuck, ...hints].map((hint) => html("p", {}, html("b", {}, "Hint: "), withCode(`${hint}.`))),
  );
}
