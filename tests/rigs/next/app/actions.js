'use server';
import { writeFileSync } from 'node:fs';

export async function list() {
  return 'notes';
}

export async function remove() {
  writeFileSync('removed', '');
  return 'removed';
}
