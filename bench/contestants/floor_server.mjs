import { Socket } from "node:net";
import { echo } from "./echo.mjs";
import { parser, printer } from "./floor.mjs";

const output = new Socket({ fd: 1, readable: false });
const send = printer((bytes) => output.write(bytes));
new Socket({ fd: 0, writable: false }).on(
  "data",
  parser(({ id, params }) =>
    send({ jsonrpc: "2.0", id, result: echo(params) })
  ),
);
