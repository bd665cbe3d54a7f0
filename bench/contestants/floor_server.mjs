import { Socket } from "node:net";
import { parser, printer } from "./floor.mjs";
import { respond } from "./tools.mjs";

const output = new Socket({ fd: 1, readable: false });
const send = printer((bytes) => output.write(bytes));
const input = new Socket({ fd: 0, writable: false });
input.on("data", parser((request) => send(respond(request))));
