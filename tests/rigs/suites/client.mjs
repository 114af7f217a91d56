// Stages two writes through the npm package's client, and approves them. Prints what it saw.
import { execFileSync } from 'node:child_process';
import { Gate } from 'writegate';

const absent = await Gate.connect().catch((error) => error.code);
const daemon = await Gate.start();
const gate = await Gate.connect();
const session = await gate.open({ mode: 'ask', stage: true, noBrowser: true, policy: 'policy.toml' });
const { proxy, ca } = session.view;
for (const mark of ['first', 'second']) {
  await session.mark(mark);
  execFileSync('curl', ['-sf', '--proxy', proxy, '--cacert', ca, '-d', 'a=1', `${process.env.SHOP}/${mark}`]);
}
const collected = (await session.collect()).writes.map((write) => `${write.mark} ${write.state}`);
const [first] = (await session.job()).writes;
const pending = (await gate.pending()).length;
await session.approve();
const { summary } = await session.close();
const again = await gate.approve(first.id).catch((error) => error.code);
await daemon.stop();
console.log(JSON.stringify({ absent, collected, pending, summary, again }));
