export default {
  workers: 2,
  fullyParallel: true,
  timeout: 120_000,
  reporter: [['list'], ['json', { outputFile: 'results.json' }]],
  snapshotPathTemplate: '{arg}{ext}',
  use: { baseURL: process.env.SHOP, launchOptions: { executablePath: process.env.OWN_BROWSER } },
  projects: (process.env.BROWSERS ?? 'chromium')
    .split(' ')
    .map((name) => ({ name, use: { browserName: name } })),
};
