// `node scenes.js SECONDS` spends that much CPU time under `main`. 0 means until it is ended.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

class Report {
  render() {
    const rows = [...Array(2000).keys()].map((id) => ({ id, text: `row ${id}` }));
    return JSON.stringify(rows).replace(/r(o|\d)+/g, "x").length;
  }
}

function main() {
  const seconds = Number(process.argv[2]);
  const start = process.cpuUsage();
  let sum = 0;
  while (!seconds || process.cpuUsage(start).user < seconds * 1e6) {
    sum += fibonacci(24) + new Report().render();
  }
  console.log(sum > 0 ? "done" : "");
}

console.log("ready", process.pid);
setTimeout(main, 1);
