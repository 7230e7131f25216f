"use strict";

const { HttpResponse } = require("openblox/http");

const ROBLOX = "https://apis.roblox.com/";

// loopbackAdapter returns an openblox HTTP adapter that sends Open Cloud requests to a node on
// this machine, such as "127.0.0.1:7401". It sends nothing anywhere else, and follows no redirect.
function loopbackAdapter(address, fetch) {
  if (!/^127\.0\.0\.1:\d+$/.test(address)) {
    throw new Error(`not a loopback address: ${address}`);
  }
  return async ({ url, method, headers, body }) => {
    if (!url.startsWith(ROBLOX)) {
      throw new Error(`not an Open Cloud URL: ${url}`);
    }
    const local = `http://${address}/${url.slice(ROBLOX.length)}`;
    const response = await fetch(local, { method, headers, body, redirect: "error" });
    // Like openblox's own adapter, this trusts the content type.
    const isJSON = response.headers.get("content-type")?.startsWith("application/json");
    return new HttpResponse({
      url,
      method,
      success: response.ok,
      statusCode: response.status,
      headers: response.headers,
      body: await (isJSON ? response.json() : response.text()),
      fullResponse: response,
    });
  };
}

module.exports = { loopbackAdapter };
