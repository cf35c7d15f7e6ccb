// The parts of the API's replies that the page reads. /v1/openapi.json has them whole.

interface Session {
    user: { name: string; roles: string[]; manages: string[] };
    cluster: string;
    read_only: boolean;
    replica: string;
    replicas: { name: string; http: string | null }[];
}

interface Status {
    replica: string;
    leader: string | null;
    ready: boolean;
    now_ms: number;
}

interface Pool {
    name: string;
    unit: string;
    nodes: number;
}

interface Replica {
    name: string;
    site: string;
    role: string;
    lag: number | null;
    stage: string;
}

interface Cluster {
    leader: string | null;
    replicas: Replica[];
}

interface Point {
    at_ms: number;
    capacity: number;
    allocated: number;
    unallocated: number;
    waiting_jobs: number;
}

interface Activity {
    began_ms: number | null;
    now_ms: number;
    running_jobs: number;
    promised_jobs: number;
    nodes: { state: string; nodes: number }[];
    points: Point[];
}

interface Waits {
    jobs: number;
    p50_ms: number | null;
    p90_ms: number | null;
}

interface Owed {
    budget: string;
    owed_gpu_hours: number;
    delivered_gpu_hours: number;
    owed_delivered_pct: number | null;
    waits: Waits;
}

interface Report {
    since_ms: number;
    owed_delivered_pct: number | null;
    preemptions: number;
    waits: Waits;
    budgets: Owed[];
    timeline?: {
        from_ms: number;
        to_ms: number;
        gpus: number;
        allocated_gpus: number;
        unallocated_gpus: number;
        waiting_jobs: number;
    }[];
}

interface Budget {
    budget: string;
    weight: number;
    usual_weight: number;
    share: number;
    standing: number | null;
    used_gpu_hours: number;
    gpus_allocated: number;
    gpus_unallocated: number;
    queued: number;
    leaf: boolean;
    guarantee: number | null;
    limit_in_force: number | null;
}

interface Loan {
    id: number;
    from: string;
    to: string;
    share: number;
    until_ms: number;
    by: string;
}

interface Booking {
    id: number;
    name: string | null;
    state: string;
    budget: string | null;
    reason: string | null;
    gpus: number;
    nodes: string[];
    from_ms: number | null;
    length_ms: number;
}

interface Budgets {
    budgets: Budget[];
    loans: Loan[];
    window_ms: number;
}

interface ShareChange {
    pool: string;
    budget: string;
    weight_before: number | null;
    weight: number | null;
    share_before: number;
    share: number;
    gpu_hours_a_week_before: number;
    gpu_hours_a_week: number;
}

interface Rehearsal {
    changes: ShareChange[];
    left_out: number;
}

interface Bar {
    kind: "ended" | "live" | "pinned" | "promised";
    job: number;
    attempt: number | null;
    name: string;
    budget: string;
    user: string;
    size: number;
    devices: number[];
    allocated: boolean;
    start_ms: number;
    protected_until_ms: number | null;
    end_ms: number | null;
    outcome: string | null;
}

interface Berth {
    booking: number;
    name: string | null;
    budget: string | null;
    reason: string | null;
    from_ms: number;
    until_ms: number;
}

interface Row {
    name: string;
    state: string;
    size: number;
    reason: string | null;
    empty_by_ms: number | null;
    cut_ms: number | null;
    bars: Bar[];
    bookings: Berth[];
    interruptible: boolean;
}

interface Timeline {
    began_ms: number | null;
    matching: number;
    skipped: number;
    nodes: Row[];
    next: string | null;
}

interface JobBasics {
    id: number;
    name: string;
    state: string;
    budget: string;
    user: string;
    pool: string;
    gpus: number;
    cpus?: number | null;
    cores?: number;
    nodes: number;
    min_runtime_ms: number;
    submit_ms: number;
    end_ms: number | null;
    protected_until_ms: number | null;
    promised_start_ms: number | null;
    exit_code: number | null;
    preemptions: number;
    held: boolean;
    idle: boolean;
    idle_ms: number | null;
    begin_ms: number | null;
    start_by_ms: number | null;
    booking: number | null;
    array_index: number | null;
    options?: { pool: string; gpus: number; cores: number }[];
}

interface JobSummary extends JobBasics {
    start_ms: number | null;
}

interface JobsPage {
    jobs: JobSummary[];
    next: number | null;
    last_job: number;
}

interface Attempt {
    attempt: number;
    nodes: string[];
    start_ms: number | null;
    end_ms: number | null;
    outcome: string | null;
    exit_code: number | null;
    reason: string | null;
}

interface Job extends JobBasics {
    attempts: Attempt[];
    command: string[] | null;
    directory: string | null;
    memory_mib: number | null;
    priority: number;
    require: string[];
    within: string | null;
    grace_ms: number;
    time_limit_ms: number | null;
}

interface Why {
    answer: string;
    promised_start_ms: number | null;
    estimated_start_ms: number | null;
}

interface Receipt {
    note?: string | null;
}

interface Device {
    number: number;
    model: string | null;
    memory_mib: number | null;
    memory_mib_used: number | null;
    utilisation: number | null;
    broken: boolean;
    held: number;
    jobs: number[];
}

interface Machine {
    name: string;
    pool: string;
    state: string;
    host: string;
    gpus: number;
    gpus_used: number;
    cpus: number;
    cpus_used: number;
    memory_mib: number;
    memory_mib_used: number;
    jobs: number;
    reason: string | null;
    fault: string | null;
    outlook: string | null;
    empty_by_ms: number | null;
    promised_to: number | null;
    unenforced: string | null;
    gpu_model: string | null;
    gpu_utilisation: number | null;
    devices?: Device[];
    labels: string[];
    interruptible: boolean;
    booking: number | null;
    booked_from_ms: number | null;
    booked_until_ms: number | null;
}

interface Line {
    seq: number;
    time_ms: number;
    kind: string;
    prev: string;
    [field: string]: any;
}

interface LedgerPage {
    lines: Line[];
    head_seq: number;
    head_hash: string;
}

interface Verdict {
    intact: boolean;
    complete: boolean;
    seq: number;
    head_seq: number;
    hash: string;
    problem: string | null;
}
