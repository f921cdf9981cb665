// Profiles itself with the Node.js SDK, into the server named by its argument, until its input ends.
const Pyroscope = require("@pyroscope/nodejs");

let kept = [];

function plantedHot() {
  let sum = 0;
  for (let i = 0; i < 5_000_000; i++) sum += (i * i) % 7;
  return sum;
}

function plantedAlloc() {
  kept = kept.slice(-20);
  kept.push(new Array(100_000).fill(kept.length));
}

Pyroscope.init({
  appName: "sdk.node",
  serverAddress: process.argv[2],
  tags: { region: "eu" },
  flushIntervalMs: 1000,
  wall: { samplingDurationMs: 1000, collectCpuTime: true },
});
Pyroscope.start();

setInterval(() => {
  Pyroscope.wrapWithLabels({ route: "checkout" }, plantedHot);
  plantedAlloc();
}, 30);
process.stdin.on("end", () => process.exit(0)).resume();
