export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const changes = {
  create: { shows: /^issue\tStore the quinces\tThey keep until March\.\t0$/m },
  star: { shows: /^repository\torchard\t\t1$/m },
  delete: { lacks: /^issue\tNet the plums\t/m },
};

export const realWrites = [
  /^POST \S+\/ada\/orchard\/issues\/new(\s|$)/,
  /^POST \S+\/ada\/orchard\/action\/star(\s|$)/,
  /^POST \S+\/ada\/orchard\/issues\/\d+\/delete(\s|$)/,
];

export async function steps({ page, go, see, submit, read, write }) {
  await read('signIn', async () => {
    await go('/user/login');
    await page.fill('#user_name', 'ada');
    await page.fill('#password', password);
    await submit('form button:has-text("Sign In")');
    await see('.page-content.dashboard');
  });

  async function listsOnly(title) {
    await see(`#issue-list a:has-text("${title}")`);
    return (await page.locator('#issue-list > .flex-item').count()) === 1;
  }

  await read('search', async () => {
    await go('/ada/orchard/issues');
    await page.fill('.issue-list-search [name=q]', 'pears');
    await submit('.issue-list-search button[aria-label^=Search]');
    return listsOnly('Prune the pears');
  });
  await read('filter', async () => {
    await go('/ada/orchard/issues');
    await page.click('#issue-filters .label-filter');
    await submit('#issue-filters .label-filter a:has-text("harvest")');
    return listsOnly('Pick the apples');
  });
  await read('preview', async () => {
    await go('/ada/orchard/issues/1');
    await page.fill('#comment-form textarea', 'The apples are **ripe**.');
    await page.click('#comment-form a:has-text("Preview")');
    await see('#comment-form strong:text("ripe")');
  });
  await read('previewFileChanges', async () => {
    await go('/ada/orchard/_edit/main/README.md');
    await page.click('.monaco-editor .view-lines');
    await page.keyboard.insertText('Twelve rows.');
    await page.click('a[data-tab=diff]');
    await see('.add-code:has-text("Twelve rows.")');
  });

  await write('create', async () => {
    await go('/ada/orchard/issues/new');
    await page.fill('#issue_title', 'Store the quinces');
    await page.fill('#new-issue textarea', 'They keep until March.');
    await page.click('#new-issue button:has-text("Create Issue")');
    await see('#issue-title-display:has-text("Store the quinces")');
  });
  await write('star', async () => {
    await go('/ada/orchard');
    await page.getByRole('button', { name: 'Star', exact: true }).click();
    await see('button:has-text("Unstar")');
  });
  await write('delete', async () => {
    await go('/ada/orchard/issues/3');
    await page.click('button[data-modal="#sidebar-delete-issue"]');
    await page.click('#sidebar-delete-issue button.ok');
    await see('#issue-list');
  });
}
