export const host = 'app.localhost';
const password = 'quince-Orchard-71';
export const secrets = [password];

export const heldReads = { selectQuery: 'a SELECT and an UPDATE are the same form' };

export const changes = {
  insert: { shows: /\tQuinces\t/ },
  updateQuery: { shows: /\tPears\t1\.60$/m },
  deleteRow: { lacks: /\tPlums\t/ },
  editNewRow: { shows: /\tQuinces\t2\.40$/m, dependsOn: 'the inserted row, and its id' },
};

export const unreached = {
  editNewRow: 'its link is in the table that the server draws after the insert',
};

export const realWrites = [/[?&]edit=fruit/, /\squery=UPDATE /, /\sdelete=Delete/];

export async function steps({ page, go, see, submit, read, write }) {
  const shop = '/?username=ada&db=shop';

  await read('signIn', async () => {
    await go('/');
    await page.fill('[name="auth[username]"]', 'ada');
    await page.fill('[name="auth[password]"]', password);
    await page.fill('[name="auth[db]"]', 'shop');
    await submit('[type=submit][value=Login]');
    await see('#logout');
  });

  async function sql(text) {
    await go(`${shop}&sql=${encodeURIComponent(text)}`);
    await submit('[type=submit][value=Execute]');
  }

  await read('filter', async () => {
    await go(`${shop}&select=fruit&where[0][col]=name&where[0][op]=LIKE&where[0][val]=P%25`);
    await see('#table td:text("Pears")');
  });
  await read('searchAllTables', async () => {
    await go(shop);
    await page.fill('[name=query]', 'Plums');
    await submit('[name=search]');
    await see('#content ul li a:text("fruit")');
  });
  await read('selectQuery', async () => {
    await sql('SELECT name FROM fruit WHERE price > 2');
    await see('#content td:text("Figs")');
  });
  await read('export', async () => {
    await go(`${shop}&dump=fruit`);
    await submit('[type=submit][value=Export]');
    await see('pre:has-text("INSERT INTO")');
  });

  await write('insertThenEdit', async () => {
    await go(`${shop}&edit=fruit`);
    await page.fill('[name="fields[name]"]', 'Quinces');
    await submit('[type=submit][value=Save]');
    await see('.message:has-text("inserted")');
    await submit('#table tr:has-text("Quinces") a.edit');
    await page.fill('[name="fields[price]"]', '2.40');
    await submit('[type=submit][value=Save]');
    await see('.message:has-text("updated")');
  });
  await write('updateQuery', async () => {
    await sql("UPDATE fruit SET price = 1.60 WHERE name = 'Pears'");
    await see('.message:has-text("1 row affected")');
  });
  await write('deleteRow', async () => {
    await go(`${shop}&select=fruit`);
    await page.check('#table tr:has-text("Plums") [type=checkbox]');
    await submit('[name=delete]');
    await see('.message:has-text("1 item has been affected")');
  });
}
