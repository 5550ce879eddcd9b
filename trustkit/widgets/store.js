// What a page knows of an explorer: the parcels that parcel.py packed, and the present settings.

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const PATIENCE = 2000; // Milliseconds, after which a silent kernel is worth a word.
const PAUSE = 150; // Milliseconds of rest before the kernel is asked for what it must compute.

async function unpack(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  let end = 4 + new DataView(buffer).getUint32(0);
  const header = JSON.parse(new TextDecoder().decode(buffer.slice(4, end)));
  const arrays = header.arrays.map(([number, size]) => [number, buffer.slice(end, (end += size))]);
  return { ...header, blobs: { ...header.lists, ...Object.fromEntries(arrays) } };
}

class Store {
  // `wanted` is what the controls say. `shown` is what the figures show: the same, once it is known.
  plan = null;
  wanted = {};
  shown = null;
  anchor = null;
  blobs = {};
  patches = new Map();
  views = new Set();
  unsent = {};
  awaited = null;
  isSlow = false;
  status = "";
  isRetired = false;

  constructor(send = null) {
    this.send = send; // To the kernel, if there is one.
  }

  add({ patches, blobs, document, blocks, parts = [], state = {} }) {
    if (document && this.send) {
      this.blobs = {}; // Their numbers start anew.
      this.patches.clear();
    }
    Object.assign(this.blobs, blobs);
    for (const [key, changes] of patches) this.patches.set(JSON.stringify(key), changes);
    if (!document) return;
    this.plan = { document, blocks, parts };
    this.shown = this.wanted = state;
  }

  // The changes that make a state, by model and property, or null if some are not here.
  changesAt(state) {
    const merged = new Map();
    for (const [number, { needs, isOptional }] of this.plan.parts.entries()) {
      const patch = this.patches.get(JSON.stringify([number, ...needs.map((name) => state[name])]));
      if (!patch && !isOptional) return null;
      for (const change of patch ?? []) merged.set(`${change[0]} ${change[1]}`, change);
    }
    return merged;
  }

  decode(value, region = null) {
    if (Array.isArray(value)) return value.map((item) => this.decode(item));
    if (value?.byRegion) {
      const [unselected, each, offsets] = this.decode(value.byRegion);
      if (region === null) return unselected;
      if (offsets) return each.subarray(offsets[region], offsets[region + 1]);
      return Array.isArray(each) ? each[region] : each;
    }
    if (value?.of) return new ARRAYS[value.of](this.blobs[value.array]);
    return value?.list === undefined ? value : this.blobs[value.list];
  }

  find(state, name) {
    const change = [...this.changesAt(state).values()].find(([, property]) => property === name);
    return change && this.decode(change[2]);
  }

  // A selection follows its anchor: the tapped cell, or else the region's first.
  follow(state, isChosen) {
    const [before] = this.find(this.shown, "group");
    const region = isChosen ? state.region : this.shown.region;
    if (before[this.anchor] !== region) this.anchor = Math.max(before.indexOf(region), 0);
    const [after] = this.changesAt(state) ? this.find(state, "group") : [before];
    return after.buffer === before.buffer ? region : after[this.anchor];
  }

  change(values) {
    const state = { ...this.wanted, ...values };
    const isKnown = this.changesAt(state) !== null;
    if (state.region != null) state.region = this.follow(state, "region" in values);
    if (!this.send) {
      this.status = isKnown
        ? ""
        : "This page does not hold that choice. It needs Python: use tk.explore.";
      return this.settle(isKnown ? state : this.shown);
    }
    Object.assign(this.unsent, values);
    if (isKnown && "region" in state) this.unsent.region = state.region;
    this.awaited = Math.random().toString(36);
    clearTimeout(this.asking);
    if (isKnown) this.tellKernel();
    else this.asking = setTimeout(() => this.tellKernel(), PAUSE);
    this.worry();
    this.settle(state);
  }

  // Unless the kernel is heard in time, the status line will say that it is silent.
  worry() {
    this.worrying ??= setTimeout(() => {
      this.isSlow = true;
      this.settle(this.wanted);
    }, PATIENCE);
  }

  tellKernel() {
    const [values, { anchor, awaited: token }] = [this.unsent, this];
    this.unsent = {};
    this.send({ kind: "set", values, anchor, token });
  }

  // The kernel's settings count once it has heard all that this page has told it.
  hear({ state, heard, status, isRetired }, parcel) {
    if (parcel) this.add(parcel);
    if (!this.plan) return;
    const isAnswer = this.awaited === null || this.awaited === heard;
    const isMoved = JSON.stringify(state) !== JSON.stringify(this.shown);
    clearTimeout(this.worrying);
    Object.assign(this, { status, isRetired, isSlow: false, worrying: null });
    if (isAnswer) this.awaited = null;
    else this.worry();
    if (isAnswer && isMoved) {
      clearTimeout(this.asking);
      this.asking = setTimeout(() => this.send({ kind: "ahead" }), 3 * PAUSE);
    }
    this.settle(isAnswer ? state : this.wanted);
  }

  settle(state) {
    this.wanted = state;
    if (this.changesAt(state)) this.shown = state;
    this.views.forEach((refresh) => refresh());
  }
}
