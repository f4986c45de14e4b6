import { isRecord, oneLine } from '../text';
import type { ModelFault, ModelReply } from './model';

type Kind = ModelFault['fault'];

export const fault = (kind: Kind, message: string, billed: boolean): ModelFault => ({
  kind: 'fault',
  fault: kind,
  message,
  billed,
});

/** An error as a provider reports it. It has no `status` when it came inside a 200. */
export interface ProviderError {
  error: unknown;
  status?: number;
  headers?: { get(name: string): string | null };
}

const QUOTA =
  /insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded|billing_(hard_limit|not_active)|credit balance is too low/i;
const BAD_KEY =
  /invalid_api_key|authentication_error|(incorrect|invalid|valid) api.key|api.key (is )?(not valid|invalid|expired)/i;
const NO_MODEL =
  /model_not_found|DeploymentNotFound|invalid.model|not a valid model|unknown model|model\b.{0,100}\b(not exist|not found|decommissioned)/i;
const OVERFLOW =
  /context_length_exceeded|exceed_context_size|max(imum)? (context|prompt) length|(prompt|input) (is )?too long|exceeds? (the )?(available |model's )?context|input token count.{0,40}exceeds|request too large|reduce the length of the messages/i;
const BAD_CALL = /tool_use_failed|output_parse_failed|json_validate_failed|error parsing tool call/i;
const FILTERED = /^(content_filter|content_policy_violation)\b/;

/** Providers agree on neither codes nor statuses, so the words count as much as either. */
export function sortProviderError({ error, status, headers }: ProviderError): ModelFault | ModelReply {
  const { codes, words, innerStatus } = readError(error);
  if (FILTERED.test(codes)) {
    return { kind: 'reply', finish: 'refused', message: { role: 'assistant', text: '', calls: [] } };
  }
  const [kind, remedy] = sort(`${codes} ${words}`, status, innerStatus);
  const origin = [status === undefined ? 'error in the reply' : `HTTP ${status}`, codes].filter(Boolean).join(' ');
  const billed = status === undefined && (kind === 'transient' || kind === 'bad_call');
  const sorted = fault(kind, `${origin}: ${words || 'no details'}${remedy ? ` (${remedy})` : ''}`, billed);
  const retryAfterMs = kind === 'transient' && headers ? retryAfter(headers) : undefined;
  return retryAfterMs === undefined ? sorted : { ...sorted, retryAfterMs };
}

function sort(text: string, status: number | undefined, innerStatus: number): [Kind, string?] {
  const code = status ?? innerStatus;
  if (code === 402 || QUOTA.test(text)) return ['unavailable', "the account's quota or credit is spent"];
  if (code === 401 || BAD_KEY.test(text)) return ['unavailable', 'check the API key'];
  if (code === 413 || OVERFLOW.test(text)) return ['overflow'];
  if (BAD_CALL.test(text)) return ['bad_call'];
  if (status === undefined || [408, 409, 425, 429].includes(status) || status >= 500) return ['transient'];
  if (status === 403) return ['unavailable', 'check what the API key may use'];
  if (status === 404 || status < 400 || NO_MODEL.test(text)) {
    return ['unavailable', "check the model's name, baseURL and api"];
  }
  return ['invalid', /max_\w*tokens.{0,40}(large|range|less|most|>)/i.test(text) ? 'lower maxReplyTokens' : undefined];
}

function readError(error: unknown): { codes: string; words: string; innerStatus: number } {
  const fields = isRecord(error) ? error : { message: error };
  const names = [fields.code, fields.type].filter((name) => typeof name === 'string' && name !== 'error');
  // OpenRouter keeps the upstream provider's own words apart.
  const upstream = isRecord(fields.metadata) ? fields.metadata.raw : undefined;
  const said = [fields.message ?? fields.detail, upstream].filter(Boolean);
  return {
    codes: oneLine([...new Set(names)].join(' '), 100),
    words: oneLine(said.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join(': '), 2_000),
    innerStatus: Number(fields.status_code ?? fields.code),
  };
}

function retryAfter(headers: NonNullable<ProviderError['headers']>): number | undefined {
  const after = headers.get('retry-after') ?? '';
  const delay = [
    Number.parseFloat(headers.get('retry-after-ms') ?? ''),
    after.trim() === '' ? Number.NaN : Number(after) * 1_000,
    Date.parse(after) - Date.now(),
  ].find(Number.isFinite);
  return delay === undefined ? undefined : Math.max(0, Math.ceil(delay));
}

const NEVER_SENT = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|CONNECT_TIMEOUT|bad port/;
const UNTRUSTED = /CERT|UNABLE_TO_VERIFY|WRONG_VERSION_NUMBER/;

/** Sorts what the SDK or the socket threw, by its fields: classes differ between copies of the SDK. */
export function sortThrown(thrown: unknown): ModelFault | ModelReply {
  if (isRecord(thrown) && typeof thrown.status === 'number') {
    const { status, error, message, headers } = thrown as unknown as ProviderError & Error;
    return sortProviderError({ status, headers, error: error ?? message.replace(/^\d+ /, '') });
  }
  const causes: string[] = [];
  for (let cause = thrown; isRecord(cause) && causes.length < 5; cause = cause.cause) {
    causes.push(typeof cause.code === 'string' ? cause.code : String(cause.message));
  }
  const cause = causes.at(-1) ?? 'unknown cause';
  if (UNTRUSTED.test(cause))
    return fault('unavailable', `TLS failed: ${cause} (check baseURL and its certificate)`, false);
  if (NEVER_SENT.test(causes.join())) return fault('transient', `could not connect: ${cause}`, false);
  return fault('transient', `the connection broke: ${cause}`, true);
}

/** Servers quote the key they were sent, and a fault's message goes into history. */
export function withoutSecrets(message: string, apiKey: string | null | undefined): string {
  const masked = (apiKey && apiKey.length >= 6 ? message.replaceAll(apiKey, '[key]') : message)
    .replace(/\b(?:(?:sk|xai|gsk)[-_]|AIza)[\w*.-]{8,}|(?<=\bBearer )[\w*.~+/=-]{8,}/g, '[key]')
    .replace(/(?<=:\/\/)[^\s/@]+@/g, '');
  // A remedy stands at the end, so a long message loses its middle.
  return masked.length > 500 ? `${oneLine(masked, 440)} ${masked.slice(-58).toWellFormed()}` : masked;
}
