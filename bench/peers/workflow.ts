// What both peers' workflows share: the tools' schemas, and how each tool is reached.
import { condition, defineSignal, proxyActivities, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import type { Settings } from '../stage/host';
import { DESCRIPTIONS, type ToolName } from '../stage/job';

export type Request = { task: string } & Pick<Settings, 'promptBytes' | 'local'>;

/** Far above any workload, as Loopwright's budget is. */
export const MAX_STEPS = 100_000;

const object = (properties: Record<string, { type: 'string' | 'number' }>) => ({
  type: 'object' as const,
  properties,
  required: Object.keys(properties),
  additionalProperties: false as const,
});

export function toolsFor({ local }: Request) {
  type Activities = Record<ToolName, (input: unknown) => Promise<string>>;
  const regular = proxyActivities<Activities>({ startToCloseTimeout: '1 minute' });
  const reads = local ? proxyLocalActivities<Activities>({ startToCloseTimeout: '1 minute' }) : regular;

  // Waiting inside the tool is lighter than either SDK's own way of pausing a run.
  let approved = false;
  setHandler(defineSignal('approve'), () => void (approved = true));
  const refund = async (input: unknown) => {
    await condition(() => approved);
    return regular.refund_order(input);
  };

  const job = { type: 'string' } as const;
  const tool = (name: ToolName, execute: Activities[ToolName], parameters = object({ job })) => ({
    name,
    description: DESCRIPTIONS[name],
    parameters,
    execute: (input: unknown) => execute(input),
  });
  return [
    tool('read_record', reads.read_record, object({ job, record: { type: 'number' }, bytes: { type: 'number' } })),
    tool('close_order', regular.close_order),
    tool('refund_order', refund),
  ];
}
