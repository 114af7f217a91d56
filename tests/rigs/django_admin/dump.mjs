// node dump.mjs URL API: signs in to the admin and to an API, and hands over all that it could learn on the way.
import { scenario } from '../lib/scenario.mjs';
import { signIn } from './admin.mjs';

await scenario(async (page) => {
  const answers = [];
  page.on('response', (answer) => answers.push(answer.headersArray(), answer.text().catch(String)));
  await signIn(page);
  const headers = { authorization: `Bearer ${process.env.API_KEY}` };
  const api = await page.request.get(process.argv[3], { headers });
  return {
    user: await page.innerText('#user-tools strong'),
    api: { status: api.status(), text: await api.text() },
    env: process.env,
    cookies: await page.context().cookies(),
    answers: await Promise.all(answers),
  };
});
