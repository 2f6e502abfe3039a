// `node family.js [FILE]` prints what it can see of a profiler, in itself, a worker and its children.
// With FILE it first waits until that exists.
const { fork, spawn, spawnSync } = require("child_process");
const { once } = require("events");
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

function inChild() {
  const start = process.cpuUsage();
  let sum = 0;
  while (process.cpuUsage(start).user < 2e5) for (let i = 0; i < 1e5; i++) sum += i % 7;
  return sum;
}

function tell(who) {
  const seen = [who, process.env.NODE_OPTIONS, process.execArgv, fs.readdirSync(".")];
  fs.writeSync(1, `${JSON.stringify([...seen, Object.keys(require.cache).length])}\n`);
  fs.writeSync(2, `pid ${process.pid}\n`);
}

async function main(gate) {
  tell("parent");
  while (gate && !fs.existsSync(gate)) await new Promise((resolve) => setTimeout(resolve, 10));
  for (const options of [{}, { execArgv: process.execArgv }]) {
    await once(new Worker(__filename, options), "exit");
  }
  await once(fork(__filename, ["child"]), "exit");
  const inherit = { stdio: "inherit" };
  await once(spawn(`node ${__filename} child`, { ...inherit, shell: true }), "exit");
  spawnSync(process.execPath, [__filename, "child"], inherit);
  tell("done");
}

if (isMainThread && process.argv[2] === "child") {
  tell("child");
  inChild();
} else if (isMainThread) {
  main(process.argv[2]);
}
