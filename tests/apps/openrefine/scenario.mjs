export const host = '127.0.0.1';
export const secrets = [];

/** The project is imported after the server is up. */
export const seeded = /^tree-24\t/m;

export const changes = {
  edit: { shows: /^tree-1\tquince\t/m },
  star: { shows: /^tree-2\t.*\tTrue$/m },
  delete: { lacks: /^columns\t.*kilos/m },
};

export const realWrites = [
  /^POST \S+\/command\/core\/edit-one-cell\b/,
  /^POST \S+\/command\/core\/annotate-one-row\b/,
  /^POST \S+\/command\/core\/remove-column\b/,
];

export async function steps({ page, go, see, read, write }) {
  const cell = (text) => `.data-table-cell-content:has(span:text-is("${text}"))`;

  // The project has a new id at each start, so the first step finds it in the list.
  let project;
  async function open() {
    if (!project) {
      await go('/');
      await page.click('#action-area-tabs li:text("Open project")');
      project = await page.getAttribute('#projects-container a:text("Harvest")', 'href');
    }
    await go(`/${project}`);
    await see(cell('tree-1'));
  }

  async function choose(column, ...items) {
    await page.click(`.column-header:has-text("${column}") .column-header-menu`);
    for (const item of items) await page.locator('.menu-item', { hasText: item }).last().click();
  }

  await read('nextPage', async () => {
    await open();
    await page.click('.viewpanel-paging a:has-text("next")');
    await see(cell('tree-11'));
  });
  await read('filter', async () => {
    await open();
    await choose('fruit', 'Text filter');
    await page.locator('.facet-container .input-container input').pressSequentially('plum');
    await see('#summary-bar:has-text("8 matching rows")');
  });
  await read('facet', async () => {
    await open();
    await choose('fruit', 'Facet', /^\s*Text facet/);
    await see('.facet-choice:has-text("pear") .facet-choice-count:text-is("8")');
  });
  await read('preview', async () => {
    await open();
    await choose('fruit', 'Edit cells', /^\s*Transform/);
    await page.locator('.expression-preview-code').press('End');
    await page.keyboard.type('.toUppercase()');
    await see('.expression-preview-value:text-is("PEAR")');
  });

  await write('edit', async () => {
    await open();
    const pear = page.locator(cell('pear')).first();
    await pear.hover();
    await pear.locator('.data-table-cell-edit').click();
    await page.fill('.data-table-cell-editor-editor', 'quince');
    await page.keyboard.press('Enter');
    await see(cell('quince'));
  });
  await write('star', async () => {
    await open();
    await page.click(`tr:has(${cell('tree-2')}) .data-table-star-off`);
    await see('.data-table-star-on');
  });
  await write('delete', async () => {
    await open();
    await choose('kilos', 'Edit column', 'Remove this column');
    await see('#notification:has-text("Remove column kilos")');
  });
}
