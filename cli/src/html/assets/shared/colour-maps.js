// Plots whose cells have colours, and their keys.

const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** 256 shades that run through the given `#rrggbb` colours. */
function shadesOf(colours) {
  const stops = colours.map((colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)));
  return steps(256, (shade) => {
    const position = (shade / 255.001) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(position));
    return from.map((channel, at) => Math.round(channel + (to[at] - channel) * (position % 1)));
  });
}

/** Viridis, turned so that more stands out more from the page. */
const sequentialShades = () =>
  shadesOf(isDark() ? ["#46327e", "#31688e", "#1fa187", "#6ece58", "#fde725"] : ["#dde318", "#5ec962", "#21918c", "#31688e", "#46327e"]);
const divergingShades = () => shadesOf(["blue", "grid", "red"].map(themeColour));

/**
 * Colours the cells of a plot with two slot axes. `level` gives 0 to 1, or NaN for an empty cell.
 * Where cells share a pixel it shows the one furthest from `neutral`, so that one odd rank among
 * 1,024 stays visible.
 */
function paintCells(plot, columns, rows, level, shades, neutral = 0) {
  const LEAST_PIXELS = 2;
  const fit = (cells, room) => Math.max(1, Math.min(cells, Math.floor(room / LEAST_PIXELS)));
  const [width, height] = [fit(columns, plot.across), fit(rows, plot.down)];
  const levels = new Float32Array(width * height).fill(NaN);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const pixel = Math.floor((row * height) / rows) * width + Math.floor((column * width) / columns);
      const value = level(column, row);
      if (value >= 0 && !(Math.abs(levels[pixel] - neutral) > Math.abs(value - neutral))) levels[pixel] = value;
    }
  }
  const image = new ImageData(width, height);
  levels.forEach((value, pixel) => {
    if (value >= 0) image.data.set([...shades[Math.round(255 * Math.min(value, 1))], 255], 4 * pixel);
  });
  const { left, top, across, down } = plot;
  const style = `left:${left}px;top:${top}px;width:${across}px;height:${down}px`;
  const canvas = html("canvas", { width, height, style });
  canvas.getContext("2d").putImageData(image, 0, 0);
  plot.root.before(canvas);

  const between = (cells, room) => (room / cells < 12 ? [] : steps(cells - 1, (at) => ((at + 1) * room) / cells));
  between(columns, across).forEach((at) => plot.rule(left + at, top, left + at, top + down, "gap"));
  between(rows, down).forEach((at) => plot.rule(left, top + at, left + across, top + at, "gap"));
  plot.add("rect", { x: left, y: top, width: across, height: down, fill: "none", stroke: "var(--line)" });
}

/** The key to `paintCells`, right of the plot. `labels` run from the lowest level to the highest. */
function drawColourBar(plot, shades, labels) {
  const [x, height, BANDS] = [plot.left + plot.across + 14, Math.min(plot.down, 180), 32];
  for (let band = 0; band < BANDS; band++) {
    const fill = `rgb(${shades[Math.round(255 * (1 - band / (BANDS - 1)))]})`;
    plot.add("rect", { x, y: plot.top + (band * height) / BANDS, width: 10, height: height / BANDS + 0.6, fill });
  }
  labels.forEach((label, at) => plot.text(x + 15, plot.top + 4 + (height - 8) * (1 - at / (labels.length - 1)), "start", label));
}

/** Writes each cell's value on it, in black or white, whichever stands out. */
function writeCells(plot, values, format, level, shades) {
  values.forEach((line, row) =>
    line.forEach((value, column) => {
      if (Number.isNaN(value)) return;
      const [red, green, blue] = shades[Math.round(255 * level(column, row))];
      const style = `fill:${0.3 * red + 0.59 * green + 0.11 * blue > 122 ? "#17202c" : "#f3f5f8"}`;
      plot.text(plot.x(column), plot.y(row), "middle", format(value), { style, class: "cell" });
    }),
  );
}

/** The key where all cells have one value. */
function drawSwatch(plot, shade, label) {
  const x = plot.left + plot.across + 14;
  plot.add("rect", { x, y: plot.top, width: 10, height: 10, fill: `rgb(${shade})` });
  plot.text(x + 15, plot.top + 5, "start", label);
}
