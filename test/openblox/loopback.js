"use strict";

// Confines this process to one node on loopback. Require it before the client under test, which may
// use the network as it loads. Run Node.js with --permission, so that no child process, worker or
// addon can get a network stack without these guards.

const dgram = require("node:dgram");
const dns = require("node:dns");
const https = require("node:https");
const net = require("node:net");

const OPEN_CLOUD_HOST = "apis.roblox.com";
const LOOPBACK = "127.0.0.1";

const [nodeHost, nodePort] = process.env.PLAYSHARD_HTTP.split(":");
if (nodeHost !== LOOPBACK) {
  throw new Error(`PLAYSHARD_HTTP is not a loopback address: ${process.env.PLAYSHARD_HTTP}`);
}
if (!process.permission || ["child", "worker"].some((scope) => process.permission.has(scope))) {
  throw new Error("run Node.js with --permission, and without --allow-child-process and --allow-worker");
}

// blockedAttempts describes each use of the network that was blocked, even if the caller caught the error.
const blockedAttempts = [];

function block(description) {
  blockedAttempts.push(description);
  throw new Error(`blocked: ${description}`);
}

// Every TCP or TLS connection, those of fetch included, starts in this method.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [{ host, port }] = args.flat();
  if (host !== LOOPBACK || String(port) !== nodePort) {
    block(`connect to ${host}:${port}`);
  }
  return connect.apply(this, args);
};

// A UDP socket binds before it sends. The node's address is numeric, so it needs no DNS.
dgram.Socket.prototype.bind = () => block("UDP socket");
for (const resolver of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
  for (const name of Object.getOwnPropertyNames(resolver).filter((name) => /^(lookup|resolve|reverse)/.test(name))) {
    resolver[name] = () => block(`DNS ${name}`);
  }
}

// HTTPS requests for Open Cloud go to the node, as plain HTTP.
https.Agent.prototype.createConnection = ({ host, port }) =>
  net.connect(host === OPEN_CLOUD_HOST ? { host: LOOPBACK, port: nodePort } : { host, port });

module.exports = { blockedAttempts };
