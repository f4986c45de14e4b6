import type { DataConverter, Payload } from '@temporalio/common';
import { temporal } from '@temporalio/proto';
import { isRecord } from '../text';
import { MissingKeyError, TamperedError } from './keyring';
import { chain } from './payloads';

const { Payload: WirePayload } = temporal.api.common.v1;
const refuse = (status: number, error: string, headers?: Record<string, string>): Response =>
  Response.json({ error }, { status, headers });

/**
 * Temporal's codec-server routes, `POST …/encode` and `POST …/decode`, under any prefix.
 * Whoever can call it can decrypt: the host must authenticate callers, limit bodies and answer CORS requests.
 */
export function codecHandler(dataConverter: DataConverter): (request: Request) => Promise<Response> {
  const codec = chain(dataConverter.payloadCodecs ?? []);
  return async (request) => {
    const route = new URL(request.url).pathname.split('/').at(-1);
    if (route !== 'encode' && route !== 'decode') return refuse(404, 'The codec routes are /encode and /decode.');
    if (request.method !== 'POST') return refuse(405, 'Use POST.', { allow: 'POST' });
    const given = await readPayloads(request).catch(() => undefined);
    if (!given) return refuse(400, 'Send JSON such as { "payloads": [{ "metadata": {}, "data": "<base64>" }] }.');
    try {
      const payloads = (await codec[route](given)).map((payload) => WirePayload.create(payload).toJSON());
      return Response.json({ payloads }, { headers: { 'cache-control': 'no-store' } });
    } catch (error) {
      if (error instanceof MissingKeyError || error instanceof TamperedError) return refuse(422, error.message);
      throw error;
    }
  };
}

async function readPayloads(request: Request): Promise<Payload[] | undefined> {
  const body: unknown = await request.json();
  // Protobuf's JSON leaves an empty list out.
  const payloads = isRecord(body) ? (body.payloads ?? []) : undefined;
  if (!Array.isArray(payloads) || !payloads.every(isRecord)) return undefined;
  // An object with a `length` in place of base64 text would be taken for bytes.
  const fields = payloads.flatMap(({ data, metadata }) => [data ?? '', ...Object.values(metadata ?? {})]);
  if (!fields.every((field) => typeof field === 'string')) return undefined;
  return payloads.map(({ data, metadata }) => WirePayload.fromObject({ data, metadata }));
}
