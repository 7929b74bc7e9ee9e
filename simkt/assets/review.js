// @ts-check
// The flow from image to image, the side panel and the keys. What to show and what to keep is the server's business.
import { Stage, element, overlap } from "./review-stage.js";

/** @typedef {import("./review-stage.js").Box} Box */
/** @typedef {{version: string, looked: number}} Stamp */
/** @typedef {Stamp & {row: number, name: string, size: number[], tags: string[], boxes: Box[], spare: Box[],
 *   candidates: number[][], checked: boolean, unchecked: string[], skipped: boolean, drafted: boolean}} View */
/** @typedef {{ap: number, low: number, high: number, images: number, first: number | null}} Estimate */
/** @typedef {{name: string, id: number, boxes: number, estimate: Estimate | null}} Category */
/** @typedef {{categories: Category[], needs: string | null, checked: number[], images: number, behind: number,
 *   doing: string, done: number, total: number, fitted: number, error: string, notices: string[], files: string[],
 *   image: Stamp | null}} Status */

const COLOURS = ["#ffd60a", "#35e0ff", "#ff7ad9", "#7dff6b", "#ff9f43", "#b9a2ff", "#ffffff", "#ff7b72", "#5cf2c4"];
const OFFLINE = "simkt review does not answer. All that was saved is safe: run the same command, and open its new address.";

/** @type {Status} */ let status;
/** @type {View | null} */ let view = null;
/** @type {number | null} */ let planned = null;
/** @type {string | undefined} */ let active;
/** @type {{step: string, row: number | undefined}[]} */ const steps = [];
/** @type {Map<number, Promise<HTMLImageElement | undefined>>} */ const pictures = new Map();
let queue = Promise.resolve(), pending = 0, locks = 0, turn = 0, unsaved = false, toastTimer = 0, listed = "";

const names = () => status.categories.map((one) => one.name);
/** @param {string} name */
const colour = (name) => COLOURS[names().indexOf(name)] ?? `hsl(${names().indexOf(name) * 137.5} 100% 72%)`;
/** @param {number} n @param {string} one */
const counted = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
/** @param {string} id @param {string} text */
const write = (id, text) => element(id).textContent !== text && (element(id).textContent = text);
/** @param {string} id @param {string} text */
const banner = (id, text) => (write(id, text), (element(id).hidden = !text));
/** @param {string} id */
const dialog = (id) => /** @type {HTMLDialogElement} */ (document.getElementById(id));
const editable = () => Boolean(view && stage.picture && !locks && !stage.drag);

/** @param {string} text */
function say(text) {
  banner("toast", text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => banner("toast", ""), 1500 + 50 * text.length);
}

/** @type {Stage} */
const stage = new Stage({
  colour, say, editable,
  category: () => active,
  offers: () => {
    const spare = view?.spare ?? [], likely = spare.filter((one) => one.name === active && (one.score ?? 0) > 0.1);
    return [...likely.map((one) => one.box), ...(view?.candidates ?? []), ...spare.map((one) => one.box)];
  },
  changed: () => {
    const image = view, boxes = structuredClone(stage.boxes);
    if (image) (image.drafted = true), run(() => submit(image, "edit", boxes), false);
  },
});

// Talking to the server

class Refusal extends Error {
  conflict = false;
}

/** @param {string} path @param {object} [body] */
async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => undefined);
  if (!response || response.status === 403) throw new Refusal(OFFLINE);
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Refusal(error), { conflict: response.status === 409 });
}

/** Do one thing after all that came before; `lock` holds edits back meanwhile. @param {() => Promise<unknown>} task */
function run(task, lock = true) {
  (pending += 1), (locks += Number(lock)), (turn += 1);
  document.body.ariaBusy = "true";
  queue = queue.then(task).catch(async (error) => {
    if (error.conflict && view) await open(view.row).catch(() => {});
    if (unsaved) banner("alarm", `Not saved. ${error.message}`);
    else say(error.message[0].toUpperCase() + error.message.slice(1));
  }).then(() => {
    (pending -= 1), (locks -= Number(lock));
    if (!pending) (document.body.ariaBusy = "false"), poll();
    render();
  });
}

/** @param {View} image @param {string} action @param {Box[]} boxes */
async function submit(image, action, boxes) {
  if (image !== view) return; // it was replaced after a conflict
  unsaved = true;
  const { step, version } = await ask(`images/${image.row}`, { action, boxes, version: image.version });
  [image.version, unsaved] = [version, false];
  steps.push({ step, row: image.row });
  banner("alarm", "");
}

/** Boxes that could not be saved are saved before the page leaves them. */
const retry = async () => unsaved && view && submit(view, "edit", stage.boxes);

/** @param {number} row */
function picture(row) {
  const image = new Image(), known = pictures.get(row);
  if (!known) Object.assign(image, { src: `images/${row}/picture`, alt: "" });
  const loading = known ?? image.decode().then(() => image, () => void pictures.delete(row));
  pictures.delete(row);
  pictures.set(row, loading);
  if (pictures.size > 4) pictures.delete([...pictures.keys()][0]);
  return loading;
}

/** @param {View | null} image */
async function show(image) {
  const loaded = image ? await picture(image.row) : undefined, wanted = element("filter").value || image?.tags[0];
  if (wanted && image?.row !== view?.row) active = wanted;
  [view, unsaved] = [image, false];
  banner("alarm", "");
  stage.show(loaded, image?.size ?? [1, 1], image?.boxes ?? []);
  if (planned !== null) picture(planned);
  render();
}

/** @param {number} row */
const open = async (row) => show(await ask(`images/${row}`));

/** @param {number} [after] the image to pass over */
async function next(after) {
  const query = { category: element("filter").value, after: `${after ?? ""}`, planned: `${planned ?? ""}` };
  const answer = await ask(`next?${new URLSearchParams(query)}`);
  planned = answer.planned;
  await show(answer.image);
}

/** Follow the background, and other tabs. Proposals that the user has seen are never replaced under their hands. */
async function poll() {
  const asked = turn, image = view;
  if (pending) return;
  try {
    const latest = await ask(`status?row=${image?.row ?? ""}`);
    if (asked !== turn) return;
    status = latest;
    if (!unsaved) banner("alarm", "");
    render();
    if (!image || !status.image || stage.drag || unsaved) return;
    if (status.image.version !== image.version) {
      run(() => open(image.row).then(() => say("This was changed in another tab.")));
    } else if (status.image.looked > image.looked) {
      /** @type {View} */ const fresh = await ask(`images/${image.row}`);
      if (asked !== turn || stage.drag) return;
      if (!image.looked && !image.drafted) await show(fresh);
      else Object.assign(image, { looked: fresh.looked, spare: fresh.spare, candidates: fresh.candidates }), render();
    }
  } catch (error) {
    if (!unsaved) banner("alarm", /** @type {Error} */ (error).message);
  }
}

// What the user can do

/** @param {string} action @param {Box[]} boxes */
function finish(action, boxes) {
  const image = view;
  if (!image || locks || stage.drag || (action !== "skip" && !stage.picture)) return;
  run(async () => {
    if (action === "skip") await retry();
    await submit(image, action, boxes);
    if (image === view) await next(image.row);
  });
}

function undo() {
  if (stage.drag) return;
  run(async () => {
    if (unsaved && view) return open(view.row);
    const last = steps.at(-1);
    if (!last) return say("Nothing to undo.");
    await ask("undo", { step: last.step });
    steps.pop();
    await refresh(last.row);
  });
}

/** @param {number | undefined} row */
async function refresh(row) {
  status = await ask("status");
  render();
  await (row === undefined ? next() : open(row));
}

/** @param {number} by */
function walk(by) {
  if (locks || stage.drag) return;
  run(async () => {
    await retry();
    const { checked } = (status = await ask("status")), at = view ? checked.indexOf(view.row) : -1;
    const row = checked[(at < 0 ? checked.length : at) + by];
    if (row !== undefined) await open(row);
    else if (by > 0 && at >= 0) (planned = null), await next();
  });
}

/** @param {string | undefined} name */
function pick(name) {
  if (!name) return;
  active = name;
  const one = stage.selected;
  if (one && one.name !== name && editable()) (one.name = name), stage.touch(one);
  render();
}

/** @param {string} action @param {string} name @param {string} [to] */
function recategorise(action, name, to) {
  dialog("changing").close();
  run(async () => {
    await retry();
    steps.push({ ...(await ask(`categories/${action}`, { name, to })), row: view?.row });
    await refresh(view?.row);
    if (action === "add") active = names().at(-1);
    if (action === "remove" || action === "merge") say(`“${name}” is gone. Undo brings it back.`);
  });
}

/** @param {Category} one */
function change({ name, boxes }) {
  write("changing-name", name);
  write("removing", `With its ${counted(boxes, "checked box", "checked boxes")}`);
  element("renamed").value = name;
  element("into").replaceChildren(...names().filter((other) => other !== name).map((other) => new Option(other, other)));
  element("merge").hidden = names().length < 2;
  for (const [action, field] of [["rename", "renamed"], ["merge", "into"], ["remove", "into"]]) {
    element(action).onsubmit = (event) => (event.preventDefault(), recategorise(action, name, element(field).value));
  }
  dialog("changing").showModal();
  element("renamed").select();
}

const proposals = () => stage.boxes.filter((one) => one.score != null);
/** @param {() => unknown} edit */
const editing = (edit) => () => editable() && edit();
/** @type {Record<string, () => unknown>} by the id of its button, where it has one */
const actions = {
  accept: () => (stage.boxes.length || view?.checked || view?.unchecked.length
    ? finish("accept", stage.boxes) : say("There is no box yet. Draw one, or press N if none of these is here.")),
  none: () => finish("accept", []),
  skip: () => finish("skip", []),
  undo,
  back: () => walk(-1),
  forward: () => walk(1),
  help: () => dialog("keys").showModal(),
  fit: () => stage.zoom(0),
  "zoom-in": () => stage.zoom(1.5),
  "zoom-out": () => stage.zoom(1 / 1.5),
  deselect: () => ((stage.selected = undefined), stage.draw()),
  delete: editing(() => stage.remove(stage.selected ?? stage.hovered)),
  clear: editing(() => stage.remove(...proposals())),
  fewer: editing(() => stage.remove(proposals().sort((a, b) => Number(a.score) - Number(b.score))[0])),
  another: editing(() => {
    const one = view?.spare.find(({ box }) => stage.boxes.every((other) => overlap(box, other.box) < 0.5));
    if (!one) return say("The model has no more to propose.");
    stage.boxes.push({ ...one });
    stage.page.changed();
    stage.draw();
  }),
};
/** @type {Record<string, string>} */
const KEYS = {
  enter: "accept", n: "none", s: "skip", arrowleft: "back", arrowright: "forward", "?": "help", f: "fit", "+": "zoom-in",
  "=": "zoom-in", "-": "zoom-out", escape: "deselect", delete: "delete", backspace: "delete", c: "clear", l: "fewer", m: "another",
};

/** @param {KeyboardEvent} event */
function key(event) {
  const down = event.type === "keydown", pressed = event.key.toLowerCase(), target = /** @type {HTMLElement} */ (event.target);
  if (down && (target.closest("input, select") || document.querySelector("dialog[open]"))) return;
  if (target.closest("button") && (pressed === "enter" || pressed === " ")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (pressed !== "z" || event.shiftKey || event.altKey) return;
    if (down) undo();
  } else if (pressed === " ") stage.panning = down;
  else if (pressed === "h") stage.root.classList.toggle("bare", down);
  else if (!down) return;
  else if (KEYS[pressed]) event.repeat && ["enter", "n", "s"].includes(pressed) || actions[KEYS[pressed]]();
  else if (/^[1-9]$/.test(pressed)) pick(names()[Number(pressed) - 1]);
  else return;
  event.preventDefault();
}

// The panels

/** @param {Category} category @param {number} position */
function categoryRow(category, position) {
  const template = /** @type {HTMLTemplateElement} */ (document.getElementById("category"));
  const row = /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
  const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (row.querySelector(selector));
  const { name, boxes, estimate } = category, { round } = Math, facts = [counted(boxes, "box", "boxes")];
  row.style.setProperty("--colour", colour(name));
  row.classList.toggle("active", name === active);
  part("kbd").textContent = position < 9 ? `${position + 1}` : "";
  part(".name").textContent = part(".name").title = name;
  part(".ap").textContent = estimate ? `${round(estimate.ap)}` : "–";
  for (const [mark, at] of Object.entries({ band: estimate?.low, point: estimate?.ap, first: estimate?.first })) {
    part(`.${mark}`).hidden = at == null;
    part(`.${mark}`).style.left = `${at}%`;
  }
  if (estimate) {
    part(".band").style.width = `${estimate.high - estimate.low}%`;
    part(".track").title = `From the last ${counted(estimate.images, "image")} with it`;
    facts.push(`likely ${round(estimate.low)}–${round(estimate.high)}`);
    if (estimate.first !== null) facts.push(`at first ${round(estimate.first)}`);
  }
  part("small").textContent = facts.join(" · ");
  part(".pick").onclick = () => pick(name);
  part(".change").onclick = () => change(category);
  return row;
}

function renderPanel() {
  const { categories, doing, done, total, fitted, behind, needs, error, notices } = status, filter = element("filter");
  if (!active || !names().includes(active)) active = names()[0];
  if (listed !== (listed = JSON.stringify([categories, active]))) {
    const options = ["", ...names()], chosen = options.includes(filter.value) ? filter.value : "";
    element("categories").replaceChildren(...categories.map(categoryRow));
    filter.replaceChildren(...options.map((name) => new Option(name || "any", name, false, name === chosen)));
  }
  const rated = categories.flatMap(({ estimate }) => (estimate?.first == null ? [] : [[estimate.first, estimate.ap]]));
  const [before, now] = [0, 1].map((i) => Math.round(rated.reduce((sum, pair) => sum + pair[i], 0) / rated.length));
  const trend = rated.length ? `On average ${before} at first, and ${now} now. ` : "";
  const good = categories.every(({ estimate }) => estimate && estimate.low >= 75);
  const advice = good ? "Every category looks good." : `More images of “${needs}” would help most.`;
  write("advice", needs ? trend + advice : "Estimates appear as you check images that have proposals.");
  write("count", `${status.checked.length.toLocaleString("en")} of ${status.images.toLocaleString("en")} checked`);
  const resting = behind ? "The model will learn from your last changes shortly." : `The model is up to date${fitted ? `, on ${counted(fitted, "image")}` : ""}.`;
  const texts = { starting: "Loading the model…", fitting: fitted ? "Refitting. Carry on meanwhile." : "Fitting a first model…", features: `Computing features: ${done} of ${total}` };
  write("doing", texts[/** @type {keyof texts} */ (doing)] ?? (error ? "" : resting));
  element("progress").hidden = doing === "idle";
  if (doing === "features") element("progress").setAttribute("value", `${done / total}`);
  else element("progress").removeAttribute("value");
  write("failure", error && `The model is not up to date: ${error}`);
  write("more", notices.length ? `Files, and ${counted(notices.length, "notice")} from the fit` : "Files");
  write("files", [...status.files, ...notices].join("\n"));
}

function render() {
  if (!status) return;
  renderPanel();
  const at = view ? status.checked.indexOf(view.row) : -1, tagged = view?.tags.length ? `tagged ${view.tags.join(", ")}` : "";
  const lacking = view?.unchecked.length ? `not yet checked for ${view.unchecked.join(", ")}` : "";
  write("name", view?.name ?? "");
  banner("standing", view?.checked ? "checked" : lacking || (view?.skipped ? "skipped earlier" : tagged));
  element("standing").className = view?.checked ? "checked" : "";
  write("hint", !view ? "" : !document.hasFocus() ? "Click here first, so that the keys reach the editor."
    : view.checked ? "Changes to a checked image count at once."
    : proposals().length ? "Dashed boxes are proposals. Correct them, box what is missing, then accept."
    : view.looked ? "Drag to draw a box, or click an object." : "No proposals yet. You can drag to draw a box already.");
  const skipped = view ? "" : "\nPress ← to look through the checked ones.";
  const ending = `No other image is left to check${element("filter").value && " for this category"}.${skipped}`;
  banner("empty", !view ? ending : stage.picture ? "" : `${view.name} cannot be shown.\nPress S to skip it.`);
  const able = { accept: stage.picture, none: stage.picture, skip: view, undo: steps.length || unsaved, forward: at >= 0, back: status.checked.length && at };
  for (const [id, can] of Object.entries(able)) element(id).disabled = !can;
}

for (const [id, action] of Object.entries(actions)) element(id)?.addEventListener("click", action);
element("filter").onchange = () => {
  element("filter").blur();
  run(async () => {
    await retry();
    planned = null;
    await next(view?.drafted ? view.row : undefined);
    active = element("filter").value || active;
  });
};
element("adding").onsubmit = (event) => {
  event.preventDefault();
  recategorise("add", element("new-name").value);
  element("new-name").value = "";
  element("new-name").blur();
};
// A button that was clicked keeps no focus, so Enter still accepts. Those reached with Tab work as usual.
const unfocus = () => document.activeElement instanceof HTMLElement && document.activeElement.blur();
addEventListener("click", (event) => event.detail && document.activeElement?.matches("button:not(dialog *)") && unfocus());
for (const id of ["keys", "changing"]) dialog(id).onclose = unfocus;
addEventListener("focus", render);
addEventListener("keydown", key);
addEventListener("keyup", key);
addEventListener("blur", () => ((stage.panning = false), stage.root.classList.remove("bare")));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
setInterval(() => document.hidden || poll(), 700);
run(() => refresh(undefined));
