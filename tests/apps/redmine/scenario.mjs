export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const changes = {
  create: { shows: /^issue\tStore the quinces\tNormal\tThey keep until March\.$/m },
  prioritize: { shows: /^issue\tPrune the pears\tUrgent\t/m },
  delete: { lacks: /^issue\tNet the plums\t/m },
};

export const unlearntReads = {
  switchTracker: 'it posts the whole form to `issues/new.js`, as a script that creates the issue could',
};

export const realWrites = [
  /^POST \S+\/projects\/orchard\/issues(\s|$)/,
  /^(POST|PATCH) \S+\/issues\/\d+\?\S*priority_id/,
  /^(POST|DELETE) \S+\/issues\/\d+(\s|$)/,
];

export async function steps({ page, go, see, submit, read, write }) {
  await read('signIn', async () => {
    await go('/login');
    await page.fill('#username', 'ada');
    await page.fill('#password', password);
    await submit('#login-submit');
    await see('#loggedas');
  });

  await read('search', async () => {
    await go('/projects/orchard');
    await page.fill('#q', 'pears');
    await page.press('#q', 'Enter');
    await see('#search-results a:has-text("Prune the pears")');
  });
  await read('filter', async () => {
    await go('/projects/orchard/issues');
    await page.selectOption('#add_filter_select', 'subject');
    await page.fill('#values_subject', 'apples');
    await submit('#query_form a:has-text("Apply")');
    await see('td.subject:has-text("Pick the apples")');
    return (await page.locator('tr.issue').count()) === 1;
  });
  await read('preview', async () => {
    await go('/issues/1/edit');
    await page.fill('#issue_notes', 'The apples are @ripe@.');
    await page.click('#add_notes .tab-preview');
    await see('#preview_issue_notes code:text("ripe")');
  });
  await read('switchTracker', async () => {
    await go('/projects/orchard/issues/new');
    await page.selectOption('#issue_tracker_id', { label: 'Feature' });
    // The server draws the form again, with the choice marked in its HTML.
    await see('#issue_tracker_id:has(option[selected]:text("Feature"))');
  });

  await write('create', async () => {
    await go('/projects/orchard/issues/new');
    await page.fill('#issue_subject', 'Store the quinces');
    await page.fill('#issue_description', 'They keep until March.');
    await submit('#issue-form [name=commit]');
    await see('#flash_notice:has-text("created")');
  });
  await write('prioritize', async () => {
    await go('/projects/orchard/issues?set_filter=1');
    await page.click('#issue-2 td.status', { button: 'right' });
    await page.hover('#context-menu a:text-is("Priority")');
    await submit('#context-menu a:text-is("Urgent")');
    await see('#issue-2 td.priority:text("Urgent")');
  });
  await write('delete', async () => {
    await go('/issues/3');
    await page.locator('#content > .contextual .drdn-trigger').first().click();
    await submit('#content > .contextual a.icon-del');
    await see('#flash_notice:has-text("deletion")');
  });
}
