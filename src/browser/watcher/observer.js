// Runs in an isolated world of each document, where the page can neither see nor call it. It tells the
// watcher how the page is used, and what its password inputs hold. `observer.rs` reads the messages.
(() => {
  const BINDING = 'writegateNotice';
  const MAX_TEXT_LENGTH = 2048;
  const MAX_QUEUED = 256;
  /** How long after a real gesture a scripted event counts as a part of it. */
  const ECHO_MS = 100;
  const CONTROLS = `a[href], button, input, select, textarea, summary, label, [onclick], [role=button],
    [role=link], [role^=menuitem], [role=tab], [role=option], [role=checkbox], [role=radio], [role=switch],
    [role=treeitem]`;
  const BUTTON_TYPES = ['button', 'submit', 'reset', 'image'];
  const CHOICE_TYPES = ['checkbox', 'radio', 'file', 'range', 'color', 'date', 'time'];

  /** @type {object[]} */
  const queue = [];
  /** Inputs that have hidden their text, even if they show it now. @type {WeakSet<Node>} */
  const passwordInputs = new WeakSet();
  /** @type {WeakMap<Element, string>} */
  const settled = new WeakMap();
  let lastGesture = -Infinity;
  let retries = 0;

  /** @param {object} notice */
  function tell(notice) {
    if (queue.push(notice) > MAX_QUEUED) queue.shift();
    flush();
  }

  /** @type {(key: string, value: unknown) => unknown} */
  const wellFormed = (_, value) => (typeof value === 'string' ? value.replace(/\p{Cs}/gu, '\ufffd') : value);

  /** The watcher adds the binding a moment after the document appears. */
  function flush() {
    const send = Object.getOwnPropertyDescriptor(globalThis, BINDING)?.value;
    if (send) for (const notice of queue.splice(0)) send(JSON.stringify(notice, wellFormed));
    else if (retries++ < MAX_QUEUED) setTimeout(flush, 20);
  }

  /** @param {Element} element */
  function takesText(element) {
    if (element instanceof HTMLInputElement)
      return !element.readOnly && ![...BUTTON_TYPES, ...CHOICE_TYPES].includes(element.type);
    return element instanceof HTMLElement && (element.isContentEditable || element.localName === 'textarea');
  }

  /**
   * The text that names a node. What a field holds is no part of it.
   * @param {Node} node
   * @returns {string}
   */
  function textOf(node, budget = { nodes: 200 }) {
    if (node instanceof Text) return node.data.slice(0, MAX_TEXT_LENGTH);
    if (!(node instanceof Element) || node.matches('input, select, style, script') || takesText(node))
      return '';
    const label = node.ariaLabel || node.getAttribute('alt');
    if (label) return ` ${label} `;
    let text = '';
    const slotted = node instanceof HTMLSlotElement ? node.assignedNodes({ flatten: true }) : undefined;
    for (const child of slotted ?? (node.shadowRoot ?? node).childNodes) {
      if (budget.nodes-- <= 0) break;
      if (!(child instanceof Element && child.matches('[aria-hidden=true], [hidden]')))
        text += textOf(child, budget);
    }
    return getComputedStyle(node).display === 'inline' ? text : ` ${text} `;
  }

  /** @param {Element} control */
  function nameOf(control) {
    const root = /** @type {Document | ShadowRoot} */ (control.getRootNode());
    const ids = control.getAttribute('aria-labelledby')?.split(/\s+/) ?? [];
    const input = /** @type {HTMLInputElement} */ (control);
    /** @param {Iterable<Element | null>} elements */
    const joined = (elements) => Array.from(elements, (it) => (it ? textOf(it) : '')).join(' ');
    const names = [
      joined(ids.map((id) => root.getElementById?.(id))),
      control.ariaLabel,
      joined(input.labels ?? []),
      textOf(control),
      control instanceof HTMLInputElement && BUTTON_TYPES.includes(control.type) ? control.value : '',
      ...['title', 'alt', 'placeholder'].map((attribute) => control.getAttribute(attribute)),
    ];
    return names.map((name) => name?.replace(/\s+/g, ' ').trim().slice(0, MAX_TEXT_LENGTH)).find(Boolean);
  }

  /** @param {Event} event */
  function controlOf(event) {
    if (event instanceof SubmitEvent) return event.submitter;
    const path = event.composedPath().filter((it) => it instanceof Element);
    // Many apps make a control of any element, and mark it only by the cursor, which its children inherit.
    const pointed = () => path.findLast((it) => getComputedStyle(it).cursor === 'pointer');
    return path.find((it) => it.matches(CONTROLS)) ?? pointed();
  }

  /**
   * @param {Element} input
   * @param {boolean} isSettled Whether the user has finished typing it.
   */
  function tellPassword(input, isSettled) {
    if (!(input instanceof HTMLInputElement)) return;
    const isHidden = () =>
      /disc|circle|square/.test(getComputedStyle(input).getPropertyValue('-webkit-text-security'));
    if (input.type === 'password' || /-password/.test(input.autocomplete) || isHidden())
      passwordInputs.add(input);
    if (!passwordInputs.has(input) || !input.value || (isSettled && settled.get(input) === input.value))
      return;
    if (isSettled) settled.set(input, input.value);
    tell({ type: 'password', text: input.value.slice(0, MAX_TEXT_LENGTH), is_settled: isSettled });
  }

  /** Finds the passwords that were filled in with no event. */
  function tellPasswords() {
    for (const input of document.querySelectorAll('input[type=password]')) tellPassword(input, true);
  }

  /**
   * Drivers choose options and files by scripted events, so those count too. A page can thus make a
   * write look meant, but never unmeant.
   * @param {Event} event
   */
  function tellGesture(event) {
    tellPasswords();
    const isReal = event.isTrusted && event.type !== 'submit';
    const isEcho = !isReal && performance.now() - lastGesture < ECHO_MS;
    if (isEcho && event.type !== 'change' && event.type !== 'input') return;
    if (isReal) lastGesture = performance.now();
    let name;
    try {
      const control = (isReal || navigator.userActivation.isActive) && controlOf(event);
      if (control) name = nameOf(control);
    } catch {
      // The names of a form's inputs can shadow its methods. The gesture still counts.
    }
    tell({ type: 'gesture', control: name });
  }

  /** @param {Event} event */
  function isTyping(event) {
    if (!(event instanceof KeyboardEvent)) return event.type !== 'drop';
    const isCommand = (event.ctrlKey || event.metaKey) && !/^[acvx]$/i.test(event.key);
    return !isCommand && !/^(Enter|Escape|F\d+)$/.test(event.key);
  }

  /** @param {Event} event */
  function observe(event) {
    const [target] = event.composedPath();
    if (!(target instanceof Element)) return;
    if (event.type === 'formdata') return tellPasswords();
    tellPassword(target, event.type === 'focusout');
    if (event.type.startsWith('focus')) return;
    if (event instanceof KeyboardEvent && /^(Shift|Control|Alt|Meta)$/.test(event.key)) return;
    if (!takesText(target) || !isTyping(event)) tellGesture(event);
    else if (event.isTrusted && event.type !== 'change') tell({ type: 'typing' });
  }

  function listen() {
    const types = 'pointerdown pointerup click drop keydown input change submit formdata focus focusout';
    for (const type of types.split(' ')) addEventListener(type, observe, { capture: true, passive: true });
  }

  listen();
  // `document.open()` removes every listener, and replaces the root element.
  new MutationObserver(listen).observe(document, { childList: true });
  // A page may show the password before it is typed.
  new MutationObserver((changes) => {
    for (const { target, oldValue } of changes) if (oldValue === 'password') passwordInputs.add(target);
  }).observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true });
})();
