// A contestant at work: its process, and runs that are checked before they count.
import { deepStrictEqual } from 'node:assert';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Name } from './contestants';
import type { Host, Settings } from './stage/host';
import { answerOf, modelCalls, type Shape } from './stage/job';
import type { ScriptedModel } from './stage/model';
import type { Child } from './stage/rpc';
import type { Effects } from './stage/tools';

let jobsMade = 0;

export const effectsFor = ({ reads, write }: Shape): Effects => ({
  reads,
  sum: (reads * (reads + 1)) / 2,
  writes: write ? 1 : 0,
});

export class Player {
  /** The latest jobs that it was given. */
  jobs: string[] = [];

  constructor(
    readonly name: Name,
    readonly settings: Settings,
    readonly process: Child<Host>,
    readonly model: Child<ScriptedModel>,
    /** From spawning the process until its worker and client were ready. */
    readonly startUpMs: number,
  ) {}

  /** Makes new jobs, and tells the model what to do with them. */
  async script(shape: Shape, count = 1): Promise<string[]> {
    this.jobs = Array.from({ length: count }, () => `job-${String(++jobsMade).padStart(6, '0')}`);
    await this.model.call('script', this.jobs, shape);
    return this.jobs;
  }

  async run(shape: Shape, count = 1, atOnce = 1) {
    const jobs = await this.script(shape, count);
    const batch = await this.process.call('run', jobs, atOnce);
    const logs = await this.model.call('logs', jobs);
    batch.runs.forEach(({ job, answer, effects }, index) => {
      // The empty workflow has nothing to show but its answer.
      const work = this.name === 'empty' ? {} : { effects, calls: logs[index]!.steps.length };
      const expected = this.name === 'empty' ? {} : { effects: effectsFor(shape), calls: modelCalls(shape) };
      deepStrictEqual({ answer, ...work }, { answer: answerOf(job), ...expected });
    });
    return { ...batch, jobs, logs };
  }

  /** Bytes kept outside Temporal: Loopwright's store, or a peer's offloaded payloads. */
  storedBytes(): number {
    const { folder } = this.settings;
    const entries = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((path) =>
      statSync(join(folder, path)),
    );
    return entries.reduce((bytes, entry) => bytes + (entry.isFile() ? entry.size : 0), 0);
  }
}
