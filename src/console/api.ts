// The console's only way out: the HTTP API, beside the script that this is bundled into.
import { toSegment } from '../server/run-path';

const TOKEN_KEY = 'loopwright-token';
export const SIGNED_OUT = 'loopwright-signed-out';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const heldToken = (): string | null => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export function holdToken(token: string | undefined, { remember = false } = {}): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
  if (token) (remember ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export const runPath = (id: string, rest = ''): string => `runs/${toSegment(id)}${rest}`;

export function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const token = heldToken();
  const headers = new Headers(init.headers);
  if (token) headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(new URL(`api/${path}`, import.meta.url), { ...init, headers }).catch(() => {
    throw new ApiError(0, 'The server cannot be reached.');
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const body = (await response.json().catch(() => ({}))) as { error?: { message?: string } };
  throw new ApiError(response.status, body.error?.message ?? `The server answered ${response.status}.`);
}

export const get = async <T>(path: string, signal?: AbortSignal): Promise<T> =>
  (await request(path, { signal })).json();

export async function post<T>(path: string, body: object = {}): Promise<T> {
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  return (await request(path, init)).json();
}
