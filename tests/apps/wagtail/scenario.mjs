export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const changes = {
  draft: { shows: /^Quinces\t/m },
  edit: { shows: /^Late pears\tLate pears\t1\t0$/m },
  delete: { lacks: /^Plums\t/m },
  publish: { shows: /^Quinces\tQuinces\t1\t/m, dependsOn: 'the saved draft, and its id' },
};

export const unreached = {
  publish: 'its button is on the page that the server draws after the draft is saved',
};

export const realWrites = [/^POST \S+\/admin\/pages\/(add\/home\/notepage\/3|\d+\/(edit|delete))\/(\s|$)/];

export async function steps({ page, go, see, submit, read, write }) {
  await read('signIn', async () => {
    await go('/admin/login/');
    await page.fill('#id_username', 'ada');
    await page.fill('#id_password', password);
    await submit('[type=submit]');
    await see('.sidebar-main-menu');
  });

  async function publish() {
    await page.click('footer .w-dropdown__toggle');
    await submit('[name=action-publish]');
    await see('.messages .success:has-text("published")');
  }

  await read('search', async () => {
    await go('/admin/pages/3/');
    await page.fill('#id_q', 'Pears');
    await page.locator('#listing-results a:text-is("Apples")').waitFor({ state: 'detached' });
    await see('#listing-results a:has-text("Pears")');
  });
  await read('history', async () => {
    await go('/admin/pages/4/history/');
    await see('#listing-results table');
  });
  await read('preview', async () => {
    await go('/admin/pages/4/edit/');
    await page.fill('#id_title', 'Ripe apples');
    await page.click('[data-side-panel-toggle=preview]');
    await page.frameLocator('#w-preview-iframe').locator('h1:text("Ripe apples")').waitFor();
    await page.click('[data-side-panel-toggle=preview]');
  });

  await write('draftThenPublish', async () => {
    await go('/admin/pages/add/home/notepage/3/');
    await page.fill('#id_title', 'Quinces');
    await page.locator('.public-DraftEditor-content').pressSequentially('They keep.');
    // The editor copies its text into the form only after a pause.
    await page.waitForFunction(() => document.querySelector('#id_body').value.includes('They keep.'));
    await submit('.action-save');
    await see('.messages .success');
    await publish();
  });
  await write('edit', async () => {
    await go('/admin/pages/5/edit/');
    await page.fill('#id_title', 'Late pears');
    await publish();
  });
  await write('delete', async () => {
    await go('/admin/pages/6/delete/');
    await submit('main form [type=submit]');
    await see('.messages .success:has-text("deleted")');
  });
}
