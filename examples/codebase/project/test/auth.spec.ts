import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createApp } from '../src/index';
import { issueToken, type AuthOptions } from '../src/middleware/auth';

const KEY = 'a signing key that is only for these tests';
const OLD_KEY = 'an older key that is only for these tests';
const MINUTE = 60_000;

/** A fresh service with a clock that moves only when told to. */
function setUp(overrides: Partial<AuthOptions> = {}) {
  let time = Date.UTC(2030, 0, 1);
  const options = { secrets: [KEY, OLD_KEY], now: () => time, ...overrides };
  const app = createApp(options);
  const send = (method: string, path: string, token?: string, body?: string) =>
    app({ method, path, body, ip: '192.0.2.1', headers: { authorization: token && `Bearer ${token}` } });
  return {
    options,
    send,
    tokenFor: (user: string, scopes = ['notes:*']) => issueToken(options, user, scopes),
    wait: (ms: number) => (time += ms),
    /** Sends `count` requests and returns their statuses. */
    burst: (count: number, token?: string, path = '/notes') =>
      Array.from({ length: count }, () => send('GET', path, token).status),
  };
}

const errorOf = (response: { body: unknown }) => (response.body as { error?: string }).error;

test('a valid token is let through', () => {
  const { send, tokenFor } = setUp();
  assert.equal(send('POST', '/notes', tokenFor('user-1'), 'buy milk').status, 201);
  assert.deepEqual(send('GET', '/notes', tokenFor('user-1')).body, [{ id: 1, owner: 'user-1', text: 'buy milk' }]);
});

test('a request without a token gets a challenge', () => {
  const response = setUp().send('GET', '/notes');
  assert.equal(response.status, 401);
  assert.equal(response.headers['www-authenticate'], 'Bearer');
});

test('a token with changed claims is refused', () => {
  const { send, tokenFor } = setUp();
  const forged = `${tokenFor('admin').split('.')[0]}.${tokenFor('user-1').split('.')[1]}`;
  assert.equal(errorOf(send('GET', '/notes', forged)), 'bad_signature');
});

test('a token signed with the previous key still works', () => {
  const { send, options } = setUp();
  const token = issueToken({ ...options, secrets: [OLD_KEY] }, 'user-1', ['notes:read']);
  assert.equal(send('GET', '/notes', token).status, 200);
});

test('a token expires after an hour', () => {
  const { send, tokenFor, wait } = setUp();
  const token = tokenFor('user-1');
  wait(59 * MINUTE);
  assert.equal(send('GET', '/notes', token).status, 200);
  wait(2 * MINUTE);
  assert.equal(errorOf(send('GET', '/notes', token)), 'expired_token');
});

test('a revoked token is refused', () => {
  const { send, tokenFor } = setUp({ isRevoked: () => true });
  assert.equal(errorOf(send('GET', '/notes', tokenFor('user-1'))), 'revoked_token');
});

test('writing needs the write scope', () => {
  const { send, tokenFor } = setUp();
  const response = send('POST', '/notes', tokenFor('user-1', ['notes:read']), 'buy milk');
  assert.equal(response.status, 403);
  assert.equal(errorOf(response), 'insufficient_scope');
});

test('a short signing key stops the service from starting', () => {
  assert.throws(() => setUp({ secrets: ['short'] }), /shorter than 32 characters/);
});

test('the 101st request in a minute is refused', () => {
  const { burst, tokenFor } = setUp();
  const statuses = burst(101, tokenFor('user-1'));
  assert.deepEqual(new Set(statuses.slice(0, 100)), new Set([200]));
  assert.equal(statuses[100], 429);
});

test('a refused caller may go on a minute later', () => {
  const { burst, tokenFor, wait } = setUp();
  const token = tokenFor('user-1');
  assert.equal(burst(101, token).at(-1), 429);
  wait(MINUTE);
  assert.deepEqual(burst(1, token), [200]);
});

test('a refusal says how many seconds to wait', () => {
  const { burst, send, tokenFor, wait } = setUp();
  const token = tokenFor('user-1');
  burst(100, token);
  wait(15_500);
  assert.equal(send('GET', '/notes', token).headers['retry-after'], '45');
});

test('users behind one address have a limit each', () => {
  const { burst, tokenFor } = setUp();
  burst(101, tokenFor('user-1'));
  assert.deepEqual(burst(1, tokenFor('user-2')), [200]);
});

test('the health check is never limited', () => {
  assert.deepEqual(new Set(setUp().burst(200, undefined, '/health')), new Set([200]));
});
