// The page's half of the widget in page.py: it connects an explorer, or plain figures, to a kernel.

const GRACE = 300; // Milliseconds to wait for what the kernel sends unasked.
const OTHER_COPY = 5000; // Milliseconds to wait for the BokehJS that another view has asked for.
const POLLING = 20; // Milliseconds between looks at whether that has come.
const WAITING = "Waiting for the kernel. If it was restarted, run this cell again.";

function decoded(bytes) {
  return new TextDecoder().decode(bytes);
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// ---- BokehJS is loaded once per page, apart from window.Bokeh, which may be another version.

// The object that all widgets of this version share. BokehJS installs itself on it, as `Bokeh`.
function sharedBokeh(model) {
  const version = model.get("bokeh_version");
  globalThis.trustkitBokeh ??= {};
  globalThis.trustkitBokeh[version] ??= { loaded: new Set(), askedAt: 0 };
  return globalThis.trustkitBokeh[version];
}

function installScripts(shared, names, sources) {
  for (const [k, name] of names.entries()) {
    if (shared.loaded.has(name)) continue;
    // The unset parameter hides JupyterLab's MathJax, which Bokeh's own copy trips over.
    new Function("MathJax", decoded(sources[k])).call(shared);
    shared.loaded.add(name);
  }
}

async function loadBokeh(model, send) {
  const shared = sharedBokeh(model);
  const missing = () => model.get("scripts").filter((name) => !shared.loaded.has(name));
  let hasAsked = false;
  while (missing().length > 0) {
    if (!hasAsked && Date.now() - shared.askedAt > OTHER_COPY) {
      hasAsked = true;
      shared.askedAt = Date.now();
      send({ kind: "scripts", names: missing() });
    }
    await sleep(POLLING);
  }
  return shared.Bokeh;
}

// ---- Plain figures

// Keeps one view of plain figures in step with the kernel. `opening` resolves to that view.
// While the kernel works, newer taps and zooms replace older ones.
class DocumentLink {
  waiting = new Map(); // Events that are not sent yet.
  hasUserEvent = false; // A change of range alone is not worth a message.
  isKernelBusy = false;

  constructor(opening, send) {
    this.opening = opening;
    this.send = send;
    opening.then(({ doc }) => doc.on_change((event) => this.collect(event)));
  }

  collect(event) {
    if (event.kind === "ModelChanged" && event.sync && event.model.type === "Range1d") {
      this.waiting.set(`${event.model.id} ${event.attr}`, event);
    } else if (event.kind === "MessageSent" && event.msg_data.origin) {
      const key = `${event.msg_data.origin.id} ${event.msg_data.event_name}`;
      this.waiting.delete(key); // So that it follows the changes of range that it reports.
      this.waiting.set(key, event);
      this.hasUserEvent = true;
      this.flush(event.document);
    }
  }

  flush(doc) {
    if (this.isKernelBusy || !this.hasUserEvent) return;
    this.send({ kind: "events", patch: doc.create_json_patch([...this.waiting.values()]) });
    this.waiting.clear();
    this.hasUserEvent = false;
    this.isKernelBusy = true;
  }

  // The kernel has "heard" the last events, or sends a "patch" of its own.
  async receive({ kind }, buffers) {
    const { doc } = await this.opening;
    if (kind === "heard") {
      this.isKernelBusy = false;
      this.flush(doc);
      return;
    }
    const { events } = JSON.parse(decoded(buffers[0]));
    doc.apply_json_patch({ events });
    if (events.some(({ attr }) => attr === "visible" || attr === "title")) repaintSoon(doc);
  }
}

// A store with the present plan of another, which the next patch would take away.
function snapshotOf({ plan, shown }) {
  return Object.assign(new Store(), { plan, shown, wanted: shown });
}

// ---- The widget. anywidget calls `initialize` once, and `render` for each view.

export default () => {
  const links = new Set(); // Of the views of plain figures.
  const waitingViews = new Set(); // For each, a function that starts it once there is a plan.
  let store;
  let received = Promise.resolve(); // Messages are handled one at a time, in order.

  async function receive(model, message, buffers = []) {
    if (message.kind === "scripts") {
      installScripts(sharedBokeh(model), message.names, buffers);
    } else if (message.kind === "parcel") {
      const parcel = buffers.length ? await unpack(buffers[0]) : null;
      if (model.get("is_explorer")) store.hear(message, parcel);
      else store.add(parcel);
      if (store.plan) waitingViews.forEach((start) => start());
    } else {
      if (message.kind === "patch") store.plan = null; // A new view needs the document anew.
      for (const link of links) link.receive(message, buffers);
    }
  }

  function initialize({ model }) {
    store = new Store((message) => {
      try {
        model.send(message);
      } catch (error) {
        console.warn(error); // The kernel is gone, which the status line will say.
      }
    });
    model.on("msg:custom", (message, buffers) => {
      received = received.then(() => receive(model, message, buffers)).catch(console.error);
    });
  }

  // After a reload, the kernel does not know that the page has lost its plan.
  async function askUnlessStarted(start) {
    await sleep(GRACE);
    await received;
    if (waitingViews.has(start)) store.send({ kind: "hello" });
  }

  function render({ model, el }) {
    setPhase(el, "waiting", WAITING);
    let resolveStore;
    let link;
    const opening = new Promise((resolve) => (resolveStore = resolve)).then(async (ownStore) => {
      const Bokeh = await loadBokeh(model, store.send);
      return openView(el, Bokeh, ownStore);
    });
    opening.catch((error) => fail(el, error));

    function start() {
      waitingViews.delete(start);
      if (model.get("is_explorer")) {
        resolveStore(store);
      } else {
        link = new DocumentLink(opening, store.send);
        links.add(link);
        resolveStore(snapshotOf(store));
      }
    }

    if (store.plan) {
      start();
    } else {
      waitingViews.add(start);
      askUnlessStarted(start);
    }
    return function remove() {
      links.delete(link);
      opening.then(({ close }) => close());
    };
  }

  return { initialize, render };
};
