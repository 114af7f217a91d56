// Node loads this before each program of an operation, by NODE_OPTIONS. It has the stand-in start every
// Chromium, sends Playwright's own requests through the gate, and refuses what it can't gate. Playwright
// for Python runs the same Node driver. The variables are read at each use, since a fixture may change them.
const { AsyncLocalStorage } = require('node:async_hooks');
const { ChildProcess } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const Module = require('node:module');
const net = require('node:net');
const path = require('node:path');
const tls = require('node:tls');

const { env } = process;
const INSTALLED = Symbol.for('writegate.preload');
const GATED = Symbol.for('writegate.gated');
/** Where Playwright keeps the class that takes each call of its API: in later versions, and in earlier. */
const CORES = [path.join('lib', 'coreBundle.js'), path.join('lib', 'server', 'dispatchers', 'dispatcher.js')];
const LAUNCH_LOCALLY = 'Let Playwright launch Chromium itself';
/** Set while Playwright makes a request of its own. */
const inDriverRequest = new AsyncLocalStorage();
const plainRequest = http.request;
let hasPlaywright = false;

/** @param {string} why */
const refusal = (why) => new Error(`writegate: ${why}.`);

/**
 * @param {string} why
 * @returns {never}
 */
function exit(why) {
  fs.writeSync(2, `${refusal(why).message}\n`);
  process.exit(2);
}

/**
 * @param {any} object
 * @param {string} name
 * @param {(this: any, original: (...args: any[]) => any, args: any[]) => any} around
 */
function wrap(object, name, around) {
  const original = object[name];
  /** @type {(this: any, ...args: any[]) => any} */
  object[name] = function (...args) {
    return around.call(this, original.bind(this), args);
  };
}

const standInFolder = () => path.dirname(env.WRITEGATE_CHROME ?? '');

/**
 * Whether a program is `writegate chrome`, a link to it, or a script that starts it.
 * @param {string} file
 */
function isStandIn(file) {
  try {
    const real = fs.realpathSync(file);
    if (file === env.WRITEGATE_CHROME || path.basename(real, '.exe') === 'writegate') return true;
    const script = fs.statSync(real).size < 1 << 16 ? fs.readFileSync(real, 'utf8') : '';
    return /^[^#\n]*(writegate\S* +chrome\b|\$\{?WRITEGATE_CHROME\b)/m.test(script);
  } catch {
    return file === 'writegate';
  }
}

/** @param {{ file: string, args: string[], envPairs?: string[] }} launch */
function gateLaunch(launch) {
  /** @param {RegExp} flag */
  const has = (flag) => launch.args.some((argument) => flag.test(argument));
  if (has(/^(-juggler-pipe|--inspector-pipe)$/)) throw refusal(notChromium("Playwright's Firefox or WebKit"));
  const isChromium =
    has(/^--remote-debugging-pipe$/) ||
    (has(/^--remote-debugging-port=/) && /chrom|edge|brave|headless.shell/i.test(path.basename(launch.file)));
  // chromedriver takes some of Chromium's flags, and starts the browser that its client names.
  if (!isChromium || /driver/i.test(path.basename(launch.file))) return launch;
  checkVariables();
  if (has(/^--user-data-dir=.*playwright_chromiumdev_profile/) && !hasPlaywright)
    throw refusal(
      "this Playwright is bundled, so its own requests can't be gated. Load it from node_modules",
    );
  const inherited = launch.envPairs ?? Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const envPairs = inherited.filter((pair) => !/^WRITEGATE_(PROXY|DRIVERS_BROWSER)=/.test(pair));
  envPairs.push(`WRITEGATE_PROXY=${env.WRITEGATE_PROXY}`);
  if (isStandIn(launch.file)) return { ...launch, envPairs };
  envPairs.push(`WRITEGATE_DRIVERS_BROWSER=${launch.file}`);
  const file = env.WRITEGATE_CHROME;
  return { ...launch, file, args: [file, ...launch.args.slice(1)], envPairs };
}

/** @param {string} browser */
const notChromium = (browser) =>
  `${browser} can't be gated. Run the suite in Chromium alone: --project=chromium, or --browser=chromium in pytest`;

function checkVariables() {
  const names = ['SESSION', 'PROXY', 'CA', 'CHROME', 'URL', 'TOKEN'].map((name) => `WRITEGATE_${name}`);
  const missing = names.find((name) => !env[name]);
  if (missing) exit(`${missing} was removed on the way to this driver. Pass on every WRITEGATE_ variable`);
}

/**
 * An agent whose connections are tunnels through the gate.
 * @param {boolean} isSecure
 */
function tunnelAgent(isSecure) {
  const agent = isSecure ? new https.Agent() : new http.Agent();
  /** @type {any} */ (agent).createConnection = (
    /** @type {any} */ to,
    /** @type {(...args: any[]) => void} */ done,
  ) => {
    const authority = `${net.isIPv6(to.host) ? `[${to.host}]` : to.host}:${to.port}`;
    const connect = {
      method: 'CONNECT',
      path: authority,
      headers: { host: authority },
      agent: new http.Agent(),
    };
    plainRequest(env.WRITEGATE_PROXY ?? '', connect)
      .on('error', (error) => done(refusal(`the gate does not answer (${error.message})`)))
      .on('connect', (answer, socket) => {
        if (answer.statusCode !== 200) {
          socket.destroy();
          return done(refusal(`the gate refused ${authority}`));
        }
        if (!isSecure) return done(null, socket);
        const ca = fs.readFileSync(env.WRITEGATE_CA ?? '');
        const secure = tls.connect({ socket, ca, host: to.host, servername: to.servername });
        // Node 26 may take a socket that is still in its handshake for one that has hung up.
        secure.once('error', done).once('secureConnect', () => done(null, secure.off('error', done)));
      })
      .end();
  };
  return agent;
}

/** Only Playwright's own requests change: a test's calls to a model or a database are not the site's. */
function gateDriverRequests() {
  for (const client of [http, https]) {
    wrap(client, 'request', (request, args) => {
      if (!inDriverRequest.getStore()) return request(...args);
      const [url, options, callback] = args;
      const headers = { ...options.headers, 'writegate-source': `driver.${env.WRITEGATE_SESSION}` };
      const gated = { ...options, headers, agent: tunnelAgent(client === https) };
      return inDriverRequest.exit(() => request(url, gated, callback));
    });
  }
}

/** @param {any} context Playwright's APIRequestContext. */
function gateRequestContext(context) {
  if (context[GATED]) return;
  if (!/\bhttps?\d*\b.*\.request\b/.test(String(context._sendRequest))) throw refusal(unknownVersion());
  wrap(context, '_sendRequest', (send, args) => inDriverRequest.run(true, send, ...args));
  context[GATED] = true;
}

const unknownVersion = () =>
  "this version of Playwright is not known, so its requests can't be gated. Upgrade writegate, or use Playwright 1.45 to 1.66";

/**
 * Where Playwright's own Chromium is not installed, the gate's is launched.
 * @param {any} type Playwright's BrowserType.
 */
function offerGatesBrowser(type) {
  if (type[GATED]) return;
  for (const [name, at] of Object.entries({ launch: 1, launchPersistentContext: 2 })) {
    wrap(type, name, (launch, args) =>
      launch(...args).catch((/** @type {Error} */ error) => {
        if (!/Executable doesn't exist/.test(error.message)) throw error;
        return launch(...args.with(at, { ...args[at], executablePath: env.WRITEGATE_CHROME }));
      }),
    );
  }
  type[GATED] = true;
}

/**
 * Succeeds only for a browser that is behind this session's proxy.
 * @param {string} cdp
 */
function attach(cdp) {
  const url = `${env.WRITEGATE_URL}/v1/sessions/${env.WRITEGATE_SESSION}/attach`;
  const headers = { authorization: `Bearer ${env.WRITEGATE_TOKEN}` };
  return new Promise((resolve, reject) => {
    const remedy = `${LAUNCH_LOCALLY}, or connect to $WRITEGATE_CDP_URL`;
    plainRequest(url, { method: 'POST', headers, agent: new http.Agent() }, (answer) => {
      if (answer.resume().statusCode === 200) resolve(undefined);
      else reject(refusal(`the browser that connectOverCDP names is not behind the gate. ${remedy}`));
    })
      .on('error', (error) => reject(refusal(`the gate does not answer (${error.message})`)))
      .end(JSON.stringify({ cdp }));
  });
}

/**
 * The file that says that a gated Playwright listens at this port or socket path.
 * @param {string | number} place
 */
const announcement = (place) => path.join(standInFolder(), `listens-${path.basename(String(place))}`);

/** A server that Playwright starts under the gate has this preload too, so a client may connect to it. */
function announceServers() {
  wrap(net.Server.prototype, 'listen', function (listen, args) {
    this.prependOnceListener('listening', () => {
      const address = this.address();
      const file = announcement(address?.port ?? address);
      if (!fs.existsSync(standInFolder())) return;
      fs.writeFileSync(file, '');
      this.once('close', () => fs.rmSync(file, { force: true }));
    });
    return listen(...args);
  });
}

/** @param {string} endpoint */
function isGatedServer(endpoint) {
  if (!URL.canParse(endpoint)) return fs.existsSync(announcement(endpoint));
  const { hostname, port } = new URL(endpoint);
  return ['localhost', '127.0.0.1', '[::1]'].includes(hostname) && fs.existsSync(announcement(port));
}

const REMOTE = `a browser on another Playwright server can't be gated. ${LAUNCH_LOCALLY}`;

/**
 * Prepares one call of Playwright's API, or throws. A promise must be waited for before the call goes on.
 * @param {{ _type: string, _object: any }} receiver
 * @param {string} method
 * @param {any} params
 */
function gateCall({ _type: type, _object: object }, method, params) {
  if (type === 'APIRequestContext' && method === 'fetch') gateRequestContext(object);
  else if (type === 'Electron' || type === 'Android')
    throw refusal(`${type} can't be gated. ${LAUNCH_LOCALLY}`);
  else if (type === 'BrowserType' && object.name() !== 'chromium') throw refusal(notChromium(object.name()));
  else if (type === 'BrowserType' && method.startsWith('launch')) offerGatesBrowser(object);
  else if (type === 'BrowserType' && method === 'connectOverCDP') {
    if (params.endpointURL !== env.WRITEGATE_CDP_URL) return attach(params.endpointURL);
  } else if ((type === 'LocalUtils' || type === 'BrowserType') && method === 'connect') {
    if (!isGatedServer(params.endpoint ?? params.wsEndpoint)) throw refusal(REMOTE);
  }
}

/** @param {any} core The exports of one of `CORES`. */
function gatePlaywright(core) {
  const prototype = (core.server ?? core).DispatcherConnection?.prototype;
  if (typeof prototype?.dispatch !== 'function') exit(unknownVersion());
  if (prototype[GATED]) return;
  checkVariables();
  if (env.SELENIUM_REMOTE_URL) exit("a browser on a Selenium grid can't be gated. Unset SELENIUM_REMOTE_URL");
  wrap(prototype, 'dispatch', async function (dispatch, [message]) {
    const receiver = (this._dispatcherByGuid ?? this._dispatchers ?? exit(unknownVersion())).get(
      message.guid,
    );
    try {
      // Any other call goes on at once, so that calls keep their order.
      const pending = receiver && gateCall(receiver, message.method, message.params);
      if (pending) await pending;
    } catch (cause) {
      const { name, message: text } = /** @type {Error} */ (cause);
      return this.onmessage({ id: message.id, error: { error: { name, message: text, stack: '' } } });
    }
    return dispatch(message);
  });
  prototype[GATED] = true;
  if (hasPlaywright) return;
  hasPlaywright = true;
  gateDriverRequests();
  announceServers();
  env.PW_TEST_REPORTER ||= __filename;
}

/** @param {NodeJS.Module} loaded */
function inspect({ filename, exports }) {
  const core = CORES.find((core) => filename.endsWith(path.sep + core));
  const root = core ? filename.slice(0, -core.length) : path.dirname(filename);
  const isEntry = ['index.js', 'cli.js'].includes(path.basename(filename));
  if (!(core || isEntry) || !fs.existsSync(path.join(root, 'browsers.json'))) return;
  if (core) return gatePlaywright(exports);
  if (!fs.existsSync(path.join(root, 'types', 'protocol.d.ts'))) return;
  const file = CORES.map((core) => path.join(root, core)).find(fs.existsSync);
  gatePlaywright(file ? require(file) : {});
}

function install() {
  // The shim for `node` takes itself off the PATH, so that it finds the real one.
  const shims = path.join(standInFolder(), 'bin');
  if (env.WRITEGATE_CHROME && env.PATH && !env.PATH.split(path.delimiter).includes(shims))
    env.PATH = shims + path.delimiter + env.PATH;
  wrap(ChildProcess.prototype, 'spawn', (spawn, [launch]) =>
    spawn(launch.args ? gateLaunch(launch) : launch),
  );
  wrap(Module.prototype, 'load', function (load, args) {
    load(...args);
    inspect(this);
  });
  for (const module of Object.values(require.cache)) if (module?.loaded) inspect(module);
}

/** A reporter of Playwright Test. It stops a suite that can't be gated before its first test. */
module.exports = class {
  printsToStdio = () => false;

  /**
   * @param {unknown} _config
   * @param {{ suites: { allTests(): unknown[], project(): { name: string, use: any } }[] }} suite
   */
  onBegin(_config, suite) {
    if (process.argv.includes('--list')) return;
    for (const project of suite.suites.filter((project) => project.allTests().length > 0)) {
      const { name, use } = project.project();
      const browser = use.browserName ?? use.defaultBrowserType ?? 'chromium';
      const endpoint = env.PW_TEST_CONNECT_WS_ENDPOINT ?? use.connectOptions?.wsEndpoint;
      if (browser !== 'chromium')
        exit(`no test was run: ${notChromium(`the project "${name}", in ${browser},`)}`);
      if (endpoint && !isGatedServer(endpoint))
        exit(`no test was run: ${REMOTE}, with no connectOptions or PW_TEST_CONNECT_WS_ENDPOINT`);
    }
  }
};

// A run inside a run brings a second copy.
if (!Reflect.has(process, INSTALLED)) {
  Reflect.set(process, INSTALLED, true);
  install();
}
