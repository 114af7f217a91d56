export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const changes = {
  edit: { shows: /^0\tPears\tPears are picked in September\.$/m },
  create: { shows: /^0\tQuinces\tQuinces keep until March\.$/m },
  upload: { shows: /^image\tBlossom\.png\t/m },
  delete: { lacks: /^0\tPlums\t/m },
  useUpload: { shows: /^0\tApples\t.*in bloom/m, dependsOn: 'the upload, whose page the scenario waits for' },
};

export const unreached = {
  useUpload: "the scenario waits for the file's page, which the server draws after the upload",
};

export const realWrites = [/\swpSave=/, /\swpUpload=/, /\swpConfirmB=|[?&]action=delete/];

export async function steps({ page, go, see, submit, read, write }) {
  const dot = Buffer.from(
    'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
    'base64',
  );

  await read('signIn', async () => {
    await go('/index.php?title=Special:UserLogin&returnto=Apples');
    await page.fill('#wpName1', 'Ada');
    await page.fill('#wpPassword1', password);
    await submit('#wpLoginAttempt');
    await see('#pt-logout');
  });

  async function edit(title, text) {
    await go(`/index.php?title=${title}&action=edit`);
    await page.waitForSelector('.wikiEditor-ui-toolbar', { timeout: 60_000 });
    await page.fill('#wpTextbox1', text);
  }

  await read('search', async () => {
    await go('/index.php?search=orchard&fulltext=1');
    await see('.mw-search-result a[title=Pears]');
  });
  await read('preview', async () => {
    await edit('Apples', "Apples are '''ripe'''.");
    await submit('#wpPreview');
    await see('#wikiPreview b:text("ripe")');
  });
  await read('showChanges', async () => {
    await edit('Apples', 'Apples are sour.');
    await submit('#wpDiff');
    await see('.diff-addedline');
  });

  await write('edit', async () => {
    await edit('Pears', 'Pears are picked in September.');
    await page.fill('#wpSummary', 'Picking time');
    await submit('#wpSave');
    await see('.mw-parser-output p:has-text("picked in September")');
  });
  await write('create', async () => {
    await edit('Quinces', 'Quinces keep until March.');
    await submit('#wpSave');
    await see('.mw-parser-output p:has-text("Quinces keep")');
  });
  await write('uploadThenUse', async () => {
    await go('/index.php?title=Special:Upload');
    await page.setInputFiles('#wpUploadFile', { name: 'Blossom.png', mimeType: 'image/png', buffer: dot });
    await page.fill('#wpDestFile', 'Blossom.png');
    await submit('[name=wpUpload]');
    await see('#file img');
    await edit('Apples', '[[File:Blossom.png]] Apples in bloom.');
    await submit('#wpSave');
    await see('.mw-parser-output p:has-text("in bloom")');
  });
  await write('delete', async () => {
    await go('/index.php?title=Plums&action=delete');
    await submit('button#wpConfirmB');
    await see('#mw-content-text:has-text("has been deleted")');
  });
}
