import { writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { replayChecks } from '../../bench/tokens';
import { readRecordings } from '../../bench/tokens/recordings';
import { replay } from '../../bench/tokens/replay';
import { Meter, recall } from '../../bench/tokens/score';
import { sharedData } from '../support/shared-data';

const trajectories = sharedData('trajectories');

trajectories.describe('recorded runs, replayed with the defaults', () => {
  const replays: any[] = [];
  beforeAll(async () => {
    const { recordings, unreadable } = readRecordings(trajectories.path);
    if (unreadable.length > 0) throw new Error(unreadable.join('\n'));
    for (const recording of recordings) replays.push({ ...(await replay(recording)), recording });
  }, 180_000);

  test('every recorded step is played', () => {
    const recorded = ({ recording }) => recording.messages.filter(({ role }) => role === 'assistant').length;
    expect(replays.map(({ steps }) => steps)).toEqual(replays.map(recorded));
    expect(replays).toHaveLength(trajectories.names.length);
  });

  test('B9 no run that is not marked as failed is stopped for lack of progress', () => {
    const stopped = replays.filter(({ success, stoppedAt }) => success !== false && stoppedAt.length > 0);
    expect(stopped.map(({ name }) => name)).toEqual([]);
  });

  test('the token, cost and recall targets are met', () => {
    expect(replayChecks(replays).filter(({ met }) => !met)).toEqual([]);
  });
});

describe('the measures', () => {
  const request = (...texts) =>
    ({ instructions: '', tools: [], messages: texts.map((text) => ({ role: 'user', text })) }) as any;

  test('only the unchanged start of a request is priced as cached', () => {
    const meter = new Meter();
    meter.send(request('one', 'two', 'six'));
    meter.send(request('one', 'ten', 'six'));
    expect(meter.tokens).toBe(30);
    expect(meter.cost).toBeCloseTo(25 * 1.25 + 5 * 0.1);
  });

  test('recall counts what the call uses and the transcript held, not what the model made up', () => {
    const calls = [{ id: '', name: 'copy', arguments: '{"from":["src/a.ts","src/b.ts"],"to":"new/c.ts"}' }];
    const { names } = recall({ role: 'assistant', text: '', calls }, request('src/a.ts src/b.ts'), request('src/a.ts'));
    expect(names).toEqual({ found: 1, of: 2 });
  });

  test('a folder may hold files with a BOM, and unreadable ones are named', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'loopwright-'));
    const messages = [
      { role: 'user', content: [{ type: 'text', text: 'Hello' }] },
      { role: 'assistant', content: 'Hello.' },
    ];
    writeFileSync(join(folder, 'good.json'), `\ufeff${JSON.stringify({ messages })}\r\n`);
    writeFileSync(join(folder, 'cut.json'), '{"messages":[');
    writeFileSync(join(folder, 'other.json'), '{"messages":[{"role":"robot"}]}');
    const { recordings, unreadable } = readRecordings(folder);
    await rm(folder, { recursive: true });
    expect(unreadable).toEqual([
      expect.stringMatching(/^cut.json: /),
      expect.stringMatching(/^other.json: messages\[0\].role/),
    ]);
    expect(await replay(recordings[0])).toMatchObject({ name: 'good', steps: 1 });
  });
});
