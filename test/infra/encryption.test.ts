import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codecHandler } from '../../src/encryption/codec-handler';
import { loadSettings } from '../../src/settings';
import { folderStore } from '../../src/store/folder';
import { DamagedObjectError, getObject, putObject, StoreUnavailableError } from '../../src/store/objects';
import { gzipCodec, newKey } from './codecs';

const scratch = mkdtempSync(join(tmpdir(), 'loopwright-keys-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const [oldKey, key] = [newKey(), newKey()];
const raw = folderStore(scratch);
const storeWith = (encryptionKeys: string[], payloadCodecs = []) =>
  loadSettings({ store: raw, encryptionKeys, dataConverter: { payloadCodecs } }).openStore();
const rawBytes = async (name: string) => Buffer.from((await raw.get('run', name))!);

describe('the store', () => {
  test('shows nothing of a value, in its bytes or its name', async () => {
    const names = [await putObject(storeWith([key]), 'run', 'r', 'PIN 1234')];
    names.push(await putObject(storeWith([key]), 'run', 'r', 'PIN 1234'), await putObject(raw, 'run', 'r', 'PIN 1234'));
    expect(new Set(names).size).toBe(3);
    expect((await rawBytes(names[0])).includes('PIN')).toBe(false);
    expect(await getObject(storeWith([key]), 'run', names[0])).toBe('PIN 1234');
  });

  test('writes with the first key, and reads with any key or none', async () => {
    const rotated = storeWith([key, oldKey]);
    expect(await getObject(rotated, 'run', await putObject(raw, 'run', 'r', 'plain'))).toBe('plain');
    expect(await getObject(rotated, 'run', await putObject(storeWith([oldKey]), 'run', 'r', 'old'))).toBe('old');
    expect(await getObject(storeWith([key]), 'run', await putObject(rotated, 'run', 'r', 'new'))).toBe('new');
  });

  test.each([[[]], [[oldKey]]])('is unavailable, not damaged, without the key', async (keys) => {
    const reading = getObject(storeWith(keys), 'run', await putObject(storeWith([key]), 'run', 'r', 'x'));
    await expect(reading).rejects.toThrow(StoreUnavailableError);
    await expect(reading).rejects.toThrow(/key [0-9a-f]{16}, which this process lacks/);
  });

  test('calls an object damaged whichever byte was changed, and wherever it was cut', async () => {
    const store = storeWith([key]);
    const name = await putObject(store, 'run', 'r', 'x');
    const good = await rawBytes(name);
    for (let at = 0; at < good.length; at++) {
      for (const bad of [good.map((byte, index) => (index === at ? byte ^ 1 : byte)), good.subarray(0, at)]) {
        await raw.put('run', name, bad, { durable: false });
        await expect(getObject(store, 'run', name)).rejects.toThrow(DamagedObjectError);
      }
    }
  });

  test('refuses an object moved to another run or name', async () => {
    const store = storeWith([key]);
    await store.put('run', 'mine', Buffer.from('x'));
    await raw.put('other', 'mine', await rawBytes('mine'));
    await raw.put('run', 'yours', await rawBytes('mine'));
    await expect(store.get('other', 'mine')).rejects.toThrow(DamagedObjectError);
    await expect(store.get('run', 'yours')).rejects.toThrow(DamagedObjectError);
  });

  test.each([[[]], [[key]]])("goes through the user's codecs, ahead of any encryption", async (keys) => {
    const text = 'again '.repeat(10_000);
    const name = await putObject(storeWith(keys, [gzipCodec]), 'run', 'r', text);
    expect((await rawBytes(name)).length).toBeLessThan(1_000);
    expect(await getObject(storeWith(keys, [gzipCodec]), 'run', name)).toBe(text);
    await expect(getObject(storeWith(keys), 'run', name)).rejects.toThrow(StoreUnavailableError);
  });
});

describe('the setting', () => {
  test.each([`${key},${oldKey}`, `\ufeff${key} ,\r\n${oldKey}\r\n`])(
    'takes a list as people write it',
    async (text) => {
      const name = await putObject(storeWith([oldKey]), 'run', 'r', 'x');
      expect(await getObject(loadSettings({ store: raw, encryptionKeys: text }).openStore(), 'run', name)).toBe('x');
    },
  );

  test.each(['hunter2', key.slice(4), `${key}${key}`])('names a bad key by its position alone', (bad) => {
    const load = () => loadSettings({ encryptionKeys: `${oldKey},${bad}` });
    expect(load).toThrow(/^Encryption key 2 is not 32 bytes in base64. Make one with "openssl rand -base64 32"/);
    expect(load).not.toThrow(bad);
  });

  test('refuses to be empty', () => {
    expect(() => loadSettings({ encryptionKeys: ' ' })).toThrow('set but empty');
  });

  test("refuses a user's failure converter that leaves messages readable", () => {
    const withConverter = (encodeCommonAttributes: boolean) => () => {
      const failureConverterPath = join(scratch, `${encodeCommonAttributes}.js`);
      const common = JSON.stringify(require.resolve('@temporalio/common'));
      const converter = `new (require(${common}).DefaultFailureConverter)(${JSON.stringify({ encodeCommonAttributes })})`;
      writeFileSync(failureConverterPath, `exports.failureConverter = ${converter}`);
      loadSettings({ encryptionKeys: key, dataConverter: { failureConverterPath } });
    };
    expect(withConverter(false)).toThrow('encodeCommonAttributes: true');
    expect(withConverter(true)).not.toThrow();
  });
});

describe('the codec server', () => {
  const post = (route: string, body: unknown, encryptionKeys = key) =>
    codecHandler(loadSettings({ encryptionKeys, dataConverter: { payloadCodecs: [gzipCodec] } }).dataConverter)(
      new Request(`http://localhost/codec/${route}`, {
        method: 'POST',
        body: typeof body === 'string' ? body : JSON.stringify(body),
      }),
    );
  const plain = { payloads: [{ metadata: { encoding: btoa('json/plain') }, data: btoa('"secret"') }] };

  test('decodes what it encoded, and says which key it lacks', async () => {
    const sealed: any = await (await post('encode', plain)).json();
    expect(atob(sealed.payloads[0].metadata.encoding)).toBe('binary/loopwright');
    expect(await (await post('decode', sealed)).json()).toEqual(plain);
    const refused = await post('decode', sealed, oldKey);
    expect([refused.status, await refused.text()]).toEqual([422, expect.stringContaining('this process lacks')]);
  });

  test.each(['{', '[]', { payloads: 1 }, { payloads: [null] }, { payloads: [{ data: { length: 1e9 } }] }])(
    'refuses the body %j',
    async (body) => expect((await post('encode', body)).status).toBe(400),
  );

  test('has no other routes', async () => expect((await post('download', plain)).status).toBe(404));
});
