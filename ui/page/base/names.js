// Function names: searching them, and taking them apart.

/** A package or a type, but not the function of a closure, nor the stem of a file's name. */
const QUALIFIER = /^[\w$-]+(?:\.|::)(?!func\d|\d|(?:so|[cm]?js|ts|py|r[bs]|go)\b)(?=.)/;

/** What JavaScript and the server's RE2 read alike: no lookarounds, back references or "[]". */
const ESCAPE = String.raw`\\[dDwWsS\W]`;
const SHARED_SYNTAX = new RegExp(
  String.raw`^(?:${ESCAPE}|\\[bB]|\[(?!\^?\])(?:${ESCAPE}|[^\\[\]])+\]|\(\?:|\((?!\?)|\{\d\d?(?:,\d{0,2})?\}|[^\\[({])*$`,
);

/** Valid, but meant as a name: as an expression, "operator||" matches every function. */
const OPERATOR = /operator(?:\(\)|[|*+])/;

/** JavaScript refuses an escape that is not needed, such as "\-". @param {string} text */
function withHexEscapes(text) {
  return text.replace(/\\([ -~])/g, (escape, sign) =>
    /\w/.test(sign) ? escape : `\\x${sign.charCodeAt(0).toString(16)}`,
  );
}

/**
 * A regular expression that matches just this text, here and on the server.
 * @param {string} text
 */
export function literal(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * A search matches as plain text, such as `(*conn)`, or as a regular expression. Case counts only
 * if it has a capital. The server can match the result too.
 * @param {string} text
 */
export function searchExpression(text) {
  const flags = /\p{Lu}/u.test(text.replace(/\\./g, "")) ? "u" : "iu";
  const plain = new RegExp(literal(text), flags);
  if (!SHARED_SYNTAX.test(text) || OPERATOR.test(text)) return plain;
  try {
    return new RegExp(`${plain.source}|${new RegExp(withHexEscapes(text), flags).source}`, flags);
  } catch {
    return plain;
  }
}

/** Without the directories of its package: "http.(*conn).serve". @param {string} name */
export function shortName(name) {
  return name.replace(/^[\w.@~/-]*\/(?=[\w$-]+[.:])/, "");
}

/**
 * Ever shorter ways to say it, since its end says the most: "conn.serve", "serve".
 * @param {string} name
 */
export function* abbreviations(name) {
  yield name;
  let rest = shortName(name);
  yield rest;
  if (rest.includes(" - ")) yield (rest = rest.replace(/^\S* - /, "")); // after "app.py:12"
  rest = rest.replace(/\.\(\*?(\w+)\)\./, ".$1.");
  for (let found; (found = QUALIFIER.exec(rest));) yield (rest = rest.slice(found[0].length));
}

/**
 * "net/http" of "net/http.(*conn).serve", and "java/util" of "java/util/Map.get".
 * @param {string} name
 */
export function packageOf(name) {
  const found =
    /^([\w./]+)[./][A-Z][\w$]*\.[a-z<]/.exec(name) ?? // a class and its method
    /^((?:[\w.@~-]*\/)*[\w-]+)(?:\.|::)/.exec(name) ??
    /^_*([a-zA-Z0-9]*)/.exec(name);
  return found?.[1] ?? name;
}

/** FNV-1a, going on from `seed`. @param {string} text */
export function hashText(text, seed = 0x811c9dc5) {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
