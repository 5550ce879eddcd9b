// The page's half of BokehView; bridge.py explains the design.

const GAP = 8; // Pixels between figures, as in style.css.
const SETTLING = 100; // Milliseconds, by which a first paint has begun.
const PATIENCE = 5000; // Milliseconds to wait for another view's copy of BokehJS.

const text = (view) => new TextDecoder().decode(view);

function unpack(message, [json, arrays]) {
  let end = arrays?.byteOffset;
  const next = (size) => arrays.buffer.slice(end, (end += size));
  const buffers = new Map(message.arrays.map(([id, size]) => [id, next(size)]));
  return { content: JSON.parse(text(json)), buffers };
}

function applyPatch(doc, views, { content, buffers }) {
  doc.apply_json_patch(content, buffers);
  // Bokeh makes room for a changed colour bar or legend only on the paint after its first.
  if (content.events.some(({ attr }) => attr === "visible" || attr === "title")) {
    const plots = [...views.all_views()].filter((view) => view.model.type === "Figure");
    const paintAgain = () => plots.forEach((plot) => plot.request_paint());
    setTimeout(() => requestAnimationFrame(paintAgain), SETTLING);
  }
}

// BokehJS is loaded once per page, apart from window.Bokeh, which may be another version.
async function loadBokeh(model, ask) {
  const shared = ((globalThis.trustkitBokeh ??= {})[model.get("bokeh_version")] ??= {
    loaded: new Set(),
  });
  const missing = () => model.get("scripts").filter((name) => !shared.loaded.has(name));
  if (missing().length && shared.loading) {
    // The other view's kernel may have died, hence the limit.
    await Promise.race([shared.loading, new Promise((go) => setTimeout(go, PATIENCE))]);
  }
  const names = missing();
  if (names.length) {
    shared.loading = ask({ kind: "scripts", names }).then(({ buffers }) => {
      names.forEach((name, i) => {
        if (shared.loaded.has(name)) return;
        // The unset parameter hides JupyterLab's MathJax, which Bokeh's own copy trips over.
        new Function("MathJax", text(buffers[i])).call(shared);
        if (shared.loaded.add(name).size === 1) skipIdleRestyling(shared.Bokeh);
      });
    });
    await shared.loading;
  }
  return shared.Bokeh;
}

// Taps and zooms go to the kernel one batch at a time. While it works, newer ones replace older.
function forwardEvents(doc, ask) {
  const waiting = new Map();
  let busy = false;
  let wanted = false;
  async function flush() {
    busy = true;
    while (wanted) {
      const patch = doc.create_json_patch([...waiting.values()]);
      waiting.clear();
      wanted = false;
      await ask({ kind: "events", patch });
    }
    busy = false;
  }
  doc.on_change((event) => {
    if (event.kind === "ModelChanged" && event.sync && event.model.type === "Range1d") {
      waiting.set(`${event.model.id} ${event.attr}`, event);
    } else if (event.kind === "MessageSent" && event.msg_data.origin) {
      const key = `${event.msg_data.origin.id} ${event.msg_data.event_name}`;
      waiting.delete(key); // So that it follows the changes of range that it reports.
      waiting.set(key, event);
      wanted = true;
      if (!busy) flush();
    }
  });
}

// Notebook 7 takes the arrow keys for its own shortcuts, unless the focused element itself objects.
function keepKeys({ target }) {
  target.setAttribute("data-lm-suppress-shortcuts", "true");
}

function makeSlots(el, { columns, slots }) {
  if (columns && slots.every(({ width }) => width)) {
    el.style.maxWidth = `${columns * (Math.max(...slots.map(({ width }) => width)) + GAP)}px`;
  }
  return slots.map(({ title, width }) => {
    const slot = document.createElement("div");
    slot.setAttribute("role", "figure");
    slot.setAttribute("aria-label", title);
    slot.style.width = width ? `${width}px` : "100%";
    return slot;
  });
}

function render({ model, el }) {
  const view = Math.random().toString(36).slice(2);
  const replies = new Map();
  const ask = (message) =>
    new Promise((resolve) => {
      replies.set(message.kind, resolve);
      model.send({ ...message, view });
    });
  let drawn = null; // Resolves to the document. Patches from before it was sent are already in it.
  let views = null;

  function fail(error) {
    console.error(error);
    el.dataset.state = "failed";
    el.textContent = `The figure could not be drawn: ${error.message}`;
  }

  async function draw(Bokeh, message, [json]) {
    const content = JSON.parse(text(json));
    const slots = makeSlots(el, message);
    el.replaceChildren(...slots);
    const root_ids = content.roots.map((root) => root.id);
    const roots = Object.fromEntries(root_ids.map((id, i) => [id, slots[i]]));
    const items = [{ docid: view, root_ids, roots }];
    [views] = await Bokeh.embed.embed_items({ [view]: content }, items);
    const doc = (el.bokehDocument = views.roots[0].model.document);
    if (message.isSteered) prepareForSteering(views);
    el.closest(".trustkit-explorer")?.addEventListener("focusin", keepKeys);
    el.dataset.state = "drawn";
    forwardEvents(doc, ask);
    return doc;
  }

  function receive(message, buffers) {
    if (message.kind === "patch") {
      const patch = unpack(message, buffers);
      drawn?.then((doc) => applyPatch(doc, views, patch)).catch(fail);
    } else if (message.view === view && message.kind === "document") {
      drawn = library.then((Bokeh) => draw(Bokeh, message, buffers));
      drawn.catch(fail);
    } else if (message.view === view) {
      replies.get(message.kind)({ buffers });
    }
  }

  el.classList.add("trustkit-figures");
  el.dataset.state = "waiting";
  el.textContent = "Waiting for the kernel. If it was restarted, run this cell again.";
  model.on("msg:custom", receive);
  const library = loadBokeh(model, ask);
  library.catch(fail);
  model.send({ kind: "document", view });

  return async () => {
    model.off("msg:custom", receive);
    if (!drawn) return;
    const [doc, { documents }] = await Promise.all([drawn, library]);
    views.clear();
    documents.splice(documents.indexOf(doc), 1);
  };
}

export default { render };
