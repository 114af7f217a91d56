export const host = '127.0.0.1';
export const secrets = [];

export const changes = {
  renameRun: { shows: /^runs\twinter rye\t/m },
  registerModel: { shows: /^registered_models\trye-model$/m },
  createPrompt: { shows: /^registered_models\tharvest-note$/m },
  promptVersion: {
    shows: /^model_versions\tharvest-note\t1$/m,
    dependsOn: 'the prompt: the page sends it once that is created',
  },
};

export const realWrites = [/\/(runs\/update|registered-models\/create|model-versions\/create)(\s|$)/];

export async function steps({ page, baseUrl, read, write }) {
  const slow = { timeout: 15000 };
  const dialog = page.getByRole('dialog').last();
  const posted = async (end, act) => {
    const [answer] = await Promise.all([page.waitForResponse((r) => r.url().endsWith(end), slow), act()]);
    return answer.ok();
  };
  await read('experiments', async () => {
    await page.goto(`${baseUrl}/#/experiments`);
    await page.getByRole('link', { name: 'Yield forecast' }).waitFor({ timeout: 40000 });
  });
  await read('runs', async () => {
    await page.goto(`${baseUrl}/#/experiments/1/runs`);
    await page.getByRole('link', { name: 'spelt' }).waitFor(slow);
  });
  await read('openRun', async () => {
    await page.getByRole('link', { name: 'rye', exact: true }).click();
    await page.getByTestId('overflow-menu-trigger').waitFor(slow);
    await page.getByText('max_tokens').first().waitFor(slow);
  });
  await write('renameRun', async () => {
    await page.getByTestId('overflow-menu-trigger').click();
    await page.getByRole('menuitem', { name: 'Rename' }).click();
    await dialog.getByRole('textbox').fill('winter rye');
    return posted('runs/update', () => dialog.getByRole('button', { name: 'Save' }).click());
  });
  await write('registerModel', async () => {
    await page.goto(`${baseUrl}/#/models`);
    await dialog
      .getByRole('button', { name: 'Close' })
      .click({ timeout: 5000 })
      .catch(() => {}); // an advert
    await page.getByRole('button', { name: 'Create model' }).first().click(slow);
    await dialog.getByRole('textbox').fill('rye-model');
    if (
      !(await posted('registered-models/create', () =>
        dialog.getByRole('button', { name: 'Create' }).click(),
      ))
    )
      return false;
    await page.waitForURL(/rye-model/, slow);
  });
  // The page creates the prompt, then a version of it.
  await write('createPrompt', async () => {
    await page.goto(`${baseUrl}/#/prompts`);
    await page
      .getByRole('button', { name: /create (a )?prompt/i })
      .first()
      .click(slow);
    await dialog.locator('input[name=draftName]').fill('harvest-note');
    await dialog.locator('textarea[name=draftValue]').fill('Sum up {{field}}.');
    const version = page
      .waitForResponse((r) => r.url().endsWith('model-versions/create'), slow)
      .catch(() => null);
    if (
      !(await posted('registered-models/create', () =>
        dialog.getByRole('button', { name: 'Create', exact: true }).click(),
      ))
    )
      return false;
    return (await version)?.ok() ?? false;
  });
}
