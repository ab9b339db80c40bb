// The summary's paths, linked into a tree below `treeRoot`.

const { summary } = data;
const shareOf = (ns) => ns / Math.max(1, summary.rank_time_ns);
const isMpi = (row) => row.kind === "mpi" || row.kind === "barrier";
const presentRanks = sum(summary.per_rank.map((bin) => bin.ranks));

const TIME_KINDS = [
  { name: "compute", colour: "blue" },
  { name: "transfer", colour: "green" },
  { name: "idle", colour: "orange" },
];

const treeRoot = { children: [], unfolded: true };
const rows = summary.paths;
const rowsByKey = new Map(rows.map((row) => [pathKey(row.path), row]));
{
  const open = [treeRoot];
  rows.forEach((row, at) => {
    open.length = row.path.length;
    Object.assign(row, data.details[at], { name: row.display_name, parent: open.at(-1), children: [], idleWithin: 0 });
    row.parent.children.push(row);
    open.push(row);
    const idleOnMain = ((row.idle_ns ?? 0) * row.main_thread_ns) / Math.max(1, row.total_ns);
    open.slice(1).forEach((within) => (within.idleWithin += idleOnMain));
  });
}

const ancestorsOf = (row) => (row.parent ? [row.parent, ...ancestorsOf(row.parent)] : []);
const reveal = (row) => ancestorsOf(row).forEach((ancestor) => (ancestor.unfolded = true));
const rowOf = (path) => (path.length ? rowsByKey.get(pathKey(path)) : undefined);
const isSamePath = (one, other) => one.length === other.length && one.every((name, at) => name === other[at]);
const displayNames = (path) => path.map((name, depth) => rowOf(path.slice(0, depth + 1))?.name ?? name);
const displayPath = (path) => displayNames(path).join(" / ");

const positionOf = (place) => (place.file ? `${place.file.split("/").at(-1)}:${place.line}` : place.address);
const shortPlace = (place) => (place.file ? positionOf(place) : (place.function ?? place.address ?? "(unknown)"));
const wholePlace = (place) => [place.function, place.file ? `${place.file}:${place.line}` : place.address].filter(Boolean).join(" at ");
