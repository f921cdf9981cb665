// Walking a call graph's functions with the keyboard.
import { set } from "../base/dom.js";

/** @typedef {import("./drawing.js").Drawing} Drawing */
/** @typedef {Drawing["nodes"][number]} GraphNode */

/** Graphviz puts the middles of one row level with each other, to within its rounding. */
const LEVEL = 2;

/** @param {GraphNode} node */
function middleOf({ element }) {
  const { x, y, width, height } = element.getBBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/**
 * The next in its row, or the nearest in the next row, where a caller or a callee comes first.
 * Every function can be reached that way.
 * @param {Drawing} drawing @param {GraphNode} from @param {string} key an arrow's
 */
function neighbour({ nodes, edges }, from, key) {
  const origin = middleOf(from);
  const sign = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const others = nodes
    .map((node) => ({ node, ...middleOf(node) }))
    .map(({ node, x, y }) => ({ node, across: sign * (x - origin.x), down: sign * (y - origin.y) }))
    .sort((a, b) => Math.abs(a.across) - Math.abs(b.across));
  if (key === "ArrowLeft" || key === "ArrowRight")
    return others.find(({ across, down }) => across > 0 && Math.abs(down) < LEVEL)?.node;
  const beyond = others.filter(({ down }) => down >= LEVEL);
  const nearest = Math.min(...beyond.map(({ down }) => down));
  const row = beyond.filter(({ down }) => down < nearest + LEVEL).map(({ node }) => node);
  const calls = edges.filter(({ ends }) => ends.includes(from));
  return row.find((node) => calls.some(({ ends }) => ends.includes(node))) ?? row[0];
}

export class Cursor {
  /** @type {GraphNode | undefined} */
  #node;
  #viewport;

  /** @param {import("./viewport.js").Viewport} viewport */
  constructor(viewport) {
    this.#viewport = viewport;
    viewport.root.addEventListener("blur", () => {
      // When only the window loses the focus, the user comes back to the same place.
      if (document.activeElement !== viewport.root) this.moveTo(undefined);
    });
    viewport.root.addEventListener("pointerdown", () => this.moveTo(undefined));
  }

  /** @param {GraphNode | undefined} node */
  moveTo(node) {
    this.#node?.element.classList.remove("cursor");
    this.#node = node;
    node?.element.classList.add("cursor");
    set(this.#viewport.root, { "aria-activedescendant": node?.element.id });
    if (node) this.#viewport.centre(node.element);
  }

  /**
   * Whether the key was the cursor's. While it is on no function, the arrows are not.
   * @param {string} key @param {Drawing} drawing
   * @param {{matches: GraphNode[], chosen?: GraphNode, choose: (node: GraphNode) => void}} marks
   */
  press(key, drawing, { matches, chosen, choose }) {
    const node = this.#node;
    if (key === "n" && matches.length)
      this.moveTo(matches[(matches.findIndex((match) => match === node) + 1) % matches.length]);
    else if (key === "Enter" && !node) this.moveTo(matches[0] ?? chosen ?? drawing.nodes[0]);
    else if (!node) return false;
    else if (key === "Enter") choose(node);
    else if (key === "Escape") this.moveTo(undefined);
    else if (key.startsWith("Arrow")) this.moveTo(neighbour(drawing, node, key) ?? node);
    else return false;
    return true;
  }
}
