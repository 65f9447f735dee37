// Usage: traces.cjs MODE. Each access() of "/probe/N" is made under the stack that V8 itself
// reports, which is printed as line N at the end.
const fs = require("node:fs");
const vm = require("node:vm");
const { Worker, isMainThread } = require("node:worker_threads");

const seen = new Map();
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites.filter((at) => !at.isAsync()).map((at) =>
  `${at.getFunctionName() || "<anonymous>"}|${at.getFileName() ?? ""}|${at.getLineNumber() ?? 0}\t`,
).join("");

function path(here) {
  if (!seen.has(here.stack)) seen.set(here.stack, seen.size);
  return `/probe/${seen.get(here.stack)}`;
}

function probe() {
  fs.existsSync(path(new Error()));
}

function inner(i) {
  if (i % 500 === 0) probe();
  return i & 0xff;
}

const left = (i) => inner(i) + 1;

function right(i) {
  if (i % 1000 === 0)
    return inner(i) + 2;
  return inner(i) + 3;
}

function outer(i) {
  return left(i) +
    right(i);
}

function recurse(depth) {
  return depth ? recurse(depth - 1) + 1 : inner(0);
}

class Shape {
  constructor() {
    this.side = outer(0);
  }

  größe() {
    return outer(0);
  }
}

function* produce() {
  yield outer(0);
}

async function later() {
  await null;
  outer(0);
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function hot(rounds) {
  for (let i = 0; i < rounds; i++) outer(i);
}

const settings = { step: 1 };

// The change undoes the optimised code of the callers that are on the stack.
function change(i) {
  if (i === 300000) settings.step = 0.5;
  if (i % 100000 === 0) inner(0);
}

function through(i) {
  change(i);
  return settings.step;
}

function undone() {
  for (let i = 0; i <= 300000; i += Math.ceil(through(i)));
}

async function kinds() {
  outer(0);
  await pause(200); // for a tracer that has only just started
  hot(400000);
  undone();
  recurse(100);
  new Shape().größe();
  [0].forEach(function each(i) {
    outer(i);
  });
  produce().next();
  await later();
  vm.runInThisContext("(function made(f) {\r\n\r\n  f(0); // \u03bb\r\n})",
    { filename: "made.js", lineOffset: 10 })(outer);
}

// Functions of one shape come and go, while the collector compacts the heap.
async function churn() {
  await pause(1000); // for the recorder to read Node's binary
  for (let number = 1; number <= 30; number++) {
    const source = `${"\n".repeat(number % 7)}(function work${number}(f, i) { return f(i); })`;
    const work = vm.runInThisContext(source, { filename: `copy${number}.js` });
    for (let i = 0; i < 2000; i++) work(inner, i);
    if (number % 3 === 0) {
      await pause(20);
      globalThis.gc();
    }
  }
}

function mix(i) {
  return `${i * 31}`.length;
}

function spin() {
  let sum = 0;
  for (const end = Date.now() + 1000; Date.now() < end;)
    for (let i = 0; i < 10000; i++) sum += mix(i);
  return sum;
}

function awaitLine() {
  fs.readSync(0, Buffer.alloc(1)); // the wait for a line
}

function attached() {
  hot(100000);
  fs.writeSync(1, "ready\n");
  awaitLine();
  hot(20000);
}

async function forever() {
  for (;; await pause(20)) outer(0);
}

function worker() {
  return new Promise((resolve) => new Worker(__filename).on("exit", resolve));
}

async function main(mode) {
  await ({ kinds, churn, spin, attached, forever, worker }[mode] ?? outer)(0);
  if (mode !== "once") await pause(500);
  for (const trace of seen.keys()) fs.writeSync(1, `${trace}\n`);
}

main(isMainThread ? process.argv[2] : "in a worker");
