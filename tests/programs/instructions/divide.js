// The constant stands for a secret that a program has at run time.
function shrink(value, by) {
  let bits = 0;
  for (let i = 0; i < 1000; i++) {
    value = Math.sqrt(value / by);
    bits = Math.imul(bits ^ i, 464374526);
  }
  return value + bits;
}

const start = process.cpuUsage();
let sum = 0;
while (process.cpuUsage(start).user < 400000) {
  for (let i = 0; i < 100; i++) sum += shrink(3.5, 1.0000001 + i);
}
process.exitCode = Number.isNaN(sum) ? 1 : 0;
