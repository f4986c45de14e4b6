import { LRUCache } from 'lru-cache';

/** Computes once for each object, and forgets with it. */
export function byIdentity<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as Value;
  };
}

const REMEMBERED_CHARACTERS = 8_000_000;

/** Computes once for each recently used text: strings have no identity for a WeakMap to hold. */
export function byText<Value extends {}>(compute: (text: string) => Value): (text: string) => Value {
  let known: LRUCache<string, Value> | undefined;
  return (text) => {
    known ??= new LRUCache<string, Value>({
      max: 500,
      maxSize: REMEMBERED_CHARACTERS,
      sizeCalculation: (_value, key) => key.length + 1,
      memoMethod: (key) => compute(key),
    });
    return known.memo(text);
  };
}
