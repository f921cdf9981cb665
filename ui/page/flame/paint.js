// Draws the rows of a flame graph that are on screen.
import { hashText, packageOf, shortName } from "../base/names.js";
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
const PADDING = 4, NARROWEST_TEXT = 24;
const FONT = '12px system-ui, "Segoe UI", "Helvetica Neue", Arial, sans-serif';

/** Hues that sit well together; red and blue are left to comparisons, and purple to matches. */
const HUES = [42, 55, 68, 82, 96, 118, 145, 172, 200];
const THEMES = {
  light: { text: "#1c1c1a", plain: "#e3e2dd", match: "#d9b3fb", lightness: 0.85, chroma: 0.095, neutral: 0.92, hot: 0.72 },
  dark: { text: "#f1f0ec", plain: "#34353a", match: "#7a48ad", lightness: 0.46, chroma: 0.075, neutral: 0.33, hot: 0.52 },
};

/** @type {Map<string, string>} */
const colours = new Map();
addEventListener("themechange", () => colours.clear());

/** @param {string} name @param {typeof THEMES.light} theme */
function packageColour(name, { lightness, chroma }) {
  let colour = colours.get(name);
  if (!colour) {
    const hash = hashText(packageOf(name)), shade = ((hash >>> 16) % 3) * 0.025 - 0.025;
    colours.set(name, (colour = `oklch(${lightness + shade} ${chroma} ${HUES[hash % HUES.length]})`));
  }
  return colour;
}

/** @param {Scene} scene @param {Bar} bar @param {typeof THEMES.light} theme */
function colourOf({ flame, matches }, bar, theme) {
  if (matches) return matches.has(bar.name) && isFunction(bar) ? theme.match : theme.plain;
  if (!flame.measure.compares) return isFunction(bar) ? packageColour(bar.name, theme) : theme.plain;
  const change = bar.total - bar.baselineTotal * flame.measure.scale;
  const heat = Math.round(32 * (Math.abs(change) / (flame.largestChange || 1)) ** 0.6) / 32;
  const lightness = theme.neutral + (theme.hot - theme.neutral) * heat;
  return `oklch(${lightness} ${0.16 * heat} ${change > 0 ? 25 : 250})`;
}

/** @param {CanvasRenderingContext2D} context @param {string} name @param {number} room */
function fitText(context, name, room) {
  if (name.length * 3 < room && context.measureText(name).width <= room) return name;
  const short = shortName(name), width = context.measureText(short).width;
  if (width <= room) return short;
  // The end of a name says more than its package does.
  const last = /^[\w-]+\.(?:\(\*?)?(.+)$/.exec(short)?.[1].replace(")", "") ?? short;
  const lastWidth = context.measureText(last).width;
  return lastWidth <= room ? last : `${last.slice(0, Math.max((last.length * room) / lastWidth - 2, 1))}…`;
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Bar[]} level
 * @param {number} y @param {number} width */
function paintLevel(context, scene, level, y, width) {
  const theme = isDark() ? THEMES.dark : THEMES.light, scale = width / scene.size;
  let painted = -1; // many bars may share a pixel, and one of them is enough
  for (let i = firstAfter(level, scene.start); i < level.length; i++) {
    const bar = level[i], left = Math.max((bar.start - scene.start) * scale, 0);
    if (left >= width - 0.01) break;
    const right = Math.min((bar.start + bar.size - scene.start) * scale, width), room = right - left;
    if (room < 1 && left < painted && !scene.matches?.has(bar.name)) continue;
    painted = Math.max(right, left + 1);
    context.globalAlpha = bar.depth < scene.zoomed.depth ? 0.55 : 1;
    context.fillStyle = colourOf(scene, bar, theme);
    context.fillRect(left, y, room > 3 ? room - 1 : Math.max(room * 0.75, 0.5), ROW - 1);
    context.fillStyle = context.strokeStyle = theme.text;
    if (room >= NARROWEST_TEXT) {
      const textRoom = room - 2 * PADDING;
      context.fillText(fitText(context, bar.name, textRoom), left + PADDING, y + 14, textRoom);
    }
    if (bar === scene.cursor || (bar.name === scene.chosen && room > 2)) {
      const line = (context.lineWidth = bar === scene.cursor ? 2 : 1);
      context.strokeRect(left + line / 2, y + line / 2, Math.max(room - 1 - line, 1), ROW - 1 - line);
    }
  }
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene @param {(depth: number) => number} topOf */
export function paint(canvas, scene, topOf) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  scene.flame.levels.forEach((level, depth) => {
    const y = topOf(depth);
    if (y > -ROW && y < height) paintLevel(context, scene, level, y, width);
  });
}
