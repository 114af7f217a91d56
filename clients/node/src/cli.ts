#!/usr/bin/env node
// `npx writegate`: runs the executable, and ends as it does.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { binaryPath } from './binary';

function fail(error: unknown): never {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(2);
}

try {
  const child = spawn(binaryPath(), process.argv.slice(2), { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR1'] as const) {
    // A terminal sends Ctrl-C to both processes.
    process.on(
      signal,
      () =>
        (signal === 'SIGINT' && (process.stdin.isTTY || process.platform === 'win32')) || child.kill(signal),
    );
  }
  child.on('error', fail);
  child.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(error);
}
