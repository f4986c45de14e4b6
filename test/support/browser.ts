import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Browser, chromium } from 'playwright-core';
import { findOnPath, isProgram } from '../../src/dev/programs';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome'];
const MACOS_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';
const REMEDY = 'Install it, such as with "apt-get install chromium", or set CHROMIUM_PATH to Chromium or Chrome.';

const installed = () => [...NAMES.map(findOnPath), MACOS_CHROME].find((path) => path && isProgram(path));

/** The path of Chromium: `CHROMIUM_PATH`, then PATH. As root, Debian's package is installed if there is none. */
export async function findChromium(): Promise<string> {
  const setting = process.env.CHROMIUM_PATH;
  if (setting && !isProgram(setting)) throw new Error(`CHROMIUM_PATH is ${setting}, which is not a program. ${REMEDY}`);
  if (!setting && !installed() && process.getuid?.() === 0 && findOnPath('apt-get')) await install();
  const found = setting || installed();
  if (!found) throw new Error(`These tests need Chromium. ${REMEDY}`);
  return found;
}

export const launchBrowser = async (): Promise<Browser> =>
  chromium.launch({ executablePath: await findChromium(), args: ['--disable-gpu', '--disable-quic'] });

async function install(): Promise<void> {
  // Another test file may be installing too, so wait for its lock.
  const apt = (...args: string[]) =>
    promisify(execFile)('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=600', ...args], {
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
      maxBuffer: Infinity,
    });
  await apt('update').catch(() => {});
  await apt('install', '--yes', '--no-install-recommends', 'chromium', 'fonts-liberation').catch((cause) => {
    throw new Error(`These tests need Chromium, and apt-get could not install it. ${REMEDY}`, { cause });
  });
}
