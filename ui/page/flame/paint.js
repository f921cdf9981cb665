// Draws the rows of a flame graph that are on screen.
import { abbreviations, hashText, packageOf } from "../base/names.js";
import { isDark } from "../base/theme.js";
import { firstAfter, isFunction } from "./model.js";

/** @typedef {import("./model.js").Bar} Bar */

/**
 * @typedef {object} Scene
 * @property {import("./model.js").Flame} flame
 * @property {number} start the place at the left edge
 * @property {number} size from there to the right edge
 * @property {Bar} zoomed
 * @property {Bar | undefined} cursor
 * @property {string} chosen the function that the panel shows
 * @property {Set<string> | undefined} matches
 */

export const ROW = 20;
const PADDING = 4,
  HATCH = 7,
  NARROWEST_TEXT = 30,
  NARROWEST_LETTER = 3;
const FONT = '12px system-ui, "Segoe UI", "Helvetica Neue", Arial, sans-serif';

/** Hues that sit well together; purple is left to matches. */
const HUES = [35, 52, 68, 84, 100, 125, 150, 175, 200, 225];
const INK = "#1c1c1a",
  MATCH = "#cfa2fa",
  CHOSEN = ["#c8431a", "#ffffff"];
const THEMES = {
  light: { text: INK, plain: "#e3e2dd", lightness: 0.86, chroma: 0.085, neutral: 0.92, hot: 0.74 },
  dark: {
    text: "#f1f0ec",
    plain: "#37383e",
    lightness: 0.76,
    chroma: 0.085,
    neutral: 0.34,
    hot: 0.52,
  },
};

/** @type {Map<string, string>} */
const colours = new Map();
addEventListener("themechange", () => colours.clear());

/** @param {string} name @param {typeof THEMES.light} theme */
function packageColour(name, { lightness, chroma }) {
  let colour = colours.get(name);
  if (!colour) {
    const hash = hashText(packageOf(name)),
      shade = ((hash >>> 16) % 3) * 0.03 - 0.03;
    colours.set(
      name,
      (colour = `oklch(${lightness + shade} ${chroma} ${HUES[hash % HUES.length]})`),
    );
  }
  return colour;
}

/**
 * Of the bar, and of its text.
 * @param {Scene} scene
 * @param {Bar} bar
 * @param {typeof THEMES.light} theme
 */
function coloursOf({ flame, matches, chosen }, bar, theme) {
  const plain = [theme.plain, theme.text];
  if (matches) return matches.has(bar.name) && isFunction(bar) ? [MATCH, INK] : plain;
  if (!flame.measure.compares && bar.name === chosen) return CHOSEN;
  if (!flame.measure.compares)
    return isFunction(bar) ? [packageColour(bar.name, theme), INK] : plain;
  const change = bar.total - bar.baselineTotal * flame.measure.scale;
  const heat = Math.round(32 * (Math.abs(change) / flame.fullHeat) ** 0.6) / 32;
  const lightness = theme.neutral + (theme.hot - theme.neutral) * heat;
  return [`oklch(${lightness} ${0.15 * heat} ${change > 0 ? 25 : 250})`, theme.text];
}

/**
 * Grey stripes, which show on every colour and leave the bar's text readable.
 * @param {CanvasRenderingContext2D} context
 */
function hatching(context) {
  const size = Math.round(HATCH * devicePixelRatio);
  const tile = new OffscreenCanvas(size, size);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.strokeStyle = isDark() ? "#00000048" : "#00000030";
  pen.lineWidth = size / 4;
  for (const shift of [-size, 0, size]) {
    pen.moveTo(shift - size, 2 * size);
    pen.lineTo(shift + 2 * size, -size);
  }
  pen.stroke();
  const pattern = /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
  pattern.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
  return pattern;
}

/** @param {CanvasRenderingContext2D} context @param {string} name @param {number} room */
function fitText(context, name, room) {
  let text = name;
  for (text of abbreviations(name))
    if (text.length * NARROWEST_LETTER < room && context.measureText(text).width <= room)
      return text;
  const letters = [...text.slice(0, room / NARROWEST_LETTER)],
    { width } = context.measureText(letters.join(""));
  return `${letters.slice(0, Math.max((letters.length * room) / width - 1.5, 1)).join("")}…`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {Bar[]} level
 * @param {number} y
 * @param {number} width
 * @param {CanvasPattern | undefined} stripes for what is inferred
 */
function paintLevel(context, scene, level, y, width, stripes) {
  const theme = isDark() ? THEMES.dark : THEMES.light,
    scale = width / scene.size;
  let painted = -1; // many bars may share a pixel, and one of them is enough
  for (let i = firstAfter(level, scene.start); i < level.length; i++) {
    const bar = level[i],
      left = Math.max((bar.start - scene.start) * scale, 0);
    if (left >= width - 0.01) break;
    const right = Math.min((bar.start + bar.size - scene.start) * scale, width),
      room = right - left;
    if (room < 1 && left < painted && bar.name !== scene.chosen && !scene.matches?.has(bar.name))
      continue;
    painted = Math.max(right, left + 1);
    // What leads to the zoom fades into the page, and so takes the page's own colour for its text.
    const isAbove = bar.depth < scene.zoomed.depth;
    context.globalAlpha = isAbove ? 0.35 : 1;
    const [colour, ink] = coloursOf(scene, bar, theme);
    context.fillStyle = colour;
    const filled = room > 3 ? room - 1 : Math.max(room * 0.75, 0.5);
    context.fillRect(left, y, filled, ROW - 1);
    const inferred = bar.inferred + bar.baselineInferred * scene.flame.measure.scale;
    if (stripes && inferred) {
      context.fillStyle = stripes;
      context.fillRect(left, y, (filled * inferred) / bar.size, ROW - 1);
    }
    context.globalAlpha = 1;
    context.fillStyle = isAbove ? theme.text : ink;
    context.strokeStyle = theme.text;
    if (room >= NARROWEST_TEXT) {
      const textRoom = room - 2 * PADDING;
      context.fillText(fitText(context, bar.name, textRoom), left + PADDING, y + 14, textRoom);
    }
    if (
      bar === scene.cursor ||
      (scene.flame.measure.compares && bar.name === scene.chosen && room > 2)
    ) {
      const line = (context.lineWidth = bar === scene.cursor ? 2 : 1);
      context.strokeRect(
        left + line / 2,
        y + line / 2,
        Math.max(room - 1 - line, 1),
        ROW - 1 - line,
      );
    }
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {(depth: number) => number} topOf
 */
export function paint(canvas, scene, topOf) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  if (!canvas.width || !canvas.height) return; // out of sight
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  const stripes = scene.flame.hasInferred ? hatching(context) : undefined;
  scene.flame.levels.forEach((level, depth) => {
    const y = topOf(depth);
    if (y > -ROW && y < height) paintLevel(context, scene, level, y, width, stripes);
  });
}
