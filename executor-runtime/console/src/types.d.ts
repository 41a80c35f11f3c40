// The API's replies, as far as the console reads them. Times are RFC 3339.

export type RunStatus = "queued" | "running" | "succeeded" | "failed" | "timed_out" | "cancelled" | "skipped" | "lost";
export type Page<T> = { items: T[]; next_cursor?: string | number | null };
export type Sample<T> = { items: T[]; total: number };
export type Progress = { done: number; total: number };
export type Difference = { key: string; old: unknown; new: unknown };

export interface Session {
  app: string;
  instance: string;
  version: string;
  zone: string | null;
  can_write: boolean;
  backend: string;
  schedule_owner: string | null;
}

export interface Overview {
  now: string;
  ready: boolean;
  problems: string[];
  backend: { name: string; problem: string | null; details: any };
  alerts: Sample<Alert>;
  stuck_tasks: Sample<Task & { pool: string }>;
  failing_jobs: Sample<JobBrief>;
  upcoming: JobBrief[];
  jobs: number;
  paused_jobs: number;
  running_runs: number;
  queued_runs: number;
}

export interface Alert {
  fingerprint: string;
  kind: string;
  state: "firing" | "resolved";
  severity: "info" | "warning" | "critical";
  pool: string | null;
  job: string | null;
  summary: string;
  advice: string | null;
  tasks: { run: number | null }[];
  started_at: string;
  at: string;
  silenced: boolean;
}

export interface Silence {
  id: number;
  kind: string | null;
  pool: string | null;
  job: string | null;
  fingerprint: string | null;
  reason: string | null;
  expires_at: string;
}

export interface Attempt {
  ok: boolean;
  answer: string;
  at: string;
}

export interface Channel {
  name: string;
  kind: string;
  state: "untried" | "ok" | "failing";
  route: { pools: string[]; jobs: string[]; kinds: string[]; min_severity: string | null };
  queued: number;
  delivered: number;
  dropped: Record<string, number>;
  last_attempt: Attempt | null;
}

export interface Override {
  subject: string;
  values: Record<string, unknown>;
  time: string;
  expires_at: string | null;
  reason: string | null;
  creates: boolean;
  set_aside: string | null;
}

/** The settings themselves are further keys. */
export interface Settings {
  origins: Record<string, { source: string; detail: string | null; expires_at: string | null }>;
  overrides: Override[];
  etag: string;
  [key: string]: any;
}

export interface Changed extends Settings {
  changes: Difference[];
  audit_id: number | null;
}

export interface Pool extends Settings {
  name: string;
  max_threads: number;
  queue_capacity: number;
  stats: {
    threads: number;
    active: number;
    abandoned: number;
    queue_depth: number;
    oldest_queued_seconds: number | null;
    outcomes: Record<string, number>;
  };
  sizing: { verdict: string; advice: string; suggested_threads: number | null };
}

export type Percentiles = Record<"p50" | "p90" | "p99", (number | null)[]>;

export interface History {
  time: number[];
  threads: number[];
  active: number[];
  max_threads: number[];
  queue_depth: number[];
  outcomes: { outcome: string; per_second: number[] }[];
  queue_wait_seconds: Percentiles;
  run_seconds: Percentiles;
}

export interface Task {
  id: number;
  name: string | null;
  job: string | null;
  run: number | null;
  origin: string;
  age_seconds: number;
  interrupted: string | null;
  abandoned: boolean;
  stuck: boolean;
  checkpoint: string | null;
  progress: Progress | null;
  thread_id: number | null;
  activity: string | null;
}

export interface JobBrief {
  name: string;
  next_fire: string | null;
  last_success: string | null;
  recent: RunStatus[];
}

export interface Job extends JobBrief, Settings {
  handler: string;
  pool: string;
  params: string;
  shards: number;
  after: string[] | null;
  schedule_owner: string | null;
  paused: boolean;
  failing: boolean;
  last_status: RunStatus | null;
  runs: Record<RunStatus, number>;
}

export interface Run {
  id: number;
  job: string;
  fire_id: number;
  fire_time: string;
  shard_index: number;
  shard_total: number;
  params: string;
  attempt: number | null;
  cause: string;
  origin: number;
  next_run: number | null;
  status: RunStatus;
  message: string;
  queued_at: string;
  not_before: string | null;
  started_at: string | null;
  ended_at: string | null;
  progress: Progress | null;
  abandoned: boolean;
}

export type LogLine = { number: number; time: string; level: string; text: string };
export type LogPage = { items: LogLine[]; next_cursor: number; ended: boolean };

export interface GraphNode {
  job: string;
  after: string[];
  gate?: { missing: string[]; deadline: string | null } | null;
}

export interface Execution {
  id: number;
  fire_time: string;
  state: string;
  steps: { job: string; after?: string[]; state: string; cause: string | null; run?: number | null }[];
}

export interface AuditEntry {
  id: number;
  time: string;
  subject: string;
  action: string;
  source: string;
  reason: string | null;
  expires_at: string | null;
  changes: Difference[];
}

export type ConfigSource = { name: string; loaded_at: string; error: string | null; restart_required: string[] };
export type Config = { file: ConfigSource | null; config_centre: ConfigSource | null; overrides: Override[] };

export interface Member {
  id: string;
  java: boolean;
  labels: string[];
  reserved: boolean;
  admin_url: string | null;
  load: number | null;
  jobs: number;
  leads: number;
  shards: number;
}

export type Cluster = { node: string | null; namespace: string; session_timeout_seconds: number; members: Member[] };

export interface ClusterJob {
  name: string;
  leader: string | null;
  shards: { index: number; owner: string | null; running_on: string | null; disabled: boolean }[];
  paused: boolean;
  resharding: boolean;
  shut_down: boolean;
  problem: string | null;
  overruled: { key: string }[];
}

export interface ClusterRun {
  job: string;
  shard_index: number | null;
  hook: string | null;
  fire_time: string;
  status: RunStatus;
  message: string;
  node: string;
  admin_url: string | null;
  id: number | null;
}

export interface XxlStatus {
  enabled: boolean;
  app_name: string;
  address: string | null;
  leaving: boolean;
  admins: { address: string; last_accepted: string | null; problem: string | null }[];
  unreported_results: number;
  refused_results: number;
  queues: { key: string; job: string; waiting: number; oldest_wait_seconds: number }[];
  last_refused_request: { at: string; from: string | null; reason: string; count: number } | null;
}
