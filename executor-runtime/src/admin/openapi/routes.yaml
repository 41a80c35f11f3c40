openapi: 3.1.0
info:
  title: Executor admin API
  description: >-
    Looks at and steers an executor's pools, jobs, runs and alerts. Requests are read by the rules of a config file:
    a number or flag may also be text, and a choice may have any letter case. Replies may gain fields.
servers:
  - url: .
security:
  - token: []
  - {}

paths:
  /openapi.json:
    get:
      operationId: describeApi
      tags: [executor]
      summary: This document, with the routes of the executor's backend
      responses:
        "200": {description: An OpenAPI document, content: {application/json: {schema: {type: object, additionalProperties: true}}}}
  /metrics:
    get:
      operationId: scrape
      tags: [executor]
      summary: Metrics in Prometheus's text format
      security: []
      responses:
        "200": {description: The metrics, content: &text {text/plain: {schema: {type: string}}}}
  /healthz:
    get:
      operationId: checkHealth
      tags: [executor]
      summary: Whether the executor is healthy
      security: []
      responses:
        "200": {description: It is, content: *text}
        "503": {description: "A pool is at `max_abandoned`, or abandoned code has blocked a shard for long"}
  /readyz:
    get:
      operationId: checkReadiness
      tags: [executor]
      summary: Whether the executor takes triggers
      security: []
      responses:
        "200": {description: It does, content: *text}
        "503": {description: A drain has begun}
  /api/v1:
    get:
      operationId: listRoutes
      tags: [executor]
      summary: The app's name, and the routes that every executor has
      responses:
        "200": Index
  /api/v1/session:
    get:
      operationId: getSession
      tags: [executor]
      summary: Which executor this is, and what the caller may do
      responses:
        "200": Session
  /api/v1/overview:
    get:
      operationId: getOverview
      tags: [executor]
      summary: What is wrong now
      responses:
        "200": Overview
  /api/v1/backend:
    get:
      operationId: getBackend
      tags: [executor]
      summary: How the scheduler backend stands
      responses:
        "200": Backend
  /api/v1/config:
    get:
      operationId: getConfig
      tags: [tuning]
      summary: How the file and the config centre stand, and every override
      responses:
        "200": Config

  /api/v1/pools:
    get:
      operationId: listPools
      tags: [pools]
      summary: Every pool
      responses:
        "200": PoolList
  /api/v1/pools/{pool}:
    parameters: &pool [pool]
    get:
      operationId: getPool
      tags: [pools]
      summary: A pool's settings, statistics and sizing advice
      responses:
        "200": Pool
    patch:
      operationId: tunePool
      tags: [pools, tuning]
      summary: Changes a pool's settings, all or nothing
      parameters: &patch [dry_run, reason, ttl, reset, If-Match]
      requestBody: PoolPatch
      responses:
        "200": ChangedPool
        "412": &stale {description: The settings have changed since `If-Match`}
  /api/v1/pools/{pool}/overrides:
    parameters: *pool
    delete:
      operationId: resetPool
      tags: [pools, tuning]
      summary: Drops a pool's overrides
      parameters: &drop [dry_run, reason, If-Match]
      responses:
        "200": ChangedPool
        "412": *stale
  /api/v1/pools/{pool}/history:
    parameters: *pool
    get:
      operationId: getPoolHistory
      tags: [pools]
      summary: A pool's recent past
      parameters:
        - {name: window, in: query, description: From 2s to 1h, schema: {$ref: "#/components/schemas/Duration", default: 5m}}
      responses:
        "200": PoolHistory
  /api/v1/pools/{pool}/tasks:
    parameters: *pool
    get:
      operationId: listTasks
      tags: [pools]
      summary: A pool's running and abandoned tasks
      responses:
        "200": TaskList
  /api/v1/pools/{pool}/tasks/{task}/cancel:
    parameters: [pool, task]
    post:
      operationId: cancelTask
      tags: [pools]
      summary: Interrupts a task
      responses:
        "204": {description: It was told to stop}
        "404": {description: "There is no such task, or its outcome is already decided"}

  /api/v1/handlers:
    get:
      operationId: listHandlers
      tags: [jobs]
      summary: The handlers that a new job can name
      responses:
        "200": HandlerList
  /api/v1/jobs:
    get:
      operationId: listJobs
      tags: [jobs]
      summary: A page of jobs, by name
      parameters:
        - {name: search, in: query, description: "Part of the name, in any letter case", schema: {type: string}}
        - {name: handler, in: query, schema: {type: string}}
        - {name: pool, in: query, schema: {type: string}}
        - {name: paused, in: query, schema: {type: boolean}}
        - {name: failing, in: query, schema: {type: boolean}}
        - {name: dependent, in: query, description: Whether it has `after`, schema: {type: boolean}}
        - name: status
          in: query
          description: The last statuses wanted
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/RunStatus"}}
        - {name: cursor, in: query, description: The `next_cursor` of the page before, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
      responses:
        "200": JobPage
    post:
      operationId: createJob
      tags: [jobs, tuning]
      summary: Makes a job of a handler
      parameters: [dry_run, reason, ttl]
      requestBody: NewJob
      responses:
        "200": ChangedJob
        "201": ChangedJob
        "409": {description: "The name is taken, or another system owns the schedules"}
  /api/v1/jobs/{job}:
    parameters: &job [job]
    get:
      operationId: getJob
      tags: [jobs]
      summary: A job's settings and recent runs
      responses:
        "200": Job
    patch:
      operationId: tuneJob
      tags: [jobs, tuning]
      summary: Changes a job's settings, all or nothing
      parameters: *patch
      requestBody: JobPatch
      responses:
        "200": ChangedJob
        "409": {description: Another system owns the schedules}
        "412": *stale
    delete:
      operationId: removeJob
      tags: [jobs, tuning]
      summary: Removes a job that was created over the API
      parameters: *drop
      responses:
        "200": Outcome
        "409": {description: The job comes from the code or the config}
        "412": *stale
  /api/v1/jobs/{job}/overrides:
    parameters: *job
    delete:
      operationId: resetJob
      tags: [jobs, tuning]
      summary: Drops a job's overrides
      parameters: *drop
      responses:
        "200": ChangedJob
        "412": *stale
  /api/v1/jobs/{job}/trigger:
    parameters: *job
    post:
      operationId: triggerJob
      tags: [jobs]
      summary: Fires every shard now, even if the job is paused
      description: The reply has a run for each shard. In a cluster it has none, as any node may run them.
      requestBody: Trigger
      responses:
        "202": RunList
  /api/v1/jobs/{job}/pause:
    parameters: *job
    post:
      operationId: pauseJob
      tags: [jobs]
      summary: Stops a job from firing on its schedule
      responses:
        "200": Job
  /api/v1/jobs/{job}/resume:
    parameters: *job
    post:
      operationId: resumeJob
      tags: [jobs]
      summary: Lets a paused job fire again
      responses:
        "200": Job
  /api/v1/cron:
    get:
      operationId: previewCron
      tags: [jobs]
      summary: The next fire times of a cron expression
      parameters:
        - {name: expr, in: query, required: true, schema: {type: string, minLength: 1, examples: ["0 30 2 * * ?"]}}
        - {name: zone, in: query, description: By default the executor's, schema: {type: string, examples: [Europe/Berlin]}}
        - {name: after, in: query, description: By default now, schema: {$ref: "#/components/schemas/Time"}}
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 5}}
      responses:
        "200": FireTimes

  /api/v1/runs:
    get:
      operationId: listRuns
      tags: [runs]
      summary: A page of runs, newest first
      parameters:
        - {name: job, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - {name: since, in: query, description: Queued at this time or later, schema: {$ref: "#/components/schemas/Time"}}
        - {name: until, in: query, description: Queued before this time, schema: {$ref: "#/components/schemas/Time"}}
        - cursor
        - &hundred {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200": RunPage
  /api/v1/runs/{run}:
    parameters: &run [run]
    get:
      operationId: getRun
      tags: [runs]
      summary: One run
      responses:
        "200": Run
  /api/v1/runs/{run}/fire:
    parameters: *run
    get:
      operationId: getFire
      tags: [runs]
      summary: Every attempt of every shard of a run's fire
      description: Of more than 256 shards, those around the run's own.
      responses:
        "200": RunList
  /api/v1/runs/{run}/log:
    parameters: *run
    get:
      operationId: getLog
      tags: [runs]
      summary: A page of a run's log, oldest line first
      parameters:
        - cursor
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - {name: wait, in: query, description: "How long to wait for a line, up to 60s", schema: {$ref: "#/components/schemas/Duration"}}
      responses:
        "200": LogPage
  /api/v1/runs/{run}/cancel:
    parameters: *run
    post:
      operationId: cancelRun
      tags: [runs]
      summary: Cancels a run for good
      description: It ends when its code has stopped or been abandoned.
      responses:
        "200": Run
        "409": {description: It had ended}
  /api/v1/runs/{run}/release:
    parameters: *run
    post:
      operationId: releaseRun
      tags: [runs]
      summary: Lets a shard run again although this run's abandoned code has not returned
      responses:
        "200": Run
        "409": {description: It has no abandoned code}
  /api/v1/runs/{run}/rerun:
    parameters: *run
    post:
      operationId: rerunFire
      tags: [runs]
      summary: Runs again the shards of a run's fire that did not succeed
      responses:
        "202": RunList
        "409": {description: There is no such shard}

  /api/v1/alerts:
    get:
      operationId: listAlerts
      tags: [alerts]
      summary: The alerts that fire, most severe first, and then those that are over
      parameters: &alerts
        - {name: state, in: query, schema: {$ref: "#/components/schemas/AlertState"}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/AlertKind"}}
        - {name: pool, in: query, schema: {type: string}}
        - {name: job, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 20000, default: 1000}}
      responses:
        "200": AlertList
  /api/v1/alerts/history:
    get:
      operationId: listAlertMessages
      tags: [alerts]
      summary: The messages that were sent, newest first
      parameters: *alerts
      responses:
        "200": AlertList
  /api/v1/alerts/channels:
    get:
      operationId: listChannels
      tags: [alerts]
      summary: Each alert channel, with its state and counts
      responses:
        "200": ChannelList
  /api/v1/alerts/test:
    post:
      operationId: testChannels
      tags: [alerts]
      summary: Sends a test alert, and gives each channel's answer
      parameters:
        - {name: channel, in: query, description: Only this one, schema: {type: string}}
      responses:
        "200": ChannelTests
  /api/v1/silences:
    get:
      operationId: listSilences
      tags: [alerts]
      summary: The silences in force
      responses:
        "200": SilenceList
    post:
      operationId: createSilence
      tags: [alerts]
      summary: Keeps matching alerts quiet for a while
      requestBody: NewSilence
      responses:
        "201": Silence
        "409": {description: There are too many silences}
  /api/v1/silences/{silence}:
    parameters: [silence]
    delete:
      operationId: endSilence
      tags: [alerts]
      summary: Ends a silence
      responses:
        "204": {description: It has ended}
  /api/v1/alerts/rules:
    get: &get-rules
      operationId: getRules
      tags: [alerts]
      summary: The general alert rules
      responses:
        "200": Rules
    patch: &tune-rules
      operationId: tuneRules
      tags: [alerts, tuning]
      summary: Changes the general alert rules, all or nothing
      parameters: *patch
      requestBody: RulesPatch
      responses: &changed-rules
        "200": ChangedRules
        "412": *stale
  /api/v1/alerts/rules/overrides:
    delete: &reset-rules
      operationId: resetRules
      tags: [alerts, tuning]
      summary: Drops the overrides of the general alert rules
      parameters: *drop
      responses: *changed-rules
  /api/v1/alerts/rules/pools/{pool}:
    parameters: *pool
    get: {<<: *get-rules, operationId: getPoolRules, summary: A pool's alert rules}
    patch: {<<: *tune-rules, operationId: tunePoolRules, summary: Changes a pool's alert rules}
  /api/v1/alerts/rules/pools/{pool}/overrides:
    parameters: *pool
    delete: {<<: *reset-rules, operationId: resetPoolRules, summary: Drops the overrides of a pool's alert rules}
  /api/v1/alerts/rules/jobs/{job}:
    parameters: *job
    get: {<<: *get-rules, operationId: getJobRules, summary: A job's alert rules}
    patch: {<<: *tune-rules, operationId: tuneJobRules, summary: Changes a job's alert rules}
  /api/v1/alerts/rules/jobs/{job}/overrides:
    parameters: *job
    delete: {<<: *reset-rules, operationId: resetJobRules, summary: Drops the overrides of a job's alert rules}

  /api/v1/audit:
    get:
      operationId: listAuditEntries
      tags: [tuning]
      summary: A page of the changes made to settings, newest first
      parameters:
        - {name: subject, in: query, schema: {type: string, pattern: "^(alerts|(alerts[.])?(pools|jobs)[.].+)$"}}
        - cursor
        - *hundred
      responses:
        "200": AuditPage
  /api/v1/audit/{entry}:
    parameters: [entry]
    get:
      operationId: getAuditEntry
      tags: [tuning]
      summary: One change
      responses:
        "200": AuditEntry
  /api/v1/audit/{entry}/revert:
    parameters: [entry]
    post:
      operationId: revertAuditEntry
      tags: [tuning]
      summary: Puts a change's old values back
      parameters: [dry_run, reason, ttl, If-Match]
      responses:
        "200": Reverted
        "409": {description: One of its keys has changed again}
        "412": *stale

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        `admin.token`, or `admin.read_token` for GET alone. While neither is set, a direct request to a loopback port needs none.
  parameters:
    pool: {name: pool, in: path, required: true, schema: {type: string, minLength: 1, examples: [default]}}
    job: {name: job, in: path, required: true, schema: {type: string, minLength: 1}}
    run: {name: run, in: path, required: true, schema: &id {$ref: "#/components/schemas/Id"}}
    task: {name: task, in: path, required: true, schema: *id}
    silence: {name: silence, in: path, required: true, schema: *id}
    entry: {name: entry, in: path, required: true, schema: *id}
    cursor: {name: cursor, in: query, description: The `next_cursor` of the page before, schema: *id}
    dry_run: {name: dry_run, in: query, schema: {$ref: "#/components/schemas/Terms/properties/dry_run"}}
    reason: {name: reason, in: query, schema: {$ref: "#/components/schemas/Terms/properties/reason"}}
    ttl: {name: ttl, in: query, schema: {$ref: "#/components/schemas/Terms/properties/ttl"}}
    reset: {name: reset, in: query, explode: false, schema: {$ref: "#/components/schemas/Reset"}}
    If-Match: {name: If-Match, in: header, description: The `etag` of an earlier reply, schema: {type: string}}
