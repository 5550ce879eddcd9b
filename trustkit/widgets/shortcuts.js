// Work that BokehJS repeats on every paint, and that a slider step does not need. Each shortcut
// leans on an internal and first checks that it is there: if one goes, only the speed is lost.

// Bokeh rewrites each renderer's style sheet with the same text, so the browser restyles the page.
function skipIdleRestyling(Bokeh) {
  const sheet = Bokeh.require("core/dom").InlineStyleSheet?.prototype;
  const update = sheet?._update;
  if (!update) return;
  sheet._update = function (css) {
    if (css !== this.css) update.call(this, css);
  };
}

// Marks on the overlay canvas repaint without the axes and legends, which cost far more.
function liftToOverlay(marks) {
  if (!("needs_clip" in marks)) return;
  Object.defineProperty(marks, "needs_clip", { value: true });
  marks.model.setv({ level: "overlay" }, { sync: false });
}

// When only the overlay changed, no axis can have changed its size, so none is measured again.
function skipIdleLayout(plot) {
  const check = plot._invalidate_layout_if_needed;
  if (!check || !(plot._invalidated_painters instanceof Set)) return;
  plot._invalidate_layout_if_needed = () => {
    const isOverlay = [...plot._invalidated_painters].every((v) => v.model.level === "overlay");
    if (!isOverlay || plot._invalidate_all !== false || plot._needs_layout) check.call(plot);
  };
}

// An image of bytes has only 256 colours to work out, and not one for each pixel.
function colorByTable(image) {
  const color = image._flat_img_to_buf8;
  if (!color) return;
  image._flat_img_to_buf8 = (shades) => {
    if (!(shades instanceof Uint8Array)) return color.call(image, shades);
    const everyShade = Uint8Array.from({ length: 256 }, (_, shade) => shade);
    const table = new Uint32Array(color.call(image, everyShade).buffer);
    const pixels = new Uint32Array(shades.length);
    for (let i = 0; i < shades.length; i++) pixels[i] = table[shades[i]];
    return new Uint8ClampedArray(pixels.buffer);
  };
}

function prepareForSteering(views) {
  for (const view of views.all_views()) {
    if (view.model.type === "GlyphRenderer") {
      liftToOverlay(view);
      if (view.model.glyph.type === "Image") colorByTable(view.glyph);
    } else if (view.model.type === "Figure") {
      skipIdleLayout(view);
      view.request_paint();
    }
  }
}
