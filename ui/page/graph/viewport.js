// Panning and zooming a drawing, with the mouse, fingers or keys.
import { fill, set, svgEl } from "../base/dom.js";

const SMALLEST = 0.05,
  LARGEST = 4,
  LEGIBLE = 0.56,
  READABLE = 0.8,
  MARGIN = 12,
  KEY_STEP = 80,
  SHORTEST_DRAG = 4;

export class Viewport {
  #layer = /** @type {SVGGElement} */ (svgEl("g", { class: "layer" }));
  #x = 0;
  #y = 0;
  #scale = 1;
  /** @type {Map<number, PointerEvent>} */
  #pointers = new Map();
  #dragged = 0;

  /** @param {string} label */
  constructor(label) {
    this.root = svgEl(
      "svg",
      {
        class: "viewport",
        tabindex: 0,
        role: "application",
        "aria-label": label,
        onwheel: (event) => {
          event.preventDefault();
          this.zoom(
            Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)),
            event,
          );
        },
        onpointerdown: (event) => {
          if (!event.button) this.#pointers.set(event.pointerId, event);
          this.#dragged = 0;
        },
        onpointermove: (event) => this.#drag(event),
        onkeydown: (event) => this.#press(event),
      },
      this.#layer,
    );
    for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
      addEventListener(type, (event) => this.#pointers.delete(event.pointerId));
  }

  /** The pan and the zoom stay as they are. @param {SVGGElement} drawing */
  show(drawing) {
    fill(this.#layer, drawing);
  }

  /** Shows as much as can still be read, from the top and around `first`. @param {SVGGElement} first */
  start(first) {
    const box = this.#layer.getBBox(),
      part = first.getBBox(),
      { clientWidth, clientHeight } = this.root;
    const scale = Math.max(Math.min(this.#fittingScale(box), 1), LEGIBLE);
    const play = Math.max((box.width * scale - clientWidth) / 2 + MARGIN, 0) / scale,
      middle = box.x + box.width / 2;
    const x = Math.min(Math.max(part.x + part.width / 2, middle - play), middle + play);
    const top = Math.max((clientHeight - box.height * scale) / 2, MARGIN);
    this.#moveTo(clientWidth / 2 - x * scale, top - box.y * scale, scale);
  }

  fit() {
    const box = this.#layer.getBBox();
    this.#centreOn(box, Math.min(this.#fittingScale(box), 1.5));
  }

  /** @param {DOMRect} box */
  #fittingScale({ width, height }) {
    return Math.min(
      (this.root.clientWidth - 2 * MARGIN) / width,
      (this.root.clientHeight - 2 * MARGIN) / height,
    );
  }

  /** @param {SVGGElement} part */
  centre(part) {
    this.#centreOn(part.getBBox(), Math.max(this.#scale, READABLE));
  }

  /**
   * About a point, or else the middle.
   * @param {number} factor
   * @param {{clientX: number, clientY: number}} [at]
   */
  zoom(factor, at) {
    const { left, top, width, height } = this.root.getBoundingClientRect();
    const x = at ? at.clientX - left : width / 2,
      y = at ? at.clientY - top : height / 2;
    const by = Math.min(Math.max(this.#scale * factor, SMALLEST), LARGEST) / this.#scale;
    this.#moveTo(x + (this.#x - x) * by, y + (this.#y - y) * by, this.#scale * by);
  }

  /** @param {DOMRect} box @param {number} scale */
  #centreOn({ x, y, width, height }, scale) {
    const { clientWidth, clientHeight } = this.root;
    this.#moveTo(
      clientWidth / 2 - (x + width / 2) * scale,
      clientHeight / 2 - (y + height / 2) * scale,
      scale,
      true,
    );
  }

  /** @param {number} x @param {number} y @param {number} scale */
  #moveTo(x, y, scale, glides = false) {
    [this.#x, this.#y, this.#scale] = [x, y, scale];
    set(this.#layer, { class: glides ? "layer gliding" : "layer" }).style.transform =
      `translate(${x}px, ${y}px) scale(${scale})`;
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    this.#pointers.set(event.pointerId, event);
    this.#dragged += distance(event, last);
    if (this.#dragged < SHORTEST_DRAG) return;
    this.root.setPointerCapture(event.pointerId); // and so the click at its end is not a node's
    if (other) this.zoom(distance(event, other) / (distance(last, other) || 1), other);
    else
      this.#moveTo(
        this.#x + event.clientX - last.clientX,
        this.#y + event.clientY - last.clientY,
        this.#scale,
      );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    /** @param {number} x @param {number} y */
    const pan = (x, y) => () =>
      this.#moveTo(this.#x + x * KEY_STEP, this.#y + y * KEY_STEP, this.#scale, true);
    const action = {
      ArrowLeft: pan(1, 0),
      ArrowRight: pan(-1, 0),
      ArrowUp: pan(0, 1),
      ArrowDown: pan(0, -1),
      "+": () => this.zoom(1.25),
      "=": () => this.zoom(1.25),
      "-": () => this.zoom(0.8),
      0: () => this.fit(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

/** @param {PointerEvent} a @param {PointerEvent} b */
function distance(a, b) {
  return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
}
