// A small shop with customers of its own, for trying findings on a real program. It profiles itself
// with the Node.js SDK until its input ends. A line of input is a new factor for its traffic.
const { parseArgs } = require("node:util");
const { createInterface } = require("node:readline");
const { createHash } = require("node:crypto");
const { gzipSync } = require("node:zlib");
const Pyroscope = require("@pyroscope/nodejs");

const names = ["server", "service", "pod", "version", "cores", "fault", "effort"];
const options = Object.fromEntries(names.map((name) => [name, { type: "string" }]));
const flags = parseArgs({ options }).values;

const catalog = Array.from({ length: 5000 }, (_, i) => {
  const colour = ["red", "green", "blue"][i % 3];
  return { name: `${colour} thing ${i}`, price: Math.random(), tags: [colour] };
});
const recent = [];
let audits = [];
let traffic = 1;

function some(count) {
  const first = Math.floor(Math.random() * (catalog.length - count));
  return catalog.slice(first, first + count);
}

// The cache fills in the first minutes, and then turns over.
function cachePage() {
  recent.push(new Array(1000).fill(0));
  if (recent.length > 2000) recent.shift();
}

function keepAudit() {
  audits.push(new Array(256).fill(audits.length));
  if (flags.fault !== "heap") audits = [];
}

function applyDiscounts(items) {
  let sum = 0;
  const rounds = 3000 * Number(flags.effort);
  for (let round = 0; round < rounds; round++) {
    for (let i = 0; i < items.length; i++) sum = sum * 0.999 + items[i].price / (round + i + 1);
  }
  return sum;
}

// V8 would otherwise inline it, and the profile would not show it.
const discounted = new Proxy(applyDiscounts, {});

function search() {
  const found = some(4000).filter((item) => /(red|blue) .*[37]$/.test(item.name));
  found.sort((a, b) => a.price - b.price);
  cachePage();
  return found.map((item) => `${item.name}: ${item.price}`).join("\n");
}

function checkout() {
  const text = JSON.stringify(some(800));
  keepAudit();
  const total = discounted(JSON.parse(text).slice(0, 80));
  return total + createHash("sha256").update(text).digest("hex");
}

function exportCatalog() {
  return gzipSync(JSON.stringify(some(600)));
}

function visit() {
  return [search, search, checkout, checkout, exportCatalog][Math.floor(Math.random() * 5)]();
}

function secondsOfVisits(count) {
  const before = process.cpuUsage();
  for (let i = 0; i < count; i++) visit();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

secondsOfVisits(100);
const pause = secondsOfVisits(200) / 200 / Number(flags.cores);

Pyroscope.init({
  appName: flags.service,
  serverAddress: flags.server,
  tags: { pod: flags.pod, version: flags.version },
  flushIntervalMs: 15_000,
  wall: { samplingDurationMs: 15_000, collectCpuTime: true },
});
Pyroscope.start();

let next = Date.now();
function serve() {
  visit();
  const swing = 1 + 0.25 * Math.sin(next / 400_000);
  next -= (Math.log(1 - Math.random()) * pause * 1000) / swing / traffic;
  setTimeout(serve, Math.max(1, next - Date.now()));
}
serve();
createInterface({ input: process.stdin })
  .on("line", (line) => (traffic = Number(line)))
  .on("close", () => process.exit(0));
