// The console in Chromium, from asking for a page, with nothing cached, until its content shows.
import { launchBrowser } from '../../test/support/browser';
import { reach, STEPS } from './reading';
import { type Surface, timed } from './surface';

async function timePage(
  { url, token }: { url: string; token: string },
  path: string,
  content: string,
): Promise<number> {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ extraHTTPHeaders: { authorization: `Bearer ${token}` } });
    return await timed(async () => {
      await page.goto(`${url}/#${path}`, { waitUntil: 'commit' });
      // This looks at every frame, where waiting on a locator backs off by up to half a second.
      await page.evaluate(`new Promise(function look(shown) {
        document.querySelector(${JSON.stringify(content)}) ? shown() : requestAnimationFrame(() => look(shown));
      })`);
    });
  } finally {
    await browser.close();
  }
}

export const list: Surface = {
  label: 'Console: the run list, with the waiting workload’s runs',
  async prepare(_size, lab) {
    const ways = await reach('waiting', lab);
    return () => timePage(ways, '/runs', '[aria-label="Latest runs"] tbody tr');
  },
};

export const run: Surface = {
  label: 'Console: a run’s page, through a new worker, steps',
  small: STEPS,
  async prepare(size, lab) {
    const ways = await reach(size, lab);
    return async () => {
      await lab.enter('loopwright', ways.settings);
      return timePage(ways, `/runs/${encodeURIComponent(ways.id)}`, '.timeline li').finally(() => lab.dismiss());
    };
  },
};
