// Runs the official conformance suite, with its mock servers on loopback.
//
// The suite listens on every interface, and has no option to change that. It
// reads the port at once, and a host name in `listen` would delay the binding,
// so the address is replaced in `_listen2`, the method that binds.

import { Server } from "node:net";

const bind = Reflect.get(Server.prototype, "_listen2");
Object.assign(Server.prototype, {
  _listen2(_address: unknown, port: number, _family: unknown, ...rest: []) {
    return bind.call(this, "127.0.0.1", port, 4, ...rest);
  },
});

await import(
  "npm:@modelcontextprotocol/conformance@0.2.0-alpha.12/dist/index.js"
);
