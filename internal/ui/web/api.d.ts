// What the server sends. Each type mirrors the Go type of the same name; times are in seconds.

export type State = "pending" | "running" | "succeeded" | "failed" | "cancelled";
export type Kind = "retry" | "recovered" | "duplicate" | "stolen" | "loading" | "failed";

export interface Page<T> { rows: T[]; offset: number; size: number; total: number }
export interface Census { active: number; draining: number; lost: number; slots: number; busy: number; memory: number; cached: number; cost: number }
export interface Reads { hits: number; diskHits: number; misses: number }
export interface Totals extends Reads { tasks: number; load: number; compute: number; blob: number; table: number; queue: number; read: number; written: number }
export interface Phases { load: number; compute: number; coordination: number }
export interface Progress { step: string; done: number; tasks: number; rounds: number }
export interface Bill { compute: number; storage: number; total: number }

export interface JobRow {
  id: string; name: string; title: string; user: string; pool: string; state: State; submitted: string;
  seconds: number; inputBytes: number; iterations: number; totals: Totals; cost: Bill; error?: string; progress?: Progress;
}
export interface JobsPage { states: Partial<Record<State, number>>; fleet: Census; jobs: Page<JobRow> }

export interface TaskRef { stage: number; task: number }
export interface Point extends Phases, Reads { first: number; last: number; stage: number; metrics?: Record<string, number> }
export interface StepRow extends Phases { name: string; stages: number; tasks: number }
export interface WorkerPart extends Totals { id: string }
export interface AttemptRow extends TaskRef {
  step: string; input: string; worker: string; kind: Kind | ""; outcome: string; failed: boolean;
  start: string; seconds: number; error: string; stack?: string; log?: string;
}
export interface Bar extends TaskRef { tasks: string; kind?: Kind; running?: boolean; row: number; from: number; to: number }
export interface Lane { worker: string; rows: number; bars: Bar[] }
export interface Mark { stage: number; step: string; iteration: number; at: number }
export interface Timeline { first: number; stages: number; most: number; total: number; from: number; to: number; marks: Mark[]; lanes: Page<Lane> }
export interface JobPage extends JobRow {
  waiting?: string; culprit?: TaskRef; partial: boolean; notes: string[]; points: Point[]; steps: StepRow[];
  counters: Page<{ name: string; value: number }>; workers: Page<WorkerPart>; attempts: Page<AttemptRow>; failures: number; timeline: Timeline;
}

export interface WorkerRow {
  id: string; host: string; platform: string; state: string; seconds: number; slots: number; busy: number;
  memory: number; cached: number; cost: number; completed: number; jobs: string[];
}
export interface PoolState {
  name: string; policy: string; weight: number; min_share: number; capacity: number; jobs: number; waiting: number; running: number; fair_share: number;
}
export interface FleetPage { fleet: Census; wanted: number; pools: PoolState[]; workers: Page<WorkerRow> }
