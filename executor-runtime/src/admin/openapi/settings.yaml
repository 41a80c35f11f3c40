components:
  schemas:
    Params:
      type: [string, object, array, number, boolean, "null"]
      description: What is not text reaches the handler as JSON
      additionalProperties: true
    PoolSettings:
      description: The keys of `[pools.NAME]`. A reply has them all
      required: []
      properties:
        core_threads: &count {$ref: "#/components/schemas/Count"}
        max_threads: &positive {type: integer, minimum: 1}
        queue_capacity: *count
        keep_alive: &duration {$ref: "#/components/schemas/Duration"}
        core_timeout: {type: boolean}
        growth: {type: string, enum: [threads-first, queue-first]}
        rejection: {type: string, examples: [refuse, caller-runs, evict-oldest, wait, wait 5s]}
        run_timeout: &limit {anyOf: [*duration, {enum: [none, null]}]}
        queue_timeout: *limit
        grace: *duration
        max_abandoned: *count
        stack_size: {type: [integer, "null"], minimum: 65536}
        thread_name: &text-or-null {type: [string, "null"]}
        auto_size: {type: [object, "null"], properties: {min: *positive, max: *positive}}
    JobSettings:
      description: The keys of `[jobs.NAME]`, less those that name code. A reply has them all
      required: []
      properties:
        handler: &text {type: string}
        cron: {type: [string, "null"], examples: ["0 30 2 * * ?"]}
        every: &duration-or-null {anyOf: [*duration, type: "null"]}
        delay: *duration-or-null
        at: &moment {type: [string, "null"], examples: ["2030-03-01 02:30"]}
        start: *moment
        end: *moment
        exclude: &texts {type: array, items: *text}
        jitter: *duration-or-null
        after: *texts
        wait_limit: *duration-or-null
        zone: {type: [string, "null"], examples: [Europe/Berlin]}
        shards: {type: integer, minimum: 1, maximum: 10000}
        shard_params: *texts
        params: {$ref: "#/components/schemas/Params"}
        pool: *text
        timeout: *limit
        overlap: {type: string, enum: [skip, queue, replace, allow]}
        misfire: {type: string, enum: [fire-once, skip]}
        retries: *count
        retry_backoff: *duration
        retry_max_backoff: *duration
        retry_jitter: {type: number, minimum: 0, maximum: 1}
        interrupted: {type: string, enum: [rerun, fail]}
        isolation: {type: string, enum: [thread, process]}
        route: {type: string, enum: [shard, broadcast, round-robin, random, consistent-hash, least-busy]}
        labels: *texts
    JobCode:
      description: These need `tuning.allow_remote_code`, and no reply shows them
      required: []
      properties:
        command: *texts
        cwd: *text
        env: &by-name {type: object, additionalProperties: *text}
        http:
          required: [url]
          properties: {url: *text, method: *text, headers: *by-name, body: {$ref: "#/components/schemas/Params"}}
    RuleSettings:
      description: The thresholds of `[alerts]`. A reply has them all
      required: []
      properties:
        backlog_wait: &wait {anyOf: [*duration, &off {const: "off"}]}
        backlog_depth: {anyOf: [*positive, &percentage {type: string, pattern: "^[0-9]+([.][0-9]+)?%$"}, *off]}
        backlog_depth_hold: *duration
        saturation: &share {anyOf: [{type: number, exclusiveMinimum: 0, maximum: 1}, *percentage, *off]}
        saturation_hold: *duration
        rejections: &how-many {anyOf: [*positive, *off]}
        timeouts: *how-many
        failures: *how-many
        failure_rate: *share
        failure_rate_min: *count
        window: *duration
        stuck_after: *wait
        stuck_factor: {type: number, minimum: 0, maximum: 1000000}
        stuck_unknown: *wait
        no_progress: *wait
        missed_after: *wait
        skips: *how-many
        unreachable_after: *wait
        hold: *duration
        resolve_after: *duration
        remind_after: *wait
        disable: {type: array, items: {$ref: "#/components/schemas/AlertKind"}}
    Rules:
      description: Alert rules
      allOf: [$ref: "#/components/schemas/RuleSettings", $ref: "#/components/schemas/Provenance"]
    ChangedRules:
      description: The rules, and what changed
      allOf: [$ref: "#/components/schemas/Rules", $ref: "#/components/schemas/Outcome"]

    Terms:
      description: Each goes in the body or the query
      required: []
      properties:
        dry_run: {type: boolean, description: Checks the change and answers as if it had been made}
        reason: {type: string, maxLength: 1000, description: For the audit trail and the alert}
        ttl: {$ref: "#/components/schemas/Duration", description: "The change undoes itself after this long, at most a year"}
    Reset: {type: array, items: *text, description: Keys whose overrides are dropped}
    PoolPatch:
      allOf: [$ref: "#/components/schemas/PoolSettings", &terms {$ref: "#/components/schemas/Terms"}]
      <<: &patch
        required: []
        unevaluatedProperties: false
        properties: {reset: {$ref: "#/components/schemas/Reset"}}
    JobPatch:
      allOf: &job [$ref: "#/components/schemas/JobSettings", $ref: "#/components/schemas/JobCode", *terms]
      <<: *patch
    RulesPatch:
      allOf: [$ref: "#/components/schemas/RuleSettings", *terms]
      <<: *patch
    NewJob:
      description: It needs a `handler`, unless it has `command` or `http`
      allOf: *job
      unevaluatedProperties: false
      properties:
        name: {type: string, minLength: 1, maxLength: 255}

    Source:
      type: string
      enum: [default, inherited, code, file, environment, config_centre, api, auto_size]
    Provenance:
      properties:
        origins:
          type: object
          description: Where each setting's value comes from
          additionalProperties:
            properties:
              source: &source {$ref: "#/components/schemas/Source"}
              detail: {type: [string, "null"], description: "The file and line, the variable, or the reason"}
              expires_at: &time-or-null {type: [string, "null"], format: date-time}
        overrides: &overrides {type: array, items: {$ref: "#/components/schemas/Override"}}
        etag: {type: string, description: For `If-Match`}
    Override:
      properties:
        subject: *text
        values: {type: object, additionalProperties: true}
        source: {type: string, enum: [api, code]}
        time: &time {$ref: "#/components/schemas/Time"}
        expires_at: *time-or-null
        reason: *text-or-null
        creates: {type: boolean, description: It is the definition of a job that was created over the API}
        set_aside: {type: [string, "null"], description: Why it is kept but not applied}
    Change:
      properties: {key: *text, old: true, new: true}
    Outcome:
      description: What changed
      properties:
        changes: &changes {type: array, items: {$ref: "#/components/schemas/Change"}}
        dry_run: {type: boolean}
        audit_id: &id-or-null {type: [integer, "null"], format: int64}
    Reverted:
      description: What changed, and the subject's settings unless it is gone
      allOf: [$ref: "#/components/schemas/Outcome"]
      required: []
      properties: {subject: *text}
      additionalProperties: true
    ConfigSource:
      type: [object, "null"]
      properties:
        name: *text
        loaded_at: *time
        error: {type: [string, "null"], description: Why what it has now is refused}
        restart_required: *texts
    Config:
      description: The sources of settings
      properties:
        precedence: {type: array, items: *source, description: Each wins over those before it}
        file: {$ref: "#/components/schemas/ConfigSource"}
        config_centre: {$ref: "#/components/schemas/ConfigSource"}
        overrides: *overrides
    AuditEntry:
      description: A change to settings
      properties:
        id: {$ref: "#/components/schemas/Id"}
        time: *time
        subject: {type: string, description: "Its section in the config, or `*` for many"}
        action: {type: string, enum: [change, create, remove, revert, expire, supersede, set_aside]}
        source: *text
        reason: *text-or-null
        expires_at: *time-or-null
        changes: *changes
    AuditPage:
      description: The changes
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next_cursor: *id-or-null
