export const host = '127.0.0.1';
export const secrets = [];

const queue = '`create`: the page saves one tiddler at a time, and tries no other until that one is saved';

export const changes = {
  create: { shows: /^title: Greengage\n(.+\n)*\nPick in August\./m },
  edit: { shows: /^title: Quince\n(.+\n)*\nQuince makes good jelly\./m, dependsOn: queue },
  delete: { lacks: /^title: Medlar$/m, dependsOn: queue },
};

export const realWrites = [/^(PUT|DELETE) \S+\/tiddlers\/(Greengage|Quince|Medlar)(\s|$)/];

export async function steps({ page, baseUrl, read, write }) {
  const frame = (title) => page.locator(`.tc-tiddler-frame[data-tiddler-title="${title}"]`);
  const open = async (title) => {
    await page.locator('.tc-sidebar-search input[type=search]').fill(title);
    await page.locator('.tc-search-drop-down a', { hasText: title }).first().click();
    await page.locator('.tc-sidebar-search input[type=search]').fill('');
    await frame(title).waitFor();
  };
  // The page shows a change at once; it is saved when the "dirty" mark goes.
  const saved = async () => {
    await page.waitForTimeout(1500);
    await page.locator('body:not(.tc-dirty)').waitFor();
  };
  await read('open', async () => {
    await page.goto(baseUrl);
    await page.locator('.tc-sidebar-search').waitFor({ timeout: 30000 });
    await open('Quince');
    await frame('Quince').getByText('Quince ripens late.').waitFor();
  });
  await read('search', () => open('Medlar'));
  await write('create', async () => {
    await page.locator('.tc-page-controls button[aria-label="new tiddler"]').click();
    await page.locator('input.tc-titlebar').fill('Greengage');
    await page.frameLocator('iframe.tc-edit-texteditor-body').locator('textarea').fill('Pick in August.');
    await page.locator('.tc-tiddler-edit-frame button[aria-label^="Confirm changes"]').click();
    await saved();
  });
  await write('edit', async () => {
    await frame('Quince').locator('button[aria-label="Edit this tiddler"]').click();
    await page
      .frameLocator('iframe.tc-edit-texteditor-body')
      .locator('textarea')
      .fill('Quince makes good jelly.');
    await page.locator('.tc-tiddler-edit-frame button[aria-label^="Confirm changes"]').click();
    await saved();
  });
  await write('delete', async () => {
    await frame('Medlar').locator('button[aria-label="Edit this tiddler"]').click();
    await page.locator('.tc-tiddler-edit-frame button[aria-label="Delete this tiddler"]').click();
    await saved();
  });
}
