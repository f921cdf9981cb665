// Zoom and search, inside the picture that flamegraph.c writes.
(() => {
  const MARGIN = 10,
    PADDING = 3,
    FEWEST_LETTERS = 3,
    LETTER_WIDTH = 6.7; // as in flamegraph.c
  const QUALIFIER = /^[^\s./:<[]*(?:[./]|::)(?=...)/;
  const MATCH = "#c792f0",
    LINK = "#1456be";
  const svg = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
  const width = svg.viewBox.baseVal.width;

  /** @typedef {(typeof bars)[number]} Bar */
  const bars = [...svg.querySelectorAll("#bars > g")].map((group) => {
    const [start, size] = String(group.getAttribute("data-at")).split(" ").map(Number);
    const [title, rect] = group.children;
    const label = /** @type {Element | null} */ (group.querySelector("text")),
      hatching = group.querySelector(".inferred");
    const [name, ...values] = String(title.textContent).split("\n");
    const y = Number(rect.getAttribute("y")),
      fill = String(rect.getAttribute("fill"));
    return { group, rect, hatching, label, name, values, start, size, y, fill };
  });
  if (!bars.length) return;
  const [root] = bars;
  let pattern = "";

  /** @param {Element} element @param {Record<string, string | number>} attributes */
  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
    return element;
  }

  /** @param {Element} parent @param {Record<string, string | number>} attributes */
  function addText(parent, attributes) {
    return set(parent.appendChild(document.createElementNS(svg.namespaceURI, "text")), attributes);
  }

  /** @param {string} id @param {string} text @param {number} inset @param {() => void} action */
  function addButton(id, text, inset, action) {
    const place = { x: width - MARGIN - inset, y: 24, "text-anchor": "end" };
    const button = addText(svg, { id, ...place, fill: LINK, cursor: "pointer", role: "button" });
    button.textContent = text;
    button.addEventListener("click", action);
    return button;
  }

  const details = addText(svg, { id: "details", x: MARGIN, y: 64 });
  const matched = addText(svg, { id: "matched", x: width - MARGIN, y: 44, "text-anchor": "end" });
  const reset = set(
    addButton("reset", "Reset zoom", 100, () => zoom(root)),
    { display: "none" },
  );
  addButton("search", "Search (/)", 0, ask);

  /** @param {number} pixels */
  function lettersIn(pixels) {
    return Math.floor((pixels - 2 * PADDING) / LETTER_WIDTH);
  }

  /** As in flamegraph.c. @param {string} name @param {number} letters */
  function abbreviate(name, letters) {
    for (let found; name.length > letters && (found = QUALIFIER.exec(name));)
      name = name.slice(found[0].length);
    return shorten(name, letters);
  }

  /** @param {string} text @param {number} letters */
  function shorten(text, letters) {
    if (letters < FEWEST_LETTERS) return "";
    const all = [...text];
    return all.length > letters ? all.slice(0, letters - 1).join("") + "…" : text;
  }

  /** @param {Bar} target */
  function zoom(target) {
    const scale = (width - 2 * MARGIN) / target.size;
    for (const bar of bars) {
      const from = Math.max(bar.start - target.start, 0);
      const size = Math.min(bar.start + bar.size - target.start, target.size) - from;
      const shown = size > Math.min(bar.size, target.size) / 2; // a neighbour overlaps by rounding
      set(bar.group, { display: shown ? "inline" : "none" });
      if (!shown) continue;
      const x = MARGIN + from * scale,
        pixels = size * scale,
        text = abbreviate(bar.name, lettersIn(pixels));
      const opacity = bar.y < target.y ? 0.45 : 1;
      set(bar.rect, { x, width: pixels > 2 ? pixels - 0.5 : pixels, opacity });
      if (bar.hatching)
        set(bar.hatching, { x, width: pixels * Number(bar.hatching.getAttribute("data-part")) });
      if (text) bar.label ??= addText(bar.group, { y: bar.y + 12 });
      if (bar.label) set(bar.label, { x: x + PADDING }).textContent = text;
    }
    set(reset, { display: target === root ? "none" : "inline" });
  }

  /** A regular expression, or plain text such as `(*conn)`. @param {string} text */
  function search(text) {
    pattern = text;
    let expression = null;
    try {
      expression = new RegExp(text, /[A-Z]/.test(text) ? "" : "i");
    } catch {
      // It is plain text.
    }
    const found = [];
    for (const bar of bars) {
      const matches =
        text && bar !== root && (bar.name.includes(text) || expression?.test(bar.name));
      set(bar.rect, { fill: matches ? MATCH : bar.fill });
      if (matches) found.push(bar);
    }
    let sum = 0,
      end = 0; // a match beneath another one counts once
    for (const bar of found.sort((a, b) => a.start - b.start)) {
      sum += Math.max(bar.start + bar.size - Math.max(end, bar.start), 0);
      end = Math.max(end, bar.start + bar.size);
    }
    const share = `${((100 * sum) / root.size).toFixed(1)}%`;
    const isCut = bars.some((bar) => bar.name === "other");
    const extent = isCut ? `at least ${share}; "other" may hold more` : share;
    matched.textContent = text && `${text} matches ${extent}`;
  }

  function ask() {
    search(prompt("Search for text or a regular expression", pattern) ?? pattern);
  }

  for (const bar of bars) {
    bar.group.addEventListener("click", () => zoom(bar));
    bar.group.addEventListener("mouseenter", () => {
      details.textContent = shorten(
        [bar.name, ...bar.values].join(" · "),
        lettersIn(width - 2 * MARGIN),
      );
    });
  }
  set(/** @type {Element} */ (root.group.parentElement), { cursor: "pointer" });
  addEventListener("keydown", (event) => {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      zoom(root);
      search("");
    }
  });
})();
