import { hash } from 'node:crypto';

/** Draws that depend only on the seed and a label, so that the order in which things happen does not change them. */
export function diceFor(seed: string, label: string) {
  let draws = 0;
  const fraction = (): number => hash('sha256', `${seed} ${label} ${draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const between = (low: number, high: number): number => low + Math.floor(fraction() * (high - low + 1));
  return {
    between,
    chance: (share: number): boolean => fraction() < share,
    pick: <T>(items: readonly T[]): T => items[between(0, items.length - 1)] as T,
    shuffle: <T>(items: readonly T[]): T[] =>
      items
        .map((item) => ({ item, place: fraction() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
    /** One of the names, each as often as its share says, or none. */
    among<Name extends string>(shares: Record<Name, number>): Name | undefined {
      let rest = fraction();
      return (Object.keys(shares) as Name[]).find((name) => (rest -= shares[name]) < 0);
    },
  };
}

export type Dice = ReturnType<typeof diceFor>;
