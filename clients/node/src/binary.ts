// The executable, which comes in a package of its own for each platform.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { GateError } from './api';

/** The path of the `writegate` executable. `WRITEGATE_BIN` names another. */
export function binaryPath(): string {
  const name = `writegate-${process.platform}-${process.arch}`;
  try {
    return (
      process.env.WRITEGATE_BIN ||
      require.resolve(`${name}/writegate${process.platform === 'win32' ? '.exe' : ''}`)
    );
  } catch {
    const remedy = 'Install writegate again with its optional dependencies, or set WRITEGATE_BIN';
    throw new GateError('no_binary', `the package ${name} is not installed. ${remedy}`);
  }
}

/** Runs a command to its end, and gives the JSON that it printed. */
export async function command<T>(words: string[], env: NodeJS.ProcessEnv): Promise<T> {
  const done = promisify(execFile)(binaryPath(), ['--json', ...words], { env, maxBuffer: 1 << 30 });
  const { stdout } = await done.catch((error) => {
    throw new GateError('command_failed', error.stderr?.trim() || error.message);
  });
  return JSON.parse(stdout);
}

/** Starts a command that stays, and gives the first line that it prints. */
export async function background(
  words: string[],
  env: NodeJS.ProcessEnv,
): Promise<{ child: ChildProcess; line: string }> {
  const child = spawn(binaryPath(), words, { env });
  let said = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    said = (said + text).slice(-4000);
  });
  const ended = once(child, 'close').then(() => undefined);
  const first = await Promise.race([once(createInterface(child.stdout), 'line'), ended]);
  if (!first) throw new GateError('command_failed', `the gate did not start: ${said.trim()}`);
  return { child, line: first[0] };
}

export async function exited(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
}
