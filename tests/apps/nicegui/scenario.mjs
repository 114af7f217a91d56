export const host = '127.0.0.1';
export const secrets = ['padlock-Moss-58'];

export const heldReads = { open: 'only a running number tells a click on Open from one on Delete' };

export const changes = {
  // Counted as single-step, though each click carries ids that the site makes anew for each page.
  add: { shows: /"Potting sieve"/ },
  delete: {
    lacks: /"Mattock"/,
    dependsOn: '`add`, which draws the list again and so gives its buttons new numbers',
  },
};

export const unlearntReads = {
  ...heldReads,
  search: 'only a running number tells typing in the search box from a change',
};

const renumbered = 'its search is taken for a write, and the real one gives each button a new number';
export const unreached = { add: renumbered, delete: renumbered };

export const realWrites = [/\sby=(Add|Delete)/];

export async function steps({ page, baseUrl, read, write }) {
  const click = async (name, text) => {
    await page.getByRole('button', { name, exact: true }).click();
    await page.getByText(text, { exact: true }).waitFor();
  };
  await read('list', async () => {
    await page.goto(baseUrl);
    await page.getByText('Mattock', { exact: true }).waitFor({ timeout: 30000 });
    await page.waitForTimeout(2000);
  });
  await read('search', async () => {
    await page.getByLabel('Search').fill('tt');
    await page.waitForFunction(() => document.querySelectorAll('.tool').length === 1);
  });
  await read('open', () => click('Open Mattock', 'Mattock is in the shed'));
  await write('add', async () => {
    await page.getByLabel('Name').fill('Potting sieve');
    await page.getByLabel('Shed password').fill(secrets[0]);
    await click('Add', 'Added');
  });
  await write('delete', () => click('Delete Mattock', 'Deleted'));
}
