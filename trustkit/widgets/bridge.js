// The page's half of the widget in page.py: it connects an explorer, or plain figures, to a kernel.

const GRACE = 300; // Milliseconds to wait for what the kernel sends unasked.
const OTHER_COPY = 5000; // Milliseconds to wait for the BokehJS that another view has asked for.

const text = (view) => new TextDecoder().decode(view);
const sleep = (time) => new Promise((go) => setTimeout(go, time));

// BokehJS is loaded once per page, apart from window.Bokeh, which may be another version.
function bokehOf(model) {
  return ((globalThis.trustkitBokeh ??= {})[model.get("bokeh_version")] ??= {
    loaded: new Set(),
    askedAt: 0,
  });
}

function install(shared, names, sources) {
  names.forEach((name, k) => {
    // The unset parameter hides JupyterLab's MathJax, which Bokeh's own copy trips over.
    if (!shared.loaded.has(name)) new Function("MathJax", text(sources[k])).call(shared);
    shared.loaded.add(name);
  });
}

async function loadBokeh(model, send) {
  const shared = bokehOf(model);
  const missing = () => model.get("scripts").filter((name) => !shared.loaded.has(name));
  for (let hasAsked = false; missing().length; await sleep(20))
    if (!hasAsked && Date.now() - shared.askedAt > OTHER_COPY) {
      [hasAsked, shared.askedAt] = [true, Date.now()];
      send({ kind: "scripts", names: missing() });
    }
  return shared.Bokeh;
}

// Keeps plain figures in step with the kernel. While it works, newer taps and zooms replace older.
function connectDocument(opening, send) {
  const waiting = new Map();
  let [isBusy, isWanted] = [false, false];
  function flush(doc) {
    if (isBusy || !isWanted) return;
    send({ kind: "events", patch: doc.create_json_patch([...waiting.values()]) });
    waiting.clear();
    [isBusy, isWanted] = [true, false];
  }
  function forward(event) {
    if (event.kind === "ModelChanged" && event.sync && event.model.type === "Range1d") {
      waiting.set(`${event.model.id} ${event.attr}`, event);
    } else if (event.kind === "MessageSent" && event.msg_data.origin) {
      const key = `${event.msg_data.origin.id} ${event.msg_data.event_name}`;
      waiting.delete(key); // So that it follows the changes of range that it reports.
      waiting.set(key, event);
      isWanted = true;
      flush(event.document);
    }
  }
  opening.then(({ doc }) => doc.on_change(forward));
  return async ({ kind }, [patch]) => {
    const { doc } = await opening;
    if (kind === "heard") {
      isBusy = false;
      return flush(doc);
    }
    const { events } = JSON.parse(text(patch));
    doc.apply_json_patch({ events });
    if (events.some(({ attr }) => attr === "visible" || attr === "title")) repaintSoon(doc);
  };
}

export default () => {
  const listeners = new Set(); // Of views of plain figures.
  const arrived = []; // What to do once the figures are here.
  let store,
    queue = Promise.resolve();

  function initialize({ model }) {
    store = new Store((message) => {
      try {
        model.send(message);
      } catch (error) {
        console.warn(error); // The kernel is gone, which the status line will say.
      }
    });
    async function receive(message, buffers = []) {
      if (message.kind === "scripts") return install(bokehOf(model), message.names, buffers);
      if (message.kind !== "parcel") {
        if (message.kind === "patch") store.plan = null; // A new view needs the document anew.
        return listeners.forEach((listener) => listener(message, buffers));
      }
      const parcel = buffers.length ? await unpack(buffers[0]) : null;
      if (model.get("is_explorer")) store.hear(message, parcel);
      else store.add(parcel);
      if (store.plan) arrived.splice(0).forEach((open) => open());
    }
    model.on(
      "msg:custom",
      (...args) => (queue = queue.then(() => receive(...args)).catch(console.error)),
    );
  }

  function render({ model, el }) {
    setState(el, "waiting", "Waiting for the kernel. If it was restarted, run this cell again.");
    let open, listener;
    const planned = new Promise((go) => (open = go));
    const opening = planned.then(async (known) =>
      openView(el, await loadBokeh(model, store.send), known),
    );
    opening.catch((error) => fail(el, error));
    function start() {
      if (model.get("is_explorer")) return open(store);
      listeners.add((listener = connectDocument(opening, store.send)));
      open(
        Object.assign(new Store(), { plan: store.plan, shown: store.shown, wanted: store.shown }),
      );
    }
    if (store.plan) start();
    else {
      arrived.push(start);
      sleep(GRACE)
        .then(() => queue)
        .then(() => arrived.includes(start) && store.send({ kind: "hello" }));
    }
    return () => {
      listeners.delete(listener);
      opening.then(({ close }) => close());
    };
  }

  return { initialize, render };
};
