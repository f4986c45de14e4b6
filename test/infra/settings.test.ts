import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadSettings } from '../../src/settings';

const scratch = mkdtempSync(join(tmpdir(), 'loopwright-settings-'));
const TEMPORAL_CONFIG_FILE = join(scratch, 'temporal.toml');
afterAll(() => rmSync(scratch, { recursive: true }));
afterEach(() => jest.restoreAllMocks());

function settingsIn(env: Record<string, string>, options = {}) {
  jest.replaceProperty(process, 'env', env);
  return loadSettings(options);
}

test('defaults suit one machine, also where variables are set but empty', () => {
  expect(settingsIn({ TEMPORAL_ADDRESS: '', TEMPORAL_API_KEY: '', LOOPWRIGHT_STORE: ' ' })).toMatchObject({
    connection: { address: '127.0.0.1:7233', tls: undefined, apiKey: undefined },
    namespace: 'default',
    taskQueue: 'loopwright',
    isLoopback: true,
    storeIsExplicit: false,
  });
});

test('an option beats a variable, which beats the profile', () => {
  writeFileSync(
    TEMPORAL_CONFIG_FILE,
    '\ufeff[profile.prod]\r\naddress = "a:1"\r\nnamespace = "profile"\r\napi_key = "k"\r\n',
  );
  const env = {
    TEMPORAL_CONFIG_FILE,
    TEMPORAL_PROFILE: 'prod',
    TEMPORAL_NAMESPACE: 'env\r',
    LOOPWRIGHT_TASK_QUEUE: 'env',
  };
  expect(settingsIn(env)).toMatchObject({
    connection: { address: 'a:1', apiKey: 'k', tls: true },
    namespace: 'env',
    taskQueue: 'env',
  });
  const options = { address: 'b:2', namespace: 'option', taskQueue: 'option' };
  expect(settingsIn(env, options)).toMatchObject(options);
});

test.each(['', '[profile.default]\napi_key = hunter2'])('a bad profile is named, and not quoted', (text) => {
  writeFileSync(TEMPORAL_CONFIG_FILE, text);
  expect(() => settingsIn({ TEMPORAL_CONFIG_FILE })).toThrow(TEMPORAL_CONFIG_FILE);
  expect(() => settingsIn({ TEMPORAL_CONFIG_FILE })).not.toThrow('hunter2');
});

test.each([
  ['localhost', true],
  ['127.0.0.2:7233', true],
  ['[::1]:7233', true],
  ['temporal:7233', false],
  ['localhost.example.com:7233', false],
  ['127.0.0.1.example.com', false],
])('%s is loopback: %s', (address, isLoopback) => {
  expect(settingsIn({}, { address }).isLoopback).toBe(isLoopback);
});
