import type { Api, Schemas } from './api';

/** One session of a gate. */
export class Session {
  readonly #api: Api;
  readonly id: string;

  /** `view` is the session as it was when this was made, with its `proxy`, `ca` and `cdp_url`. */
  constructor(
    api: Api,
    readonly view: Schemas['View'],
  ) {
    this.#api = api;
    this.id = view.id;
  }

  #call<T>(method: string, action: string, body?: object): Promise<T> {
    return this.#api.call(method, `/v1/sessions/${encodeURIComponent(this.id)}/${action}`, body);
  }

  /** Names the action that is about to happen. `null` clears the name. */
  async mark(mark: string | null): Promise<void> {
    await this.#call('PUT', 'mark', { mark });
  }

  /** The writes that have changed since the last call, once those on their way have arrived. */
  collect(options: Schemas['Collect'] = {}): Promise<Schemas['Collected']> {
    return this.#call('POST', 'collect', { settle: true, ...options });
  }

  /** Ends a worker's scope, and begins its next. */
  beginScope(scope: Schemas['BeginScope']): Promise<Schemas['ScopeBegun']> {
    return this.#call('POST', 'scopes', scope);
  }

  /** In a session that stages: ends the work, so that no write can join the job, and lists the job. */
  job(options: Schemas['ReviewJob'] = {}): Promise<Schemas['StagedJob']> {
    return this.#call('POST', 'job', { end: true, ...options });
  }

  /** Approves all that is held or staged now. A write that can't be approved has an `error` in its result. */
  async approve(): Promise<Schemas['Decision'][]> {
    return (await this.#call<Schemas['Decided']>('POST', 'approve')).results;
  }

  async deny(): Promise<Schemas['Decision'][]> {
    return (await this.#call<Schemas['Decided']>('POST', 'deny')).results;
  }

  report(): Promise<Schemas['Report']> {
    return this.#call('GET', 'report');
  }

  /** Waits for an approved job to be applied, and ends the session and its browser. */
  close(): Promise<Schemas['Report']> {
    return this.#call('POST', 'close');
  }
}
