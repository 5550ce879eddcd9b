// The blocks of layout.py as elements. Text only ever goes in as text.
// A builder pushes onto `page.refreshers` what keeps its elements in step with the settings.

const GAP = 8; // Pixels between figures, as in style.css.
const MAX_UNSCROLLED = 10; // Lines of a list. An audit's findings all show.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const stopLabel = (stop) => (stop === null ? "given" : `${+stop.toPrecision(3)}`);
const isChosen = (values, state) =>
  Object.keys(values).every((name) => name === "columns" || values[name] === state[name]);

function menu(page, label, options, current, choose) {
  const select = make("select", { onchange: () => choose(options[select.selectedIndex][1]) });
  select.append(...options.map(([text]) => new Option(text)));
  page.refreshers.push((state) => {
    select.selectedIndex = options.findIndex(([, value]) => value === current(state));
  });
  return make("label", {}, label, select);
}

const CONTROLS = {
  // A value between the stops becomes a stop.
  slider(page, { name, label, options }) {
    const stops = options.map(([, stop]) => stop);
    const oninput = () => page.store.change({ [name]: stops[input.valueAsNumber] });
    const [input, output] = [
      make("input", { type: "range", name, oninput }),
      make("output", { role: "presentation" }),
    ];
    input.ariaLabel = label;
    page.refreshers.push(({ [name]: value }) => {
      if (!stops.includes(value)) {
        stops.push(value);
        stops.sort((a, b) => (a ?? -1) - (b ?? -1));
      }
      if (output.value === stopLabel(value) && stops[input.valueAsNumber] === value) return;
      Object.assign(input, {
        max: stops.length - 1,
        value: stops.indexOf(value),
        hidden: stops.length < 2,
      });
      input.ariaValueText = output.value = stopLabel(value);
    });
    page.sliders.push([name, label]);
    return make("label", {}, label, input, output);
  },
  menu(page, { name, label, options }) {
    const choose = (value) => page.store.change({ [name]: value });
    return menu(page, label, options, (state) => state[name], choose);
  },
  axes(page, { options }) {
    const choose = (side) => (name) => {
      const columns = [...page.store.wanted.columns];
      if (columns[1 - side] === name) columns[1 - side] = columns[side]; // The two swap.
      columns[side] = name;
      page.store.change({ columns: columns.filter((column) => column != null) });
    };
    const across = menu(page, "Across", options, ({ columns }) => columns[0], choose(0));
    const curve = [...options, ["(none: a curve)", null]];
    return [across, menu(page, "Up", curve, ({ columns }) => columns[1] ?? null, choose(1))];
  },
  switch(page, { name, label }) {
    const onchange = () => page.store.change({ [name]: input.checked });
    const input = make("input", { type: "checkbox", onchange });
    page.refreshers.push((state) => (input.checked = state[name]));
    return make("label", {}, input, label);
  },
  // A tap by keyboard: through the findings or the regions from the worst, and then to none.
  next({ store, choices }, { name, label }) {
    function onclick() {
      const findings = choices.map(({ finding }) => finding).filter((finding) => finding != null);
      const order = name === "finding" ? findings : store.find(store.shown, "ranking");
      const next = { [name]: order[order.indexOf(store.shown[name]) + 1] ?? null };
      store.change(
        choices.find((values) => values[name] === next[name]) ?? { finding: null, ...next },
      );
    }
    return make("button", { type: "button", onclick }, label);
  },
};

const BLOCKS = {
  text(page, { words, slot, tag }) {
    return (page.texts[slot] = make(tag, { className: `trustkit-text trustkit-${slot}` }, words));
  },
  table(page, { rows }) {
    const line = (cells, k) => make("tr", {}, ...cells.map((c) => make(k ? "td" : "th", {}, c)));
    return make("table", { className: "trustkit-table" }, ...rows.map(line));
  },
  controls(page, { items }) {
    const controls = items.flatMap((item) => CONTROLS[item.kind](page, item));
    return [make("fieldset", { className: "trustkit-controls" }, ...controls), page.status];
  },
  choices(page, { options }) {
    const name = Math.random().toString(36);
    const lines = options.map(([label, values]) => {
      const input = make("input", {
        type: "radio",
        name,
        onchange: () => page.store.change(values),
      });
      page.refreshers.push((state) => (input.checked = isChosen(values, state)));
      page.choices.push(values);
      return make("label", {}, input, label);
    });
    const className = `trustkit-choices${lines.length > MAX_UNSCROLLED ? " trustkit-long" : ""}`;
    return make("fieldset", { className }, ...lines);
  },
  figures(page, { slots, perRow }) {
    const stacks = slots.map((stack) => {
      const figures = stack.map(
        ({ id, title }) => (page.slots[id] = make("div", { role: "figure", ariaLabel: title })),
      );
      return make(
        "div",
        { style: `width: ${stack[0].width ? `${stack[0].width}px` : "100%"}` },
        ...figures,
      );
    });
    const widest = Math.max(...slots.map(([{ width }]) => width ?? NaN));
    const style = perRow && widest ? `max-width: ${perRow * (widest + GAP)}px` : "";
    return make("div", { className: "trustkit-figures", style }, ...stacks);
  },
};

function buildPage(el, store) {
  const status = make("div", { className: "trustkit-status", role: "status" });
  const page = { store, status, refreshers: [], sliders: [], choices: [], texts: {}, slots: {} };
  el.replaceChildren(...store.plan.blocks.flatMap((block) => BLOCKS[block.kind](page, block)));
  // Jupyter takes the arrow keys for its own shortcuts, unless the focused element itself objects.
  for (const control of el.querySelectorAll("input, select, button"))
    control.dataset.lmSuppressShortcuts = "true";
  return page;
}
