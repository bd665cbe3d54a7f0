// The types of handlers. Params are a `JsonObject`, but a handler may declare a
// narrower `type` or `interface` for them, which nothing checks.
//
// TypeScript allows a narrower parameter only for a method, so each type here is
// taken from one. And it lets an `interface` narrow a record only if the
// record's values are `any`.

// deno-lint-ignore-file no-explicit-any

/**
 * A function from params to a result. It is not a union, so that an `interface`
 * can extend it. The first overload is the signature, and its `any` is what lets
 * params be an `interface`. The second keeps that `any` out of `Parameters`.
 * Both are generic, or an arrow function would get no types from them.
 *
 * @internal
 */
export type MethodHandler<Context> = {
  handle<_Value>(...args: Args<any, Context>): Result;
  handle<Value>(...args: Args<Value, Context>): Result;
}["handle"];

/**
 * Handlers by method. It takes any `MethodHandler`, but one that is written in
 * place gets params of `unknown` members: TypeScript takes its types from the
 * first form, and none from overloads that differ as those of the second do.
 *
 * @internal
 */
export type HandlerTable<Context> = Record<
  string,
  | { handle(...args: Args<unknown, Context>): Result }["handle"]
  | {
    handle(...args: Args<any, Context>): Result;
    handle<Value>(...args: Args<Value, Context>): Result;
  }["handle"]
>;

/** @internal */
type Args<Value, Context> = [params: Record<string, Value>, context: Context];
/** @internal */
type Result = object | Promise<object>;
