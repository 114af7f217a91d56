// Runs in an isolated world of a page. `notice.rs` adds the call. The notice is visible, since some agents
// read only what is, and it takes no click. It goes when the page is next used.

/** @param {{ id: string, page: string, request: string, words: string }[]} notices */
// biome-ignore lint/correctness/noUnusedVariables: the call is added to this file's text
function showNotices(notices) {
  const MAX_LINES = 5;
  if (window !== top) return;
  if (document.readyState === 'loading')
    return addEventListener('DOMContentLoaded', () => showNotices(notices), { once: true });
  const box = document.getElementById('writegate-notice') ?? document.createElement('div');
  Object.assign(box, { id: 'writegate-notice', role: 'alert', popover: 'manual' });
  box.style.cssText = `position: fixed; inset: auto 0 0; width: auto; margin: 0; padding: 8px 16px; border: 0;
    background: #7a1c12; color: white; font: 15px/1.4 system-ui, sans-serif; pointer-events: none`;
  for (const { id, page, request, words } of notices) {
    const line = [...box.children].find((line) => line.id === id) ?? document.createElement('div');
    const isOwn = URL.canParse(page) && new URL(page).origin === location.origin;
    Object.assign(line, { id, textContent: `writegate: ${isOwn ? request : 'a write'} is ${words}` });
    box.append(line);
  }
  while (box.children.length > MAX_LINES) box.children[0].remove();
  // All that lies outside a modal dialog is missing from the accessibility tree.
  (document.querySelector('dialog:modal') ?? document.body ?? document.documentElement).append(box);
  box.showPopover();
  const dismiss = (/** @type {Event} */ event) => event.isTrusted && box.remove();
  for (const type of ['pointerdown', 'keydown'])
    addEventListener(type, dismiss, { capture: true, once: true });
}
