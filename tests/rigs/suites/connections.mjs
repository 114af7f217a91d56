// node connections.mjs PACKAGE WAY ENDPOINT: gets a browser in that way, and writes by a page and by page.request.
const [name, way, endpoint] = process.argv.slice(2);
const { chromium, firefox } = await import(name);
const options = { executablePath: process.env.OWN_BROWSER };

const server = way === 'own-server' ? await chromium.launchServer(options) : undefined;
const browser = await {
  launch: () => chromium.launch(options),
  firefox: () => firefox.launch(),
  cdp: () => chromium.connectOverCDP(endpoint ?? process.env.WRITEGATE_CDP_URL),
  server: () => chromium.connect(endpoint),
  'own-server': () => chromium.connect(server.wsEndpoint()),
}[way]();
const page = await browser.newPage();
await page.goto(`${process.env.SHOP}/?now`);
await page.request.post(`${process.env.SHOP}/page-request`);
await browser.close();
await server?.close();
