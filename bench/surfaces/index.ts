import * as browsing from './browsing';
import * as reading from './reading';
import * as running from './running';
import * as starting from './starting';
import type { Surface } from './surface';

export { timeSurface } from './surface';

export const SURFACES: Record<string, Surface> = {
  'folder-store': running.folderStore,
  'postgres-store': running.postgresStore,
  encryption: running.encryption,
  tools: running.manyTools,
  'large-result': running.largeResult,
  'sub-agents': running.subAgents,
  replay: running.replay,
  list: reading.list,
  'cli-list': reading.cliList,
  'http-list': reading.httpList,
  open: reading.open,
  'cli-show': reading.cliShow,
  'http-open': reading.httpOpen,
  events: reading.events,
  'console-list': browsing.list,
  'console-run': browsing.run,
  'worker-start': starting.workerStart,
  node: starting.bareNode,
  'temporal-import': starting.temporalImport,
  'client-import': starting.clientImport,
  'cli-help': starting.cliHelp,
};
