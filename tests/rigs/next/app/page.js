'use client';
import { useEffect } from 'react';
import { list, remove } from './actions';

export default function Page() {
  useEffect(() => {
    globalThis.actions = { list, remove };
  }, []);
  return 'Notes';
}
