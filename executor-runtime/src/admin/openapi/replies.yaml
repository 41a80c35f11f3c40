components:
  schemas:
    Id: {type: integer, format: int64, minimum: 0}
    Count: {type: integer, format: int64, minimum: 0}
    Time: {type: string, format: date-time}
    Duration:
      type: string
      pattern: "^([0-9]+([.][0-9]+)? ?(ns|us|ms|s|m|h|d|days?|months?|years?) ?)+$"
      examples: [30s]
    Problem:
      description: RFC 9457 problem details
      required: [type, title, status, detail]
      properties:
        type: &text {type: string}
        title: *text
        status: {type: integer}
        detail: *text
        field: {type: string, description: The field or query parameter at fault}
    Index:
      description: The routes
      properties:
        app: *text
        routes: {type: array, items: *text}
    Session:
      description: The executor and the caller
      properties:
        app: *text
        instance: *text
        version: *text
        now: &time {$ref: "#/components/schemas/Time"}
        zone: {type: [string, "null"], description: "The zone of a job that names none, unless that is the system's"}
        can_write: &flag {type: boolean}
        backend: *text
        schedule_owner: &owner {type: [string, "null"], description: The other system that owns the schedules}
    Backend:
      description: The backend's state
      properties:
        name: *text
        problem: {type: [string, "null"], description: Why it cannot do its work now}
        details: {$ref: "#/components/schemas/BackendDetails"}
    BackendDetails: {description: Whatever else the backend has to show, additionalProperties: true}
    Overview:
      description: The first 20 of each kind of trouble, and how many there are
      properties:
        now: *time
        ready: *flag
        problems: {type: array, items: *text, description: Why `/healthz` fails}
        backend: {$ref: "#/components/schemas/Backend"}
        alerts:
          properties:
            items: &alerts {type: array, items: {$ref: "#/components/schemas/Alert"}}
            total: &count {$ref: "#/components/schemas/Count"}
        stuck_tasks:
          properties:
            items: {type: array, items: {allOf: [$ref: "#/components/schemas/Task"], properties: {pool: *text}}}
            total: *count
        failing_jobs:
          properties:
            items: &briefs {type: array, items: {$ref: "#/components/schemas/JobBrief"}}
            total: *count
        upcoming: *briefs
        jobs: *count
        paused_jobs: *count
        running_runs: *count
        queued_runs: *count

    PoolList:
      description: The pools
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Pool"}}
    Pool:
      description: A pool
      allOf: [$ref: "#/components/schemas/PoolSettings", $ref: "#/components/schemas/Provenance"]
      properties:
        name: *text
        stats:
          properties:
            threads: *count
            active: *count
            idle: *count
            largest: *count
            abandoned: *count
            queue_depth: *count
            oldest_queued_seconds: &number-or-null {type: [number, "null"]}
            waiting_submitters: *count
            submitted: *count
            outcomes: {type: object, propertyNames: {$ref: "#/components/schemas/TaskOutcome"}, additionalProperties: *count}
            caller_runs: *count
            spawn_failures: *count
            hook_panics: *count
            queue_wait_seconds: &percentiles {$ref: "#/components/schemas/Percentiles"}
            run_seconds: *percentiles
        sizing:
          description: Whether more threads would help
          properties:
            verdict: {type: string, enum: [enough, more_threads, cpu_bound, serial, unknown]}
            advice: *text
            cpu_share: *number-or-null
            cpu_limit: &number {type: number}
            suggested_threads: &integer-or-null {type: [integer, "null"], format: int64}
    ChangedPool:
      description: The pool, and what changed
      allOf: [$ref: "#/components/schemas/Pool", $ref: "#/components/schemas/Outcome"]
    Percentiles:
      properties: {p50: *number-or-null, p90: *number-or-null, p99: *number-or-null}
    TaskOutcome:
      type: string
      enum: [succeeded, failed, panicked, timed_out, queue_timed_out, cancelled, evicted, rejected, aborted]
    PoolHistory:
      description: Columns of equal length, oldest point first
      properties:
        step_seconds: *number
        time: {type: array, items: *number, description: Seconds since the Unix epoch}
        threads: &counts {type: array, items: *count}
        active: *counts
        max_threads: *counts
        queue_depth: *counts
        outcomes:
          type: array
          items:
            properties:
              outcome: {$ref: "#/components/schemas/TaskOutcome"}
              per_second: {type: array, items: *number}
        queue_wait_seconds: &percentile-columns
          properties: {p50: &column {type: array, items: *number-or-null}, p90: *column, p99: *column}
        run_seconds: *percentile-columns
    TaskList:
      description: The tasks
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Task"}}
    Task:
      properties:
        id: &id {$ref: "#/components/schemas/Id"}
        name: &text-or-null {type: [string, "null"]}
        job: *text-or-null
        run: *integer-or-null
        origin: {type: string, description: The source line that submitted it}
        age_seconds: *number
        interrupted: {type: [string, "null"], enum: [timed_out, cancelled, shutdown, null]}
        abandoned: {type: boolean, description: "It outlasted `grace`, and has been given up on"}
        stuck: {type: boolean, description: "It is abandoned, or a `stuck` alert names it or its run"}
        checkpoint: *text-or-null
        progress: &progress {type: [object, "null"], properties: {done: *count, total: *count}}
        thread_id: *integer-or-null
        cpu_seconds: *number-or-null
        activity: {type: [string, "null"], examples: [spinning, waiting_on_lock, waiting_on_socket]}

    HandlerList:
      description: The handlers
      properties:
        items: {type: array, items: {properties: {name: *text}}}
    JobBrief:
      properties:
        name: *text
        next_fire: &time-or-null {type: [string, "null"], format: date-time}
        last_success: *time-or-null
        recent: {type: array, items: &status {$ref: "#/components/schemas/RunStatus"}, description: Newest first}
    ListedJob:
      description: A job without its origins. In a list `params` is cut to 1 KiB
      allOf: [$ref: "#/components/schemas/JobSettings", $ref: "#/components/schemas/JobBrief"]
      properties:
        kind: {type: string, enum: [function, command, http]}
        schedule_owner: *owner
        paused: *flag
        failing: {type: boolean, description: "Its last run failed, or a failure or time-out of it has an alert"}
        last_status: {anyOf: [*status, type: "null"]}
        runs: {type: object, propertyNames: *status, additionalProperties: *count}
    Job:
      description: A job
      allOf: [$ref: "#/components/schemas/ListedJob", $ref: "#/components/schemas/Provenance"]
    ChangedJob:
      description: The job, and what changed
      allOf: [$ref: "#/components/schemas/Job", $ref: "#/components/schemas/Outcome"]
    JobPage:
      description: The jobs
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ListedJob"}}
        total: {type: integer, description: "How many match, on all pages"}
        next_cursor: *text-or-null
    Trigger:
      required: []
      additionalProperties: false
      properties:
        params: {$ref: "#/components/schemas/Params"}
        fire_time: {type: string, format: date-time, description: A past time in place of the present}
    FireTimes:
      description: The next fire times
      required: [items]
      properties:
        items: {type: array, items: *time}
        warnings: {type: array, items: *text, description: What is valid but may not be what was meant}

    RunStatus:
      type: string
      enum: [queued, running, succeeded, failed, timed_out, cancelled, skipped, lost]
    RunCause:
      type: string
      enum: [schedule, manual, retry, rerun, dependency]
    Run:
      description: One attempt at one shard of one fire
      properties:
        id: *id
        job: *text
        fire_id: *id
        fire_time: *time
        shard_index: *count
        shard_total: *count
        params: {type: string, description: A list shows their first 1 KiB}
        attempt: *integer-or-null
        cause: {$ref: "#/components/schemas/RunCause"}
        origin: {type: integer, format: int64, description: "The execution that it is in, or else its own fire"}
        previous_run: *integer-or-null
        next_run: {type: [integer, "null"], format: int64, description: The run that tries the shard again}
        status: *status
        message: {type: string, description: "What the handler returned, or why the run did not succeed"}
        queued_at: *time
        not_before: *time-or-null
        started_at: *time-or-null
        ended_at: *time-or-null
        progress: *progress
        drained: {type: boolean, description: A drain took it back or cut it off}
        abandoned: {type: boolean, description: Some of its code ignored the interrupt and is still running}
        final_error: {type: boolean, description: The handler said that no retry would help}
    RunList:
      description: The runs
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Run"}}
    RunPage:
      description: The runs
      allOf: [$ref: "#/components/schemas/RunList"]
      properties:
        next_cursor: *integer-or-null
    LogPage:
      description: Lines of a log. To follow it, ask again from `next_cursor` until it has `ended`
      properties:
        items:
          type: array
          items:
            properties:
              number: *count
              time: *time
              level: {type: string, enum: [ERROR, WARN, INFO, DEBUG, TRACE]}
              text: *text
        next_cursor: *id
        ended: *flag

    AlertKind:
      type: string
      enum: [backlog, rejection, saturation, timeout, stuck, no_progress, spawn_failure, failure, failure_rate, missed,
             backend, store, config, change, test]
    AlertState: {type: string, enum: [firing, resolved]}
    Severity: {type: string, enum: [info, warning, critical]}
    AlertList:
      description: The alerts
      properties:
        items: *alerts
    Alert:
      properties:
        fingerprint: {type: string, description: The same in every message about one alert}
        kind: &kind {$ref: "#/components/schemas/AlertKind"}
        rule: *text
        state: {$ref: "#/components/schemas/AlertState"}
        severity: &severity {$ref: "#/components/schemas/Severity"}
        app: *text
        instance: *text
        pool: *text-or-null
        job: *text-or-null
        summary: *text
        count: *count
        numbers: {type: object, additionalProperties: *number, description: Readings and thresholds. Times are in seconds}
        tasks: {type: array, items: {$ref: "#/components/schemas/AlertTask"}}
        changes: {type: array, items: {properties: {key: *text, old: *text, new: *text}}}
        source: *text-or-null
        advice: *text-or-null
        started_at: *time
        at: *time
        reminder: *count
        silenced: *flag
    AlertTask:
      properties:
        id: *integer-or-null
        name: *text-or-null
        job: *text-or-null
        run: *integer-or-null
        origin: *text
        state: *text
        age_seconds: *number-or-null
        activity: *text-or-null
        checkpoint: *text-or-null
    NewSilence:
      description: An alert matches if it has each of the kind, pool, job and fingerprint that is given
      required: [ttl]
      additionalProperties: false
      properties:
        ttl: {$ref: "#/components/schemas/Duration", description: At most 90 days}
        kind: *kind
        pool: *text
        job: *text
        fingerprint: &short {type: string, maxLength: 1000}
        reason: *short
    Silence:
      description: A silence
      properties:
        id: *id
        kind: {anyOf: [*kind, type: "null"]}
        pool: *text-or-null
        job: *text-or-null
        fingerprint: *text-or-null
        reason: *text-or-null
        expires_at: *time
    SilenceList:
      description: The silences
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Silence"}}
    ChannelName:
      properties:
        name: *text
        kind: {type: string, enum: [webhook, alertmanager, slack, dingtalk, wecom, feishu, email, custom]}
    Delivery:
      properties: {ok: *flag, answer: *text, at: *time, seconds: *number}
    Channel:
      allOf: [$ref: "#/components/schemas/ChannelName"]
      properties:
        state: {type: string, enum: [untried, ok, failing]}
        route:
          properties:
            pools: &texts {type: array, items: *text}
            jobs: *texts
            kinds: {type: array, items: *kind}
            min_severity: {anyOf: [*severity, type: "null"]}
        queued: *count
        delivered: *count
        failures: *count
        dropped:
          properties: {overflow: *count, expired: *count, refused: *count, shutdown: *count}
        last_success: *time-or-null
        last_attempt: {anyOf: [$ref: "#/components/schemas/Delivery", type: "null"]}
    ChannelList:
      description: The channels
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Channel"}}
    ChannelTests:
      description: Each channel's answer
      properties:
        items:
          type: array
          items: {allOf: [$ref: "#/components/schemas/ChannelName", $ref: "#/components/schemas/Delivery"]}
