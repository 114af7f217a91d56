// "This only reads" and "This is noise": shows the rule that the gate drafts, and saves it on a yes.
import { call } from './api.js';
import { block, node, openDialog, tell } from './draw.js';
import { button } from './guard.js';

/** @type {Record<string, string>} */
const EFFECTS = {
  reads:
    'Each request that fits this rule will be sent without asking, even in a rehearsal, and not recorded.',
  noise: 'Each request that fits this rule counts as no part of the work. Nobody is asked about it.',
};

/** @param {string} id @param {string} kind */
export async function offerRule(id, kind) {
  const path = `writes/${encodeURIComponent(id)}/rule`;
  const draft = await call(`${path}?kind=${kind}`).catch(tell);
  if (!draft) return;
  const save = async () => {
    dialog.close();
    await call(path, draft).then(
      () => tell(`Saved in ${draft.file}. This write itself stays as it is.`),
      tell,
    );
  };
  const place = draft.file
    ? `It is added to ${draft.file}`
    : 'This session has no policy file. Put the rule in one, and pass that as --policy.';
  const dialog = openDialog(
    kind === 'reads' ? 'A rule that this only reads' : 'A rule that this is noise',
    node('p', EFFECTS[kind]),
    block(draft.rule),
    node('div.actions', node('span.left', place), !!draft.file && button('approve', 'Save the rule', save)),
  );
}
