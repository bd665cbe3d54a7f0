// How the guard replaces a part of the runtime.

/** Sets a property, even one that is read-only or has a getter. */
export function replace(target: object, name: string, value: unknown): void {
  const property = { value, writable: true, configurable: true };
  Object.defineProperty(target, name, property);
}

/** Sends each call of a function to `handle`, which may call the original. */
export function intercept(
  target: object,
  name: string,
  handle: (
    original: (...args: unknown[]) => unknown,
    args: unknown[],
  ) => unknown,
): void {
  // A proxy keeps the properties that `util.promisify` looks for.
  const proxy = new Proxy(Reflect.get(target, name), {
    apply: (original, self, args) => handle(original.bind(self), args),
  });
  replace(target, name, proxy);
}
