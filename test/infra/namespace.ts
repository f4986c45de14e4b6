import { randomUUID } from 'node:crypto';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';

/** A namespace for one test file, so that no other test lists its runs, nor it theirs. */
export function ownNamespace(): string {
  const namespace = randomUUID().slice(0, 13);
  beforeAll(async () => {
    const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
    await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    await connection.close();
  });
  return namespace;
}
