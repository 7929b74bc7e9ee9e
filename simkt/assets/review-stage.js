// @ts-check
// The picture and its boxes: drawing, moving, resizing and zooming. It knows nothing of the server.

/** @typedef {number[]} Corners x1, y1, x2, y2, in the image's pixels */
/** @typedef {{name: string, box: Corners, score?: number | null}} Box a proposal, if it has a score */
/** @typedef {{x: number, y: number}} Point */

/** @param {string} id */
export const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {Corners} c */
const area = (c) => Math.max(0, c[2] - c[0]) * Math.max(0, c[3] - c[1]);
/** @param {Corners} c @param {Point} p */
const holds = (c, p, margin = 0) => p.x >= c[0] - margin && p.x <= c[2] + margin && p.y >= c[1] - margin && p.y <= c[3] + margin;
/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Corners} a @param {Corners} b */
export function overlap(a, b) {
  const shared = area(a.map((value, i) => (i < 2 ? Math.max : Math.min)(value, b[i])));
  return shared / (area(a) + area(b) - shared);
}

export class Stage {
  /** @type {Box[]} */ boxes = [];
  /** @type {Box | undefined} */ selected;
  /** @type {Box | undefined} */ hovered;
  /** @type {HTMLImageElement | undefined} */ picture;
  /** @type {{box: Box, others: Corners[]} | undefined} the box that a click offered, and the next to try */ offer;
  /** @type {{move: (p: Point, event: PointerEvent) => void, end: () => void} | undefined} */ drag;
  root = element("stage");
  size = [1, 1];
  view = { zoom: 1, scale: 1, x: 0, y: 0 };
  panning = false;

  /** @param {{colour: (name: string) => string, category: () => string | undefined, editable: () => boolean,
   *           offers: () => Corners[], changed: () => void, say: (text: string) => void}} page */
  constructor(page) {
    this.page = page;
    const { root } = this;
    new ResizeObserver(() => this.zoom(1)).observe(root);
    root.onpointerdown = (event) => this.press(event);
    root.onpointermove = (event) => (this.drag ? this.drag.move(this.point(event), event) : this.hover(event));
    root.onpointerup = root.onpointercancel = () => {
      const { drag } = this;
      this.drag = undefined;
      drag?.end();
      this.draw();
    };
    root.onpointerleave = () => ((this.hovered = undefined), this.draw());
    root.oncontextmenu = (event) => event.preventDefault();
    root.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -120, 120) / 400), this.point(event));
    };
  }

  /** @param {HTMLImageElement | undefined} picture @param {number[]} size @param {Box[]} boxes */
  show(picture, size, boxes) {
    if (picture !== this.picture) {
      this.picture?.remove();
      if (picture) this.root.prepend(picture);
      this.view.zoom = 1;
    }
    Object.assign(this, { picture, size, boxes, selected: undefined, hovered: undefined, offer: undefined, drag: undefined });
    this.zoom(1);
  }

  /** Zoom by a factor, keeping one point of the image where it is. @param {number} factor @param {Point} [around] */
  zoom(factor, around) {
    const { view, size, root } = this;
    const p = around ?? { x: (root.clientWidth / 2 - view.x) / view.scale, y: (root.clientHeight / 2 - view.y) / view.scale };
    view.zoom = clamp(view.zoom * factor, 1, 40);
    const scale = view.zoom * Math.max(1e-3, Math.min((root.clientWidth - 24) / size[0], (root.clientHeight - 24) / size[1]));
    const shrunk = view.scale - scale;
    view.scale = scale;
    this.pan(p.x * shrunk, p.y * shrunk);
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    const { view, size, root } = this;
    const within = (/** @type {number} */ at, /** @type {number} */ spare) => (spare > 0 ? spare / 2 : clamp(at, spare - 40, 40));
    view.x = within(view.x + dx, root.clientWidth - size[0] * view.scale);
    view.y = within(view.y + dy, root.clientHeight - size[1] * view.scale);
    this.draw();
  }

  /** @param {MouseEvent} event @returns {Point} */
  point(event) {
    const { left, top } = this.root.getBoundingClientRect(), { x, y, scale } = this.view;
    return { x: (event.clientX - left - x) / scale, y: (event.clientY - top - y) / scale };
  }

  /** The smallest box at a point. @param {Point} p */
  at(p) {
    return this.boxes.filter(({ box }) => holds(box, p, 4 / this.view.scale)).sort((a, b) => area(a.box) - area(b.box))[0];
  }

  /** The box whose edge is at a point, and which of its four numbers that edge is. @param {Point} p */
  grip(p) {
    const reach = 6 / this.view.scale;
    for (const one of [this.selected, this.at(p)]) {
      if (!one || !holds(one.box, p, reach)) continue;
      const inward = [p.x - one.box[0], p.y - one.box[1], one.box[2] - p.x, one.box[3] - p.y];
      const sides = [0, 1, 2, 3].filter((i) => inward[i] < Math.min(reach, (inward[i] + inward[(i + 2) % 4]) / 4));
      if (sides.length) return { one, sides };
    }
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const p = this.point(event), grip = this.grip(p), under = grip?.one ?? this.at(p);
    const edge = grip && [1, 3, 0, 2].map((side) => (grip.sides.includes(side) ? "wnes"[side] : "")).join("");
    const moving = this.selected && holds(this.selected.box, p);
    this.root.style.cursor = this.panning ? "grab" : edge ? `${edge}-resize` : moving ? "move" : "";
    element("cross-x").style.top = `${event.offsetY}px`;
    element("cross-y").style.left = `${event.offsetX}px`;
    if (under !== this.hovered) (this.hovered = under), this.draw();
  }

  /** @param {PointerEvent} event */
  press(event) {
    const from = this.point(event), { size } = this;
    this.root.setPointerCapture(event.pointerId);
    if (event.button === 1 || this.panning) {
      event.preventDefault();
      this.drag = { move: (p) => this.pan((p.x - from.x) * this.view.scale, (p.y - from.y) * this.view.scale), end() {} };
      return;
    }
    if (!this.page.editable()) return;
    if (event.button === 2) return this.remove(this.at(from));
    const grip = event.shiftKey ? undefined : this.grip(from), name = this.page.category();
    const held = grip?.one ?? (!event.shiftKey && this.selected && holds(this.selected.box, from) ? this.selected : undefined);
    if (!name) return this.page.say("Add a category first.");
    const one = held ?? { name, box: [from.x, from.y, from.x, from.y] }, start = one.box;
    const sides = grip?.sides ?? (held ? [0, 1, 2, 3] : [2, 3]);
    let moved = false;
    this.drag = {
      move: (p, latest) => {
        if (!moved && Math.hypot(latest.clientX - event.clientX, latest.clientY - event.clientY) < 4) return;
        if (!moved && !held) this.boxes.push(one);
        let shift = [p.x - from.x, p.y - from.y];
        if (sides.length === 4) shift = shift.map((by, i) => clamp(by, -start[i], size[i] - start[i + 2]));
        const c = start.map((value, i) => clamp(value + (sides.includes(i) ? shift[i % 2] : 0), 0, size[i % 2]));
        one.box = c.map((value, i) => (i < 2 ? Math.min : Math.max)(value, c[(i + 2) % 4]));
        [moved, this.selected, this.offer] = [true, one, undefined];
        this.hover(latest);
        this.draw();
      },
      end: () => {
        if (!moved) return this.click(from, name, event.shiftKey);
        const thinnest = Math.min(one.box[2] - one.box[0], one.box[3] - one.box[1]);
        if (thinnest >= 1 && thinnest * this.view.scale >= 3) return this.touch(one);
        if (held) one.box = start;
        else this.boxes.pop(), (this.selected = undefined);
      },
    };
  }

  /** Select the box at a point, or offer one. @param {Point} p @param {string} name @param {boolean} inside */
  click(p, name, inside) {
    const { offer } = this;
    if (offer && offer.box === this.selected && holds(offer.box.box, p)) {
      offer.others.push(offer.box.box);
      offer.box.box = offer.others.shift() ?? offer.box.box;
      return this.touch(offer.box);
    }
    this.selected = inside ? undefined : this.at(p);
    if (this.selected || !holds([0, 0, ...this.size], p)) return;
    /** @type {Corners[]} */
    const found = [];
    for (const box of this.page.offers().map((c) => c.map((value, i) => clamp(value, 0, this.size[i % 2])))) {
      const taken = [...found, ...this.boxes.map((one) => one.box)];
      if (holds(box, p) && area(box) >= 4 && taken.every((other) => overlap(box, other) < 0.8)) found.push(box);
      if (found.length === 5) break;
    }
    if (!found.length) return this.page.say("No box to offer here. Drag to draw one.");
    this.offer = { box: { name, box: found[0] }, others: found.slice(1) };
    this.boxes.push((this.selected = this.offer.box));
    this.touch(this.offer.box);
  }

  /** The user has changed a box, so it is theirs. @param {Box} one */
  touch(one) {
    one.score = null;
    this.page.changed();
    this.draw();
  }

  /** @param {...(Box | undefined)} some */
  remove(...some) {
    if (!some.some(Boolean)) return;
    this.show(this.picture, this.size, this.boxes.filter((one) => !some.includes(one)));
    this.page.changed();
  }

  draw() {
    const { x, y, scale } = this.view;
    const place = (/** @type {HTMLElement} */ node, /** @type {Corners} */ c) =>
      Object.assign(node.style, {
        left: `${x + c[0] * scale}px`, top: `${y + c[1] * scale}px`,
        width: `${(c[2] - c[0]) * scale}px`, height: `${(c[3] - c[1]) * scale}px`,
      });
    if (this.picture) place(this.picture, [0, 0, ...this.size]);
    const nodes = this.boxes.map((one) => {
      const node = document.createElement("div"), label = node.appendChild(document.createElement("span"));
      const kinds = {
        box: true, proposal: one.score != null, selected: one === this.selected, hovered: one === this.hovered,
        high: y + one.box[1] * scale < 17, small: this.boxes.length > 8 && (one.box[2] - one.box[0]) * scale < 50,
      };
      for (const [kind, is] of Object.entries(kinds)) node.classList.toggle(kind, is);
      label.textContent = one.score == null ? one.name : `${one.name} ${Math.round(100 * one.score)}%`;
      node.style.setProperty("--colour", this.page.colour(one.name));
      for (const corner of kinds.selected ? [0, 1, 2, 3] : []) {
        const { style } = node.appendChild(document.createElement("i"));
        Object.assign(style, { left: corner & 1 ? "100%" : "0", top: corner & 2 ? "100%" : "0" });
      }
      place(node, one.box);
      return node;
    });
    element("boxes").replaceChildren(...nodes);
  }
}
