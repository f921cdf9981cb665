// The work of orders_test.go in JavaScript, for gate.py.
const address = /^[a-z0-9]+@[a-z]+\.(com|org)$/;
// A regression is planted by raising this from 100.
const effort = Number(process.env.EFFORT);

function input() {
  const orders = [];
  for (let id = 0, seed = 1; id < 200; id++) {
    seed = (seed * 48271) % 2147483647;
    orders.push({ id, email: `user${seed}@example.com`, items: ["tea", "milk"], price: seed / 1e7 });
  }
  return JSON.stringify(orders);
}

function decode(text) {
  return JSON.parse(text);
}

function validate(orders) {
  for (const order of orders) if (!address.test(order.email)) throw new Error(order.email);
}

function rank(orders) {
  orders.sort((a, b) => a.price - b.price);
}

function render(orders) {
  return orders.map((order) => `${order.id} ${order.email} ${order.price.toFixed(2)}`);
}

function checksum(text) {
  let sum = 0;
  for (let i = 0; i < 200 * effort; i++) sum = Math.imul(sum ^ text.charCodeAt(i & 8191), 16777619);
  return sum;
}

function main(count) {
  const text = input();
  let sink = 0;
  for (let i = 0; i < count; i++) {
    const orders = decode(text);
    validate(orders);
    rank(orders);
    sink ^= render(orders).length + checksum(text);
  }
  return sink;
}

main(Number(process.argv[2]));
