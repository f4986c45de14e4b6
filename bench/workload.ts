// What a workload is, and how it is played: the same warm-up for all, then interleaved rounds.
import { AssertionError } from 'node:assert';
import { oneLine } from '../src/text';
import { type Name, PEERS } from './contestants';
import { type Entrance, type Lab, within } from './lab';
import type { Player } from './player';
import type { Column, Table } from './results';
import { SHORT } from './stage/job';

export interface Workload extends Omit<Table, 'columns'> {
  cast: Name[];
  rounds: number;
  entrance?: Entrance;
  /** Short runs to make before the first round. */
  warmUp: number;
  /** A new process for every round, so that its memory and start are its own. */
  fresh?: boolean;
  /** The most that one round may take. */
  limitSeconds: number;
  /** Whether a peer that cannot finish is a finding, not a fault of the benchmark. */
  deadly?: boolean;
  /** One round: a value for each measure. */
  play(player: Player, lab: Lab): Promise<Record<string, number>>;
}

export async function compete(workload: Workload, lab: Lab): Promise<Table> {
  const cast = workload.cast.filter((name) => lab.options.contestants?.includes(name) ?? true);
  const seats = cast.map((name): Seat => ({ name, column: { samples: {} } }));
  for (let round = 0; round < lab.rounds(workload.rounds); round++) {
    // The order turns each round, so that nobody always follows the same contestant or has the emptiest server.
    const first = Math.floor((round * seats.length) / lab.rounds(workload.rounds));
    for (const seat of [...seats.slice(first), ...seats.slice(0, first)]) {
      if (seat.column.fate) continue;
      await playRound(workload, seat, lab).catch((error: Error) => retire(workload, seat, error));
      if (workload.fresh) await lab.dismiss();
    }
  }
  await lab.dismiss();
  const { title, method, measures } = workload;
  return { title, method, measures, columns: Object.fromEntries(seats.map(({ name, column }) => [name, column])) };
}

interface Seat {
  name: Name;
  column: Column;
  player?: Player;
}

async function playRound(workload: Workload, seat: Seat, lab: Lab): Promise<void> {
  if (!seat.player || workload.fresh) {
    seat.player = await lab.enter(seat.name, workload.entrance);
    await within(60_000, seat.player.run(SHORT, Math.min(workload.warmUp, lab.size(Infinity, 1)), 25));
  }
  const values = await within(workload.limitSeconds * 1000, workload.play(seat.player, lab));
  for (const [measure, value] of Object.entries(values)) (seat.column.samples[measure] ??= []).push(value);
  console.error(`${lab.topic}: ${seat.name} done`);
}

async function retire({ deadly }: Workload, { name, column, player }: Seat, error: Error): Promise<void> {
  await player?.process.end('kill');
  const [log] = player?.jobs.length === 1 ? await player.model.call('logs', player.jobs) : [];
  const reason = error instanceof AssertionError ? 'wrong result' : oneLine(error.message.split('\n')[0]!, 160);
  column.fate = log ? `${reason} (after ${log.steps.length} model calls)` : reason;
  const finding = deadly && PEERS.includes(name) && !(error instanceof AssertionError);
  console.error(`${name}: ${finding ? column.fate : error.message}`);
  if (!finding) process.exitCode = 1;
}
