export const host = '127.0.0.1';
export const secrets = ['clover-Field-93'];

export const changes = {
  add: { shows: /"Chervil/ },
  delete: { lacks: /"Sorrel"/ },
  markNewOne: { shows: /"Chervil \(sown\)"/, dependsOn: 'the id in the answer to `add`' },
};

export const realWrites = [/\schangedPropIds\[0\]=(add|sow|delete)\.n_clicks/];

export async function steps({ page, baseUrl, read, write }) {
  const click = async (id, text) => {
    await page.click(id);
    await page.getByText(text, { exact: true }).waitFor();
  };
  await read('list', async () => {
    await page.goto(baseUrl);
    await page.locator('#add').waitFor({ timeout: 30000 });
    await page.getByText('Lovage').waitFor();
  });
  await read('filter', async () => {
    await page.fill('input#filter', 'bor');
    await page.waitForFunction(() => document.querySelector('#list').textContent === 'Borage');
  });
  await read('count', () => click('#count', '3 seeds'));
  await write('add', async () => {
    await page.fill('input#name', 'Chervil');
    await page.fill('input#supplier-password', secrets[0]);
    await click('#add', 'Added 4');
  });
  await write('markNewOne', () => click('#sow', 'Sown'));
  await write('delete', () => click('#delete', 'Deleted'));
}
