import { Client } from '@temporalio/client';
import { type InjectedSinks, NativeConnection, type Worker, type WorkerOptions } from '@temporalio/worker';
import { createActivities, HEARTBEAT_MS } from './activities';
import { createHost, type Host } from './activities/host';
import type { Agents } from './agents/agent';
import { buildCatalog } from './agents/catalog';
import { createTemporalWorker } from './bundle';
import { LoopwrightClient } from './client/client';
import { unreachable } from './client/failures';
import { type RunEvent, SEARCH_ATTRIBUTES } from './contract';
import { LoopwrightError, refuseUnknownOptions } from './errors';
import { defaultLogger, type Logger } from './log';
import { loadSettings, type Settings, SETTINGS_OPTIONS, type SettingsOptions } from './settings';
import { namespaceIdOf } from './store/origin';
import { logEvent } from './telemetry/event-log';
import { flushTelemetry } from './telemetry/telemetry';
import type { EventSinks } from './workflows/publisher';

export { WORKFLOW_BUNDLE_PATH } from './bundle';
export type { Logger } from './log';

export interface CreateWorkerOptions<A extends Agents> extends SettingsOptions {
  agents: A;
  /** Default: JSON lines on standard output, at `LOOPWRIGHT_LOG_LEVEL`. */
  logger?: Logger;
  /** Sees each event of the runs that this worker drives, once. */
  onEvent?: (event: RunEvent, run: { id: string; agent: string }) => void;
  /** A run continues as new when its history reaches this length. Default: 1,000. */
  eventsPerExecution?: number;
  /** A connection of your own, which stays open. The worker then needs a `store` too. */
  connection?: NativeConnection;
  /** Passed on to Temporal's `Worker.create`. Activities and sinks are added to ours. */
  temporal?: Partial<Omit<WorkerOptions, 'connection' | 'namespace' | 'taskQueue' | 'dataConverter'>>;
}

export interface LoopwrightWorker<A extends Agents = Agents> {
  /** Works until `shutdown`, SIGINT or SIGTERM, and resolves once the work in flight has drained. */
  run(): Promise<void>;
  shutdown(): void;
  /** Shares the worker's connection, which lets a run start without a trip through the task queue. */
  readonly client: LoopwrightClient<A>;
  readonly temporal: Worker;
}

const TUNING = {
  // How long a run waits for a dead worker before another takes over.
  stickyQueueScheduleToStartTimeout: 2000,
  maxHeartbeatThrottleInterval: HEARTBEAT_MS / 2,
  // Model calls and reads get this long to finish. Writes are always waited for.
  shutdownGraceTime: 20_000,
  // Waiting runs fall out of the cache, so memory does not grow with their number.
  maxCachedWorkflows: 1000,
  // Activities mostly wait on the network.
  maxConcurrentActivityTaskExecutions: 1000,
} satisfies Partial<WorkerOptions>;

export async function createWorker<A extends Agents>(options: CreateWorkerOptions<A>): Promise<LoopwrightWorker<A>> {
  refuseUnknownOptions('createWorker', options, [
    'agents',
    'logger',
    'onEvent',
    'eventsPerExecution',
    'connection',
    'temporal',
    ...SETTINGS_OPTIONS,
  ]);
  const { agents, logger: log = defaultLogger(), onEvent, eventsPerExecution, temporal = {}, ...rest } = options;
  const catalog = buildCatalog(agents);
  const settings = loadSettings(rest);
  const { namespace, taskQueue, dataConverter } = settings;
  requireSharedStore(settings, options.connection);

  const store = settings.openStore();
  const connection =
    options.connection ??
    (await NativeConnection.connect(settings.connection).catch((error: unknown) => {
      throw unreachable(settings.address, error);
    }));
  // What the caller made is the caller's to close.
  const close = () =>
    Promise.all([
      flushTelemetry(),
      options.connection ?? connection.close(),
      typeof rest.store === 'object' || store.close(),
    ]);
  try {
    const client = new Client({ connection, namespace, dataConverter });
    const [indexed, namespaceId] = await Promise.all([hasSearchAttributes(client), namespaceIdOf(client)]);
    const host = await createHost({
      agents: catalog,
      store,
      namespace,
      namespaceId,
      log,
      settings: { indexed, eventsPerExecution, uncached: temporal.maxCachedWorkflows === 0 || undefined },
    });
    const worker = await createTemporalWorker({
      ...TUNING,
      ...temporal,
      connection,
      namespace,
      taskQueue,
      dataConverter,
      activities: { ...temporal.activities, ...createActivities(host) },
      sinks: { ...temporal.sinks, ...eventSinks(host, onEvent) },
    });
    return {
      run: () => worker.run().finally(close),
      shutdown: () => void (worker.getState() === 'RUNNING' && worker.shutdown()),
      client: new LoopwrightClient(client, settings, { eager: true }),
      temporal: worker,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function requireSharedStore(
  { isLoopback, storeIsExplicit, address }: Settings,
  ownConnection?: NativeConnection,
): void {
  if (storeIsExplicit || (isLoopback && !ownConnection)) return;
  const where = ownConnection ? 'behind a connection of your own' : `at ${address}`;
  throw new LoopwrightError(
    'invalid_setup',
    `Temporal is ${where}, so other workers may be on other machines, and the default store serves only this one. ` +
      'Set LOOPWRIGHT_STORE to a postgres:// URL, or to a folder that every worker shares.',
  );
}

/** Writing an unregistered attribute would leave a run stuck. Unlike listing them, a query needs no operator rights. */
const hasSearchAttributes = (client: Client): Promise<true | undefined> =>
  client.workflow.count(`${SEARCH_ATTRIBUTES.agent} = '' AND ${SEARCH_ATTRIBUTES.state} = 'none'`).then(
    () => true,
    () => undefined,
  );

function eventSinks(
  { log, telemetry }: Host,
  onEvent: CreateWorkerOptions<Agents>['onEvent'],
): InjectedSinks<EventSinks> {
  return {
    loopwright: {
      events: {
        fn(_, source, events) {
          for (const event of events) {
            logEvent(log, source, event);
            telemetry.record(source, event);
            onEvent?.(event, { id: source.id, agent: source.agent });
          }
        },
      },
    },
  };
}
