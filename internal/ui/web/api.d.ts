// What the server sends. Each type mirrors the Go type of the same name, here or in package figures; times are in seconds.

export type State = "pending" | "running" | "succeeded" | "failed" | "cancelled";
export type Kind = "retry" | "recovered" | "duplicate" | "stolen" | "loading" | "failed" | "lost" | "left";

export interface Page<T> { rows: T[]; offset: number; size: number; total: number }
export interface Census { active: number; draining: number; lost: number; slots: number; busy: number; cache_limit: number; cached: number; cost: number }
export interface Cache { hits: number; disk_hits: number; misses: number }
export interface Phases { load: number; compute: number; failed: number; coordination: number }
export interface Progress { step: string; done: number; tasks: number; iteration?: number; share: number; of: "step" | "loop"; seconds_left?: number; at_most?: boolean }
export interface Bill { slot_seconds: number; requests: number; bytes_read: number; bytes_written: number; storage: number; total: number }

export interface Brief {
  job: string; name: string; input: string; input_bytes: number; sample?: number; user?: string; pool?: string; state: State; submitted: string;
  seconds: number; iterations: number; cost: Bill; error?: string; waiting?: string;
}
export interface JobRow extends Brief { progress?: Progress; tasks: number; cache: Cache }
export interface JobsPage { store: string; example: string; states: Partial<Record<State, number>>; fleet: Census; jobs: Page<JobRow> }

export interface TaskRef { stage: number; task: number }
export interface Point extends Phases, Cache { first: number; last: number; stage: number; metrics?: Record<string, number> }
export interface Step {
  step: string; runs: number; tasks: number; done: number; open?: boolean; seconds: number; phases: Phases;
  records_in: number; records_out: number; bytes_in: number; bytes_out: number; spills: number; spilled_bytes: number;
  task_seconds?: { min: number; median: number; max: number }; slowest?: TaskRef & { input?: string; worker: string; seconds: number };
}
export interface PlanStep {
  step: string; kind: string; loop?: number; most_runs: number; if_needed: boolean; reads?: string[]; cached: boolean; fused?: string[]; stores?: string;
}
export interface WorkerPart extends Cache { id: string; tasks: number; load: number; compute: number }
export interface Attempt extends TaskRef {
  step: string; input?: string; worker: string; kind?: Kind; outcome: string; from?: string;
  start: string; seconds: number; summary?: string; error?: string; stack?: string; log?: string;
}
export interface Bar extends TaskRef { tasks: string; kind?: Kind; running?: boolean; row: number; from: number; to: number }
export interface Lane { worker: string; rows: number; bars: Bar[] }
export interface Mark { stage: number; step: string; iteration: number; at: number }
export interface Timeline { first: number; stages: number; most: number; total: number; from: number; to: number; marks: Mark[]; lanes: Page<Lane> }
export interface JobPage extends Brief {
  progress?: Progress; straggler?: { text: string }; held_back?: string; requests: Record<"blob" | "table" | "queue", number>; cache: Cache;
  steps: Step[]; metrics?: Record<string, number>; notes?: string[]; overview?: string; median_iteration: number;
  counters: Page<{ name: string; value: number }>; workers: Page<WorkerPart>; losses: Page<{ time: string; text: string }>;
  attempts: Page<Attempt>; failures: number; culprit?: TaskRef; partial: boolean; plan?: PlanStep[]; points: Point[]; timeline: Timeline;
}

export interface Member {
  id: string; host: string; platform: string; state: string; seconds: number; slots: number; busy: number;
  cache_limit: number; cached: number; cost: number; tasks: number; jobs: string[];
}
export interface PoolState {
  name: string; policy: string; weight: number; min_share: number; capacity: number; jobs: number; waiting: number; running: number; fair_share: number;
}
export interface FleetPage { fleet: Census; wanted: number; pools: PoolState[]; workers: Page<Member> }
