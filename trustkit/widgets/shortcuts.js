// Work that BokehJS repeats on every paint, and that a slider step does not need. Each shortcut
// leans on an internal. If one goes, only the speed is lost, and tests/browser says which it was.

// Marks on the overlay canvas repaint without the axes and legends, which cost far more.
function liftToOverlay(marks) {
  if (!("needs_clip" in marks)) return;
  Object.defineProperty(marks, "needs_clip", { value: true });
  marks.model.setv({ level: "overlay" }, { sync: false });
}

// When only the overlay changed, no axis can have changed its size, so none is measured again.
function skipIdleLayout(plot) {
  const checkLayout = plot._invalidate_layout_if_needed;
  if (!checkLayout || !(plot._invalidated_painters instanceof Set)) return;
  plot._invalidate_layout_if_needed = () => {
    const changed = [...plot._invalidated_painters];
    const isOnlyOverlay = changed.every((view) => view.model.level === "overlay");
    const isIdle = isOnlyOverlay && plot._invalidate_all === false && !plot._needs_layout;
    if (!isIdle) checkLayout.call(plot);
  };
}

function takeShortcuts(views) {
  for (const view of views.all_views()) {
    if (view.model.type === "GlyphRenderer" && view.model.visible) {
      liftToOverlay(view);
    } else if (view.model.type === "Figure") {
      skipIdleLayout(view);
      view.request_paint();
    }
  }
}
