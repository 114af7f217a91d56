export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const changes = {
  quickEdit: { shows: /^post\tpublish\tLate pears\t/m },
  trashLink: { shows: /^post\ttrash\tPlums\t/m },
  bulkEdit: { shows: /^post\tdraft\tHello world!\t/m },
  draft: {
    shows: /^post\t\w+\tQuinces\t/m,
    dependsOn: 'the post id that the editor is given anew each time it opens',
  },
  publish: { shows: /^post\tpublish\tQuinces\t/m, dependsOn: 'the saved draft, and its id' },
};

export const realWrites = [
  /^POST \S+posts(\/|%2F)\d+(\?|&|\s)/,
  /\saction=inline-save/,
  /[?&]action=trash/,
  /[?&]bulk_edit=Update/,
];

export async function steps({ page, go, see, submit, read, write }) {
  await read('signIn', async () => {
    await go('/wp-login.php');
    await page.waitForFunction(() => document.activeElement.id === 'user_login');
    await page.fill('#user_login', 'ada');
    await page.fill('#user_pass', password);
    await submit('#wp-submit');
    await see('#adminmenu');
  });

  await read('search', async () => {
    await go('/wp-admin/edit.php');
    await page.fill('#post-search-input', 'Pears');
    await submit('#search-submit');
    await see('a.row-title:text("Pears")');
  });
  await read('mediaGrid', async () => {
    const [answer] = await Promise.all([
      page.waitForResponse((r) => r.request().postData()?.includes('query-attachments'), { timeout: 60_000 }),
      go('/wp-admin/upload.php?mode=grid'),
    ]);
    if (!answer.ok()) throw new Error('the grid did not load');
  });
  await read('openInEditor', async () => {
    await go('/wp-admin/post.php?post=11&action=edit');
    await see('.wp-block-paragraph:has-text("Notes on Apples")', 60_000);
  });

  await write('draftThenPublish', async () => {
    await go('/wp-admin/post-new.php');
    await page.fill('.editor-post-title__input', 'Quinces', { timeout: 60_000 });
    await page.click('.editor-post-save-draft');
    await see('.editor-post-saved-state.is-saved, .components-notice.is-error', 30_000);
    if (await page.locator('.components-notice.is-error').count()) throw new Error('the draft was not saved');
    await page.click('.editor-post-publish-panel__toggle');
    await page.click('.editor-post-publish-panel .editor-post-publish-button');
    await see('.post-publish-panel__postpublish-header', 30_000);
  });
  await write('quickEdit', async () => {
    await go('/wp-admin/edit.php');
    await page.hover('#post-12');
    await page.click('#post-12 .editinline');
    await page.fill('#edit-12 [name=post_title]', 'Late pears');
    await page.click('#edit-12 button.save');
    await see('a.row-title:text("Late pears")');
  });
  await write('trashLink', async () => {
    await go('/wp-admin/edit.php');
    await page.hover('#post-13');
    await submit('#post-13 a.submitdelete');
    await see('#message:has-text("moved to the Trash")');
  });
  await write('bulkEdit', async () => {
    await go('/wp-admin/edit.php');
    await page.check('#cb-select-1');
    await page.selectOption('#bulk-action-selector-top', 'edit');
    await page.click('#doaction');
    await page.selectOption('#bulk-edit [name=_status]', 'draft');
    await submit('#bulk_edit');
    await see('#message:has-text("updated")');
  });
}
