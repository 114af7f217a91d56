export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password, btoa(`ada:${password}`)];

export const changes = {
  create: { shows: /^variable\tquince_rows\t4$/m },
  run: { shows: /^run\t.*\tSCHEDULED\t1$/m },
  delete: { lacks: /^variable\tplum_rows\t/m },
};

export const realWrites = [
  /^POST \S+\/api\/variables\/?(\s|$)/,
  /^POST \S+\/api\/deployments\/[^/\s]+\/create_flow_run(\s|$)/,
  /^DELETE \S+\/api\/variables\/[^/\s]+(\s|$)/,
];

export async function steps({ page, go, see, read, write }) {
  await read('signIn', async () => {
    await go('/');
    await page.fill('[type=password]', `ada:${password}`);
    await page.press('[type=password]', 'Enter');
    await see('button:has-text("Logout")');
  });

  async function choose(row, item) {
    await page.getByRole('row', { name: row }).getByRole('button', { name: 'Open menu' }).click();
    await page.getByRole('menuitem', { name: item }).click();
  }

  await read('search', async () => {
    await go('/v2/variables');
    await see('td:has-text("apple_rows")');
    await page.getByRole('textbox', { name: 'Search variables' }).fill('pear');
    await page.getByRole('cell', { name: 'apple_rows' }).waitFor({ state: 'detached' });
    await see('td:has-text("pear_rows")');
  });
  await read('filter', async () => {
    await go('/v2/runs');
    await see('a:text("pick-apples")');
    await page.getByRole('button', { name: 'State types' }).click();
    await page.getByRole('menuitem', { name: 'Failed' }).click();
    await page.keyboard.press('Escape');
    await page.locator('a:text("pick-apples")').waitFor({ state: 'detached' });
    await see('a:text("pick-pears")');
  });
  await read('openRun', async () => {
    await go('/v2/runs');
    await page.getByRole('link', { name: 'pick-plums' }).click();
    await see('[role=tab]:has-text("Logs")');
    await see('main :text("pick-plums")');
  });

  await write('create', async () => {
    await go('/v2/variables');
    await page.getByRole('button', { name: 'Add variable' }).click();
    const dialog = page.getByRole('dialog');
    await dialog.getByRole('textbox', { name: 'Name' }).fill('quince_rows');
    await dialog.locator('.cm-content').fill('4');
    await dialog.getByRole('button', { name: 'Create' }).click();
    await see('td:has-text("quince_rows")');
  });
  await write('run', async () => {
    await go('/v2/deployments');
    await choose('nightly', 'Quick run');
    await see('[data-sonner-toast]:has-text("Flow run created")');
  });
  await write('delete', async () => {
    await go('/v2/variables');
    await choose('plum_rows', 'Delete');
    await page.getByRole('alertdialog').getByRole('button', { name: 'Delete' }).click();
    await see('[data-sonner-toast]:has-text("deleted")');
  });
}
