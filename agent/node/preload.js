// Node runs this before the program that Stackwell has started. It takes Stackwell's options out of
// the environment again and clears away V8's files, so that the program finds all as it would be.
// It lies in a temporary folder, which stays for as long as a process has a "PID.user" file there.
"use strict";

const fs = require("fs");
const path = require("path");

// As in src/runtimes/node/runtime.c.
const OPTIONS = `--perf-basic-prof --interpreted-frames-native-stack --require ${__filename}`;
const CONFLICTS = /perf-basic-prof|perf-prof|--prof|--log|--permission|--experimental-p/;
const VARIABLE = "NODE_OPTIONS=";

/**
 * Nothing that fails here is the program's concern.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** With a perf map, V8 also starts a log for each thread, and no permitted option stops it. */
function removeLogs() {
  const isLog = new RegExp(`^isolate-0x[0-9a-f]+-${process.pid}-v8\\.log$`);
  for (const name of attempt(() => fs.readdirSync(".")) || []) {
    if (isLog.test(name)) attempt(() => fs.unlinkSync(name));
  }
}

/** @param {number} pid */
function keepFolderFor(pid) {
  attempt(() => fs.writeFileSync(path.join(__dirname, `${pid}.user`), "", { flag: "wx" }));
}

/**
 * Whether a word of a command line names Node, or a script for it.
 * @param {string} word
 * @param {string[]} environment
 * @returns {boolean}
 */
function isNode(word, environment) {
  if (/(^|\/)node(js)?$/.test(word)) return true;
  const folders = (environment.find((item) => item.startsWith("PATH=")) || "").slice(5).split(":");
  const files = word.includes("/") ? [word] : folders.map((folder) => path.join(folder, word));
  const file = files.find((name) => attempt(() => fs.statSync(name).isFile()));
  if (!file) return false;
  const descriptor = fs.openSync(file, "r");
  const start = Buffer.alloc(128);
  attempt(() => fs.readSync(descriptor, start, 0, start.length, 0));
  fs.closeSync(descriptor);
  return /^#![^\n]*[/ ]node(js)?\s/.test(start.toString("latin1"));
}

/** @typedef {{file: string, args: string[], envPairs: string[]}} Spawning */

/**
 * Any other program could hand the options on to where this file is missing, and Node would fail.
 * @param {Spawning} options
 * @returns {boolean}
 */
function startsNodeAtOnce({ file, args, envPairs }) {
  if (!/(^|\/)(ba|da)?sh$/.test(file)) return isNode(file, envPairs);
  const command = args[args.length - 1];
  return args[1] === "-c" && !/[;&|`(<\n]/.test(command) && isNode(command.split(" ")[0], envPairs);
}

/**
 * @param {Spawning} options
 * @returns {string[] | undefined} the environment for a child that is to list its code too
 */
function listingEnvironment(options) {
  const own = options.envPairs.find((item) => item.startsWith(VARIABLE));
  if (
    !fs.existsSync(path.join(__dirname, "recording")) ||
    CONFLICTS.test([own, ...options.args].join(" ")) ||
    !startsNodeAtOnce(options)
  ) {
    return undefined;
  }
  const ours = VARIABLE + OPTIONS + (own ? ` ${own.slice(VARIABLE.length)}` : "");
  return [...options.envPairs.filter((item) => item !== own), ours];
}

/** For fork(), cluster and the scripts of npm. */
function passOnToChildren() {
  const { prototype } = require("child_process").ChildProcess;
  const start = prototype.spawn;
  /** @param {Spawning} options */
  prototype.spawn = function spawn(options) {
    const envPairs = attempt(() => listingEnvironment(options));
    const result = start.call(this, envPairs ? { ...options, envPairs } : options);
    if (envPairs && this.pid) keepFolderFor(this.pid);
    return result;
  };
}

const given = process.env.NODE_OPTIONS || "";
if (given.startsWith(OPTIONS)) {
  if (given === OPTIONS) delete process.env.NODE_OPTIONS;
  else process.env.NODE_OPTIONS = given.slice(OPTIONS.length + 1);
  keepFolderFor(process.pid);
  const map = `perf-${process.pid}.map`;
  attempt(() => fs.renameSync(path.join("/tmp", map), path.join(__dirname, map)));
  attempt(passOnToChildren);
}
removeLogs();
// A worker with options of its own does not run this file.
process.on("worker", (worker) => worker.once("online", removeLogs).once("exit", removeLogs));
delete require.cache[__filename];
