// The form's fields come and go here, at once, so that no reply moves a button from under a click.

const WORK = {
  upload: "Reading the file…",
  read: "Reading the file…",
  example: "Loading the example…",
  audit: "Auditing…",
  compare: "Comparing…",
  table: "Preparing the table…",
};
const CHECK_MILLISECONDS = 3000;

function choicesIn(form) {
  const data = new FormData(form);
  const names = [...form.elements].map((field) => field.name).filter(Boolean);
  return Object.fromEntries(names.map((name) => [name, data.getAll(name)]));
}

function fill(form, choices) {
  for (const field of form.elements) {
    const values = choices[field.name];
    if (!values || field.type === "hidden") continue;
    if (field.type === "checkbox") field.checked = values.includes(field.value);
    else if (!field.options) field.value = values[0];
    else for (const option of field.options) option.selected = values.includes(option.value);
  }
}

/** Show the fields of the chosen kind of prediction, for the chosen outcome's classes. */
function arrange(form, choices) {
  fill(form, choices);
  const { outcome, kind, event, unknown } = form.elements;
  if (!outcome) return;
  const classes = JSON.parse(outcome.selectedOptions[0].dataset.classes);
  for (const menu of [event, unknown]) {
    menu.replaceChildren(menu.options[0], ...classes.map((label) => new Option(label, label)));
  }
  for (const template of form.querySelectorAll("[data-per-class]")) {
    const fields = classes.map((label) => {
      const field = template.content.cloneNode(true);
      field.querySelector("span").append(label);
      field.querySelector("select").name += label;
      return field;
    });
    template.parentElement.replaceChildren(template, ...fields);
  }
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = !part.dataset.kinds.split(" ").includes(kind.value);
  }
  fill(form, choices);
}

/** Tick the columns to search, but for those that a menu in use names. */
function tickOthers(form) {
  const menus = [...form.querySelectorAll("select[data-columns]")];
  const inUse = menus.filter((menu) => !menu.closest("[hidden]"));
  const taken = inUse.flatMap((menu) => [...menu.selectedOptions].map((option) => option.value));
  const boxes = form.querySelectorAll("[name=features]");
  for (const box of boxes) box.checked = !taken.includes(box.value);
  boxes[0].dispatchEvent(new Event("change", { bubbles: true }));
}

function save(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function xsrfToken() {
  return document.cookie.match(/(?:^|; )_xsrf=([^;]*)/)?.[1];
}

/** Under Voila, tell `onCheck` whether the kernel is lost. JupyterLab has its own notice. */
function watchServer(isWaiting, onCheck) {
  const config = document.getElementById("jupyter-config-data")?.textContent ?? "{}";
  const { baseUrl, kernelId } = JSON.parse(config);
  if (!kernelId) return;
  // Voila ends the kernel when the page goes, by a request that needs this cookie, but sets none.
  if (!xsrfToken()) {
    const secret = crypto.getRandomValues(new Uint32Array(4)).join("x");
    document.cookie = `_xsrf=${secret}; path=${baseUrl}; SameSite=Strict`;
  }
  const address = `${baseUrl}api/kernels/${kernelId}?no_track_activity=1`;
  let nIgnored = 0; // A kernel that crashed comes back idle, and knows this page no more.
  return setInterval(async () => {
    const signal = AbortSignal.timeout(5 * CHECK_MILLISECONDS);
    const headers = { "X-XSRFToken": xsrfToken() }; // JupyterHub wants it even for reading.
    const kernel = await fetch(address, { signal, headers })
      .then((response) => response.ok && response.json())
      .catch(() => false);
    nIgnored = isWaiting() && kernel.execution_state !== "busy" ? nIgnored + 1 : 0;
    onCheck(!kernel || nIgnored > 4);
  }, CHECK_MILLISECONDS);
}

function render({ model, el }) {
  el.innerHTML = model.get("page");
  const $ = (selector) => el.querySelector(selector);
  const form = $("form");
  const waiting = []; // The kernel answers in order.
  let choices = {}; // They outlive their fields, so that a mended file keeps them.
  let choicesOfResult;

  function say(text, isError = false) {
    $("#message").role = isError ? "alert" : "status";
    $("#message").textContent = text;
  }

  function ask(action, { name = "", buffers = [], extra = {} } = {}) {
    choices = { ...choices, ...choicesIn(form) };
    const asked = JSON.stringify(choicesIn(form));
    const isRepeat = waiting.some((w) => w.action === action && w.asked === asked) && !name;
    if (isRepeat) return;
    if (WORK[action]) say(WORK[action]);
    waiting.push({ action, asked });
    model.send({ action, name, choices: { ...choices, ...extra } }, undefined, buffers);
  }

  function markStale() {
    const isStale = JSON.stringify(choicesIn(form)) !== choicesOfResult;
    $("#results").classList.toggle("trustkit-stale", isStale);
    $("#result").inert = isStale;
  }

  function replaceForm(html, newChoices, action) {
    const focused = document.activeElement;
    const opened = [...form.querySelectorAll("details[open]")].map((part) => part.id);
    $("#form").innerHTML = html;
    for (const part of form.querySelectorAll("details")) {
      part.open ||= action === "read" && opened.includes(part.id);
    }
    arrange(form, (choices = newChoices));
    const isSame = (field) => field.name && field.name === focused.name;
    const same = [...form.elements].filter(isSame);
    (same.find((field) => field.value === focused.value) ?? same[0])?.focus();
  }

  function receive(reply, [content]) {
    const { action, asked } = waiting.shift() ?? {};
    if (reply.form !== null) replaceForm(reply.form, reply.choices, action);
    if (reply.event !== null && form.elements.event) {
      const suggestion = reply.event ? `${reply.event} ` : "";
      form.elements.event.options[0].text = `${suggestion}(as the data suggest)`;
    }
    if (action === "choose") return;
    if (reply.report !== null) {
      $("#results").hidden = !reply.report;
      $("iframe").srcdoc = reply.report;
      choicesOfResult = asked;
      markStale();
      $("#results h2").focus();
    }
    if (reply.file_name) save(reply.file_name, content);
    say(reply.message, reply.is_error);
    Object.assign($("#insist"), { hidden: !reply.can_insist, value: action });
    if (reply.message) $("#message").scrollIntoView({ block: "nearest" });
  }

  async function upload(picker) {
    const [file] = picker.files;
    if (!file) return;
    const limit = picker.dataset.maxBytes;
    if (file.size > limit) {
      const remedy = "Upload a part of its rows, or save it as Parquet.";
      say(`${file.name} is over the limit of ${limit / 1e6} MB. ${remedy}`, true);
    } else ask("upload", { name: file.name, buffers: [await file.arrayBuffer()] });
    picker.value = ""; // so that a mended file of the same name counts as a change
  }

  form.onsubmit = (event) => event.preventDefault();
  form.onclick = ({ target }) => {
    if (target.id === "insist") ask(target.value, { extra: { insist: ["yes"] } });
    else if (target.id === "others") tickOthers(form);
    else if (target.dataset.action) ask(target.dataset.action, { name: target.value });
  };
  form.onchange = ({ target }) => {
    if (target.type === "file") return upload(target);
    if (target.closest("#reading")) return ask("read");
    choices = { ...choices, ...choicesIn(form) };
    if (["outcome", "kind"].includes(target.name)) arrange(form, choices);
    $("#insist").hidden = true;
    markStale();
    ask("choose");
  };
  $("iframe").onload = ({ target }) => {
    const page = target.contentDocument.documentElement;
    new ResizeObserver(() => (target.height = page.offsetHeight + 20)).observe(page);
  };

  model.on("msg:custom", receive);
  const timer = watchServer(
    () => waiting.length > 0,
    (isGone) => {
      $("#gone").hidden = !isGone;
      $("#everything").disabled = isGone;
    },
  );
  return () => clearInterval(timer);
}

export default { render };
