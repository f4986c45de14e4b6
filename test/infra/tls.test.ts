import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { connect } from '../../src/client';
import { afterFile, scratchFolder, startApp } from '../support/harness';
import { shop } from './shop';

const SERVER_NAME = 'temporal.test';
const folder = scratchFolder();

function certificate(name: string) {
  const [key, cert] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=${name} -config /dev/null -addext subjectAltName=DNS:${name}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  return { key, cert };
}

/** Stands where Temporal Cloud's front door would: it ends mutual TLS, notes who calls, and passes gRPC on. */
async function startGateway(own: { key: string; cert: string }, trusted: string) {
  const callers = new Set<string>();
  const upstream = connectHttp2(`http://${process.env.TEMPORAL_ADDRESS}`);
  const tls = { key: readFileSync(own.key), cert: readFileSync(own.cert), ca: readFileSync(trusted) };
  const gateway = createSecureServer({ ...tls, requestCert: true, rejectUnauthorized: true });
  gateway.on('stream', (stream, headers) => {
    callers.add(
      `${String(headers['user-agent']).includes('grpc-node') ? 'client' : 'worker'}: ${headers.authorization}`,
    );
    const forwarded = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    forwarded.on('trailers', (received) => (trailers = received));
    forwarded.on('response', (reply) => {
      if (stream.closed) return;
      const isWhole = 'grpc-status' in reply;
      stream.respond(reply, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) forwarded.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('error', () => {}).on('close', () => forwarded.close());
    stream.pipe(forwarded);
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  afterFile(() => (upstream.destroy(), gateway.close()));
  return { callers, address: `127.0.0.1:${(gateway.address() as any).port}` };
}

test("workers and clients take mutual TLS and an API key from Temporal's variables", async () => {
  const [server, client] = [certificate(SERVER_NAME), certificate('caller')];
  const { address, callers } = await startGateway(server, client.cert);
  const env = jest.replaceProperty(process, 'env', {
    ...process.env,
    TEMPORAL_ADDRESS: address,
    TEMPORAL_API_KEY: 'the-key',
    TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: server.cert,
    TEMPORAL_TLS_CLIENT_CERT_PATH: client.cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: client.key,
  });
  afterFile(() => env.restore());

  await using app = await startApp({ ...shop().app, script: ['Hello'] });
  expect(await (await app.start()).result()).toMatchObject({ status: 'ok', output: 'Hello' });
  expect([...callers].sort()).toEqual(['client: Bearer the-key', 'worker: Bearer the-key']);

  process.env.TEMPORAL_TLS_SERVER_CA_CERT_PATH = client.cert;
  await expect(connect()).rejects.toMatchObject({ code: 'unreachable' });
});
