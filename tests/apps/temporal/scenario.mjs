export const host = '127.0.0.1';
export const secrets = ['crate-Lantern-26'];

/** The workflows are started one by one, after the server is up. */
export const seeded = /^order-3\tEVENT_TYPE_WORKFLOW_TASK_SCHEDULED$/m;

export const changes = {
  signal: { shows: /^order-2\tEVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED$/m },
  terminate: { shows: /^order-3\tEVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED$/m },
  start: { shows: /^order-4\tEVENT_TYPE_WORKFLOW_EXECUTION_STARTED$/m },
};

export const realWrites = [/^POST \S+\/(signal\/|terminate|workflows\/order-4)/];

export async function steps({ page, baseUrl, read, write }) {
  const workflows = `${baseUrl}/namespaces/default/workflows`;
  const posted = async (pattern, act) => {
    const [answer] = await Promise.all([
      page.waitForResponse((r) => r.request().method() === 'POST' && pattern.test(r.url()), {
        timeout: 20000,
      }),
      act(),
    ]);
    return answer.ok();
  };
  const menu = async (item) => {
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: item }).click();
  };
  const confirm = () => page.locator('dialog[open] [data-testid=confirm-modal-button]').click();
  await read('filter', async () => {
    await page.goto(`${workflows}?query=${encodeURIComponent('WorkflowId="order-2"')}`);
    await page.getByRole('link', { name: 'order-2' }).waitFor({ timeout: 40000 });
  });
  await read('open', async () => {
    await page.getByRole('link', { name: 'order-2' }).click();
    await page.getByRole('button', { name: 'More Actions' }).waitFor({ timeout: 30000 });
  });
  await write('signal', async () => {
    await menu('Send a Signal');
    await page.locator('dialog[open] input#signal-name').fill('change-address');
    await page
      .locator('dialog[open] .cm-content')
      .first()
      .fill(JSON.stringify({ street: '4 Mill Lane', password: secrets[0] }));
    await page.waitForTimeout(500);
    return posted(/\/signal\//, confirm);
  });
  await write('terminate', async () => {
    await page.goto(`${workflows}/order-3`);
    await page.getByRole('button', { name: 'More Actions' }).waitFor({ timeout: 30000 });
    await menu('Terminate');
    return posted(/\/terminate/, confirm);
  });
  await write('start', async () => {
    await page.goto(`${workflows}/start-workflow?workflowId=order-4&taskQueue=depot&workflowType=Ship`);
    return posted(/\/order-4/, () =>
      page.getByRole('button', { name: 'Start Workflow' }).last().click({ timeout: 20000 }),
    );
  });
}
