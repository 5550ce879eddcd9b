// Paints a Canvas's units into an image of the part of the plane in view; see canvas.py.

const [INK, WHITE, BLUE] = [0xff222222, 0xffffffff, 0xffcc3300]; // As bytes, in reverse.
const HATCH_SPACING = 9; // Pixels.
const TAP_RADIUS = 15; // Pixels from a dot.
const MAX_SITES = 8000; // In view. More would cover the colours.
const FEW_CELLS = 100; // So few that each one's walls are drawn.

// Mixes two channels at a time, each in 16 bits of its own.
function mix(under, over, share) {
  const [a, b] = [256 - ((share * 256) | 0), (share * 256) | 0];
  const even = (under & 0xff00ff) * a + (over & 0xff00ff) * b;
  const odd = ((under >>> 8) & 0xff00ff) * a + ((over >>> 8) & 0xff00ff) * b;
  return ((even >>> 8) & 0xff00ff) | (odd & 0xff00ff00);
}

// A function that paints a disc with soft edges, and notes whose pixels those are.
function brush(radius, { width, height }, pixels, owners) {
  const stamp = [];
  for (let j = -Math.ceil(radius); j <= radius + 1; j++)
    for (let i = -Math.ceil(radius); i <= radius + 1; i++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(i, j), 1);
      if (cover > 0.1) stamp.push({ i, j, cover });
    }
  return (x, y, color, unit) => {
    for (const { i, j, cover } of stamp) {
      const column = (x | 0) + i,
        row = (y | 0) + j,
        at = row * width + column;
      if (column < 0 || column >= width || row < 0 || row >= height) continue;
      pixels[at] = cover < 1 ? mix(pixels[at] || color & 0xffffff, color, cover) : color;
      if (owners) owners[at] = unit;
    }
  };
}

// The nearest site of each pixel. A block of pixels drops the sites that can own none of it, and is
// halved until one is left (Kanungo and others, "An efficient k-means clustering algorithm").
function nearestSites({ width, height, xs, ys }, stretch, distance) {
  const owners = new Int32Array(width * height);
  const sites = Int32Array.from(xs.keys());
  function fill(left, right, bottom, top, count) {
    const x = (left + right + 1) / 2,
      y = (bottom + top + 1) / 2;
    let best = 0,
      least = Infinity,
      kept = 0;
    for (let k = 0; k < count; k++) {
      const d = distance(sites[k], x, y);
      if (d < least) {
        least = d;
        best = sites[k];
      }
    }
    for (let k = 0; k < count; k++) {
      const site = sites[k];
      const u = (xs[site] > xs[best] ? right : left) + 0.5;
      const v = (ys[site] > ys[best] ? top : bottom) + 0.5;
      if (site === best || distance(site, u, v) < distance(best, u, v)) {
        sites[k] = sites[kept];
        sites[kept++] = site;
      }
    }
    if (kept === 1) {
      for (let row = bottom; row <= top; row++)
        for (let at = row * width + left; at <= row * width + right; at++) owners[at] = best;
    } else if (right - left > (top - bottom) * Math.sqrt(stretch) || top === bottom) {
      const middle = (left + right) >> 1;
      fill(left, middle, bottom, top, kept);
      fill(middle + 1, right, bottom, top, kept);
    } else {
      const middle = (bottom + top) >> 1;
      fill(left, right, bottom, middle, kept);
      fill(left, right, middle + 1, top, kept);
    }
  }
  fill(0, width - 1, 0, height - 1, sites.length);
  return owners;
}

// Who owns each pixel, and for each pair of pixels that a wall parts, how far between them it runs.
function layCells(view, { cells, reach }) {
  const { width, height, xs, ys, left, bottom, dx, dy } = view;
  const [x0, x1, y0, y1, xScale, yScale, xUnit, yUnit] = cells;
  const stretch = (dy / yScale / (dx / xScale)) ** 2;
  const distance = (site, x, y) => (xs[site] - x) ** 2 + stretch * (ys[site] - y) ** 2;
  const owners = nearestSites(view, stretch, distance);
  const walls = [],
    shares = [];
  for (let row = 0, at = 0; row < height; row++)
    for (let column = 0; column < width; column++, at++) {
      const site = owners[at],
        u = column + 0.5,
        v = row + 0.5;
      const x = left + u * dx,
        y = bottom + v * dy;
      const gap = (((xs[site] - u) * dx) / xUnit) ** 2 + (((ys[site] - v) * dy) / yUnit) ** 2;
      if (x < x0 || x > x1 || y < y0 || y > y1 || (reach && gap > reach ** 2)) owners[at] = -1;
      else
        for (let i = 0, j = 1; i < 2; i++, j--) {
          const before = at - i - j * width,
            other = owners[before];
          if (column < i || row < j || other < 0 || other === site) continue;
          const here = distance(other, u, v) - distance(site, u, v);
          const there = distance(site, u - i, v - j) - distance(other, u - i, v - j);
          walls.push(at, before);
          shares.push(here / (here + there));
        }
    }
  return { owners, walls: Int32Array.from(walls), shares };
}

function paintCells(view, look, pixels, { colors, groups, chosen }) {
  const { width, height, zoom, owners, walls, shares, xs, ys, inView } = view;
  for (let at = 0; at < pixels.length; at++) if (owners[at] >= 0) pixels[at] = colors[owners[at]];
  if (look.hatched.length)
    for (let row = 0, step = Math.round(HATCH_SPACING * zoom); row < height; row++)
      for (let at = row * width + (row % step); at < (row + 1) * width; at += step)
        if (look.hatched[groups[owners[at]]]) pixels[at] = mix(pixels[at], INK, 0.55);
  const isFew = xs.length <= FEW_CELLS;
  if (look.sites && inView.length <= MAX_SITES) {
    const dot = brush((isFew ? 3 : 0.9) * zoom, view, pixels);
    for (const site of inView) dot(xs[site], ys[site], mix(colors[site], INK, 0.45));
  }
  const strength = inView.length > MAX_SITES ? 0.45 : 0.9; // Else walls would be all that shows.
  const outline = [];
  for (let k = 0; k < shares.length; k++) {
    const p = walls[2 * k],
      q = walls[2 * k + 1],
      a = owners[p],
      b = owners[q];
    const isBorder = groups[a] !== groups[b];
    if (chosen && chosen[a] !== chosen[b]) outline.push(shares[k] < 0.5 ? p : q);
    if (!isBorder && !isFew) continue;
    pixels[p] = mix(pixels[p], isBorder ? INK : WHITE, strength * (1 - shares[k]));
    pixels[q] = mix(pixels[q], isBorder ? INK : WHITE, strength * shares[k]);
  }
  const pen = brush(1.3 * zoom, view, pixels);
  for (const at of outline) pen(at % width, at / width, BLUE);
  return owners;
}

// Chosen dots get a dark rim, so that they stand out whatever their colour is.
function paintDots(view, look, pixels, { colors, shades, chosen }) {
  const { xs, ys, inView, zoom } = view;
  const owners = new Int32Array(pixels.length).fill(-1);
  const spacing = Math.sqrt(pixels.length / inView.length) / zoom;
  const radius = Math.min(Math.max(0.35 * spacing, 1.25), 4.5) * zoom;
  const [dot, rim] = [radius, radius + zoom].map((r) => brush(r, view, pixels, owners));
  const top = [];
  for (const unit of inView) {
    if (chosen ? chosen[unit] : shades[unit] === look.on_top) top.push(unit);
    else dot(xs[unit], ys[unit], chosen ? mix(colors[unit], WHITE, 0.75) : colors[unit], unit);
  }
  if (chosen) for (const unit of top) rim(xs[unit], ys[unit], INK, unit);
  for (const unit of top) dot(xs[unit], ys[unit], colors[unit], unit);
  return owners;
}

function describeUnits({ x, group, shade, is_by_group, palette, chosen, selected }) {
  const table = new Uint32Array(Uint8Array.from(palette).buffer);
  const [shades, colors] = [new Uint8Array(x.length), new Uint32Array(x.length)];
  const inRegion = selected >= 0 ? new Uint8Array(x.length) : null;
  for (let unit = 0; unit < x.length; unit++) {
    shades[unit] = shade[is_by_group ? group[unit] : unit];
    colors[unit] = table[shades[unit]];
    if (inRegion) inRegion[unit] = group[unit] === selected;
  }
  return { shades, colors, groups: group, chosen: chosen.length ? chosen : inRegion };
}

function project(plot, look, zoom) {
  const [width, height] = [plot.inner_width, plot.inner_height].map((n) => Math.round(n * zoom));
  const { start: left, end: right } = plot.x_range,
    { start: bottom, end: top } = plot.y_range;
  const [dx, dy] = [(right - left) / width, (top - bottom) / height];
  const [xs, ys, inView] = [new Float64Array(look.x), new Float64Array(look.y), []];
  for (let k = 0; k < xs.length; k++) {
    xs[k] = (xs[k] - left) / dx;
    ys[k] = (ys[k] - bottom) / dy;
    if (xs[k] >= 0 && xs[k] <= width && ys[k] >= 0 && ys[k] <= height) inView.push(k);
  }
  const view = { width, height, left, bottom, dx, dy, xs, ys, inView, zoom };
  return look.cells.length ? { ...view, ...layCells(view, look) } : view;
}

function unitAt(view, owners, { x, y }) {
  const [u, v] = [(x - view.left) / view.dx, (y - view.bottom) / view.dy];
  const under = owners[(v | 0) * view.width + (u | 0)] ?? -1;
  if (under >= 0 || view.walls) return under;
  const away = (unit) =>
    unit < 0 ? TAP_RADIUS * view.zoom : Math.hypot(view.xs[unit] - u, view.ys[unit] - v);
  return view.inView.reduce((best, unit) => (away(unit) < away(best) ? unit : best), -1);
}

let [geometry, view, painted, owners] = [[], null, null, null];

export default function paint({ plot, units, image }, cause) {
  if (cause.event_name === "tap") {
    // The source's tags hold the tapped unit, if any. Its selection can hold only its one row.
    const tags = [view ? unitAt(view, owners, cause) : -1].filter((unit) => unit >= 0);
    return units.setv({ tags }, { check_eq: false, sync: false });
  }
  if (plot.properties.inner_width.is_unset || !(plot.inner_width > 0 && plot.inner_height > 0))
    return;
  const look = Object.fromEntries(Object.entries(units.data).map(([name, [one]]) => [name, one]));
  const { x_range: across, y_range: up } = plot;
  const wanted = [plot.inner_width, plot.inner_height, across.start, across.end, up.start, up.end];
  wanted.push(look.x, look.y, look.cells, look.reach);
  if (wanted.some((value, k) => value !== geometry[k])) {
    const isSparse = !look.cells.length || look.x.length <= MAX_SITES;
    const zoom = isSparse ? Math.min(devicePixelRatio, 2) : 1;
    [geometry, view] = [wanted, look.x.length ? project(plot, look, zoom) : null];
  } else if (painted === units.data) return;
  painted = units.data;

  const { width = 1, height = 1, left = 0, bottom = 0, dx = 0, dy = 0 } = view ?? {};
  const pixels = new image.data.image[0].constructor(width * height, [height, width]);
  owners = view
    ? (view.walls ? paintCells : paintDots)(view, look, pixels, describeUnits(look))
    : [-1];
  const box = { x: [left], y: [bottom], dw: [width * dx], dh: [height * dy] };
  image.setv(
    { data: { image: [pixels], unit: [owners], ...box } },
    { check_eq: false, sync: false },
  );
}
