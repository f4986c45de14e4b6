export default async function globalTeardown() {
  // Its state is in memory, so there is nothing to wait for.
  await (globalThis as any).temporalServer.stop('SIGKILL');
}
