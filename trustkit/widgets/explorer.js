// One view of a Store: the same in a notebook, in a report and in a file of its own.

const SETTLING = 100; // Milliseconds, by which a first paint has begun.
const SILENT =
  "The kernel does not answer: it is busy, or was restarted or shut down (then run this cell again).";

function setState(el, state, words) {
  el.classList.add("trustkit", "tex2jax_ignore", "mathjax_ignore");
  el.dataset.state = state;
  if (words) el.textContent = words;
}

function fail(el, error) {
  console.error(error);
  setState(el, "failed", `The figure could not be drawn: ${error.message}`);
}

// Bokeh makes room for a changed colour bar or legend only on the paint after its first.
function repaintSoon(doc) {
  const plots = [...(doc.views_manager?.all_views() ?? [])].filter(
    (view) => view.model.type === "Figure",
  );
  setTimeout(
    () => requestAnimationFrame(() => plots.forEach((plot) => plot.request_paint())),
    SETTLING,
  );
}

function statusOf({ isRetired, isSlow, status, shown, wanted, awaited }, sliders) {
  if (isRetired)
    return "This explorer is from an earlier run of its cell, and Python now has another. Run the cell again.";
  if (shown === wanted)
    return isSlow
      ? `The picture is up to date, but Python has not heard of the change. ${SILENT}`
      : status;
  const stops = sliders.map(([name, label]) => `${label.toLowerCase()} ${stopLabel(shown[name])}`);
  const reason = isSlow ? SILENT : awaited ? "Computing…" : status;
  return `${reason} The picture still shows ${stops.join(", ") || "the earlier choice"}.`;
}

// What tells one pick of a value by region from another.
const pickOf = ([unselected, each], region) =>
  region === null ? unselected : typeof each === "object" ? [each, region] : each;

// A function that gives the models and texts the values of the state shown, where those differ.
function changer(doc, { store, texts, slots }) {
  const applied = new Map();
  let blobs = store.blobs;
  return () => {
    if (blobs !== store.blobs) applied.clear(); // The kernel has numbered its arrays anew.
    blobs = store.blobs;
    const { region = null } = store.shown,
      byModel = new Map();
    for (const [key, [id, name, value]] of store.changesAt(store.shown)) {
      const signature = JSON.stringify(value?.byRegion ? pickOf(value.byRegion, region) : value);
      if (applied.get(key) === signature) continue;
      applied.set(key, signature);
      byModel.set(id, { ...byModel.get(id), [name]: store.decode(value, region) });
    }
    for (const [slot, words] of Object.entries(byModel.get("page") ?? {}))
      if (slot in texts) texts[slot].textContent = words;
    byModel.delete("page");
    for (const [id, values] of byModel) {
      const model = doc.get_model_by_id(id);
      if (model.type !== "ColumnDataSource") model.setv(values, { sync: false });
      else model.setv({ data: { ...model.data, ...values } }, { sync: false, check_eq: false });
    }
    // Bokeh renews an open tooltip only if the frame has kept its size, so this closes it.
    for (const [id, slot] of byModel.size ? Object.entries(slots) : [])
      for (const hover of slot.matches(":hover") ? doc.get_model_by_id(id).toolbar.inspectors : [])
        hover.setv({ tooltips: hover.tooltips }, { sync: false, check_eq: false });
    if ([...byModel.values()].some((values) => "visible" in values || "title" in values))
      repaintSoon(doc);
  };
}

// A tap on a map selects the region under it, or lets go of it.
function listenForTaps(doc, store) {
  for (const units of [...doc.all_models].filter(({ name }) => name === "units"))
    units.properties.tags.change.connect(() => {
      const [[unit], [groups]] = [units.tags, units.data.group];
      const hasRegions = "region" in store.shown && groups.length > 0;
      if (!hasRegions || store.isRetired || store.shown !== store.wanted) return;
      const region =
        unit === undefined || groups[unit] === store.shown.region ? null : groups[unit];
      store.anchor = unit ?? null;
      store.change({ finding: null, region });
    });
}

// Resolves to the Bokeh document, and to a function that takes the view down.
async function openView(el, Bokeh, store) {
  const page = buildPage(el, store);
  const doc = Bokeh.require("document").Document.from_json(JSON.parse(store.plan.document));
  const applyChanges = changer(doc, page);
  function refresh() {
    page.refreshers.forEach((refresher) => refresher(store.wanted));
    applyChanges();
    const words = statusOf(store, page.sliders);
    if (words !== page.status.textContent) page.status.textContent = words;
    el.classList.toggle("trustkit-stale", store.isRetired || store.shown !== store.wanted);
    for (const set of el.querySelectorAll("fieldset"))
      set.toggleAttribute("disabled", store.isRetired);
  }
  refresh();
  const slots = doc.all_roots.map(({ id }) => page.slots[id]);
  const views = await Bokeh.embed.add_document_standalone(doc, el, slots);
  if (store.plan.parts.length > 0) {
    el.classList.add("trustkit-explorer");
    takeShortcuts(views);
    listenForTaps(doc, store);
  }
  store.views.add(refresh);
  refresh();
  Object.assign(el, { bokehDocument: doc, store });
  setState(el, "drawn");
  function close() {
    store.views.delete(refresh);
    views.clear();
    Bokeh.documents.splice(Bokeh.documents.indexOf(doc), 1);
  }
  return { doc, close };
}

async function openOffline(el, parcels) {
  setState(el, "waiting", "Drawing…");
  try {
    const store = new Store();
    for (const text of parcels) {
      const letters = atob(text),
        bytes = new Uint8Array(letters.length);
      for (let k = 0; k < bytes.length; k++) bytes[k] = letters.charCodeAt(k);
      store.add(await unpack(bytes));
    }
    if (document.readyState === "loading")
      await new Promise((go) => addEventListener("DOMContentLoaded", go));
    await openView(el, window.Bokeh, store);
  } catch (error) {
    fail(el, error);
  }
}
