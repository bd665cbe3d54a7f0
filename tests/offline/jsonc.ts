// A stand-in for `parse` of @std/jsonc, with the same two forms of error.

import {
  getNodeValue,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "npm:jsonc-parser@3.3.1";

export function parse(text: string): unknown {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (errors.length === 0) {
    return JSON.parse(JSON.stringify(getNodeValue(tree!)));
  }
  const [{ error, offset, length }] = errors;
  const isEnd = offset >= text.length ||
    printParseErrorCode(error) === "UnexpectedEndOfComment";
  const token = text.slice(offset, offset + length);
  throw new SyntaxError(
    isEnd
      ? "Cannot parse JSONC: unexpected end of JSONC input"
      : `Cannot parse JSONC: unexpected token "${token}" in JSONC at position ${offset}`,
  );
}
