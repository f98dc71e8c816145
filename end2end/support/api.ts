// What tests do through the API, whichever way they are signed in.

import type { Reply, Sending } from "./http";
import { until } from "./machine";

export interface Session {
  id: string;
  state: "queued" | "starting" | "ready" | "ended" | "failed";
  job_id: string;
  node: string;
  url: string;
  reason: string;
}

export interface Job {
  id: string;
  name: string;
  user: string;
  state: string;
  reason: string | null;
  workdir: string;
  comment: string | null;
}

export abstract class Api {
  /** To a path of the API, or to a whole URL. */
  abstract send(target: string, sending?: Sending): Promise<Reply>;

  async api<T>(method: string, path: string, body?: object): Promise<T> {
    const reply = await this.send(path, { method, body });
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.body}`);
    return reply.json<T>();
  }

  async submit(lines: string, force = false): Promise<string> {
    return (await this.api<Job>("POST", "/jobs", { script: `#!/bin/bash -l\n${lines}\n`, workdir: "~", force })).id;
  }

  jobWhen(id: string, ...states: string[]): Promise<Job> {
    return until(`job ${id} to be ${states}`, async () => {
      const job = await this.api<Job>("GET", `/jobs/${encodeURIComponent(id)}`);
      return states.includes(job.state) && job;
    });
  }

  /** Waits until the session is ready or over. */
  async launch(preset: "cpu" | "gpu", values: object = {}): Promise<Session> {
    const { id } = await this.api<Session>("POST", "/sessions", { app: "jupyter", preset, values });
    return until("the launch", async () => {
      const session = await this.api<Session>("GET", `/sessions/${id}`);
      return !["queued", "starting"].includes(session.state) && session;
    });
  }
}
