// Function names: searching them, and taking them apart.

/** A package or a type, but not the function of a closure, nor the stem of a file's name. */
const QUALIFIER = /^[\w$-]+(?:\.|::)(?!func\d|\d|(?:so|[cm]?js|ts|py|r[bs]|go)\b)(?=.)/;

/**
 * A regular expression that matches just this text, here and on the server.
 * @param {string} text
 */
export function literal(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * A search matches as plain text, such as `(*conn)`, or as a regular expression. Case counts only
 * if it has a capital.
 * @param {string} text
 */
export function searchExpression(text) {
  const flags = /[A-Z]/.test(text) ? "" : "i";
  try {
    return new RegExp(`${literal(text)}|${new RegExp(text).source}`, flags);
  } catch {
    return new RegExp(literal(text), flags);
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
