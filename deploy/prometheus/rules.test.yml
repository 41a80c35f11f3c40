# Run with `promtool test rules`. Each case has a healthy series beside the sick one, which must stay quiet.
rule_files: [rules.yml]
tests:
  - name: ExecutorDown
    interval: 1m
    input_series:
      - series: 'up{job="billing", instance="a:8089"}'
        values: 1x4 0x20
      - series: 'executor_pool_max_threads{job="billing", instance="a:8089", pool="db"}'
        values: 8x4 stale
      - series: 'up{job="other", instance="b:80"}'
        values: 0x25
    alert_rule_test:
      - {alertname: ExecutorDown, eval_time: 6m, exp_alerts: []}
      - alertname: ExecutorDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089"}
            exp_annotations:
              summary: a:8089 cannot be scraped
              description: An executor that is down sends no alerts of its own.

  - name: ExecutorAbsent
    interval: 1m
    input_series:
      - series: 'executor_pool_max_threads{job="billing", instance="a:8089", pool="db"}'
        values: 8x4 stale
      - series: 'executor_pool_max_threads{job="moved", instance="old:8089"}'
        values: 8x4 stale
      - series: 'executor_pool_max_threads{job="moved", instance="new:8089"}'
        values: _x5 8x20
    alert_rule_test:
      - {alertname: ExecutorAbsent, eval_time: 9m, exp_alerts: []}
      - alertname: ExecutorAbsent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing}
            exp_annotations:
              summary: No instance of billing is running
              description: None of its jobs will fire. If the service was retired, this ends a day later.

  - name: ExecutorPoolBacklog
    interval: 1m
    input_series:
      - series: 'executor_pool_oldest_queued_seconds{job="billing", instance="a:8089", pool="db"}'
        values: 0+60x20
      - series: 'executor_pool_oldest_queued_seconds{job="billing", instance="a:8089", pool="ok"}'
        values: 2x20
      - series: 'executor_alerts_firing{job="billing", instance="a:8089", kind="backlog"}'
        values: 0 1x19
      - series: 'executor_pool_oldest_queued_seconds{job="billing", instance="b:8089", pool="fan-out"}'
        values: 0+60x20
      - series: 'executor_alerts_firing{job="billing", instance="b:8089", kind="backlog"}'
        values: 0x20
    alert_rule_test:
      - {alertname: ExecutorPoolBacklog, eval_time: 6m, exp_alerts: []}
      - alertname: ExecutorPoolBacklog
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Tasks wait over a minute in pool db
              description: GET /api/v1/pools/NAME says whether more threads would help.

  - name: ExecutorPoolRejecting
    interval: 1m
    input_series:
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="db", outcome="rejected"}'
        values: 0x4 3x20
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="ok", outcome="rejected"}'
        values: 7x25
    alert_rule_test:
      - {alertname: ExecutorPoolRejecting, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorPoolRejecting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Pool db refuses or evicts tasks
              description: Its threads and its queue are full.

  - name: ExecutorPoolTimeouts
    interval: 1m
    input_series:
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="db", outcome="queue_timed_out"}'
        values: 0x4 1x20
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="ok", outcome="succeeded"}'
        values: 0+9x25
    alert_rule_test:
      - {alertname: ExecutorPoolTimeouts, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorPoolTimeouts
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Tasks time out in pool db
              description: GET /api/v1/pools/NAME/tasks shows where the running ones are.

  - name: ExecutorPoolFailureRate
    interval: 1m
    input_series:
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="db", outcome="failed"}'
        values: 0+20x20
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="db", outcome="succeeded"}'
        values: 0+80x20
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="ok", outcome="failed"}'
        values: 0+1x20
      - series: 'executor_pool_tasks_total{job="billing", instance="a:8089", pool="ok", outcome="succeeded"}'
        values: 0+99x20
    alert_rule_test:
      - {alertname: ExecutorPoolFailureRate, eval_time: 9m, exp_alerts: []}
      - alertname: ExecutorPoolFailureRate
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Over a tenth of the tasks in pool db fail
              description: The service's log has their errors.

  - name: ExecutorPoolNoProgress
    interval: 1m
    input_series:
      - series: 'executor_pool_queue_depth{job="billing", instance="a:8089", pool="db"}'
        values: 5x30
      - series: 'executor_pool_run_seconds_count{job="billing", instance="a:8089", pool="db"}'
        values: 9x30
      - series: 'executor_pool_queue_depth{job="billing", instance="a:8089", pool="ok"}'
        values: 500x30
      - series: 'executor_pool_run_seconds_count{job="billing", instance="a:8089", pool="ok"}'
        values: 0+9x30
    alert_rule_test:
      - {alertname: ExecutorPoolNoProgress, eval_time: 14m, exp_alerts: []}
      - alertname: ExecutorPoolNoProgress
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Pool db has a queue and finishes nothing
              description: GET /api/v1/pools/NAME/tasks shows what its threads are doing.

  - name: ExecutorPoolStuckWorkers
    interval: 1m
    input_series:
      - series: 'executor_pool_abandoned_threads{job="billing", instance="a:8089", pool="db"}'
        values: 1x20
      - series: 'executor_pool_abandoned_threads{job="billing", instance="a:8089", pool="ok"}'
        values: 1x2 0x18
    alert_rule_test:
      - {alertname: ExecutorPoolStuckWorkers, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorPoolStuckWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: Tasks in pool db ignore their interrupt
              description: At max_abandoned their threads are no longer replaced, and /healthz fails.

  - name: ExecutorPoolCannotStartThreads
    interval: 1m
    input_series:
      - series: 'executor_pool_spawn_failures_total{job="billing", instance="a:8089", pool="db"}'
        values: 0x4 2x20
      - series: 'executor_pool_spawn_failures_total{job="billing", instance="a:8089", pool="ok"}'
        values: 0x25
    alert_rule_test:
      - {alertname: ExecutorPoolCannotStartThreads, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorPoolCannotStartThreads
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing, instance: "a:8089", pool: db}
            exp_annotations:
              summary: The system refuses threads to pool db
              description: Check the container's limits on processes and memory.

  - name: ExecutorJobFailing
    interval: 1m
    input_series:
      - series: 'executor_job_runs_total{job="billing", instance="a:8089", job_name="settle", status="failed"}'
        values: 0x4 1x20
      - series: 'executor_job_runs_total{job="billing", instance="a:8089", job_name="ok", status="cancelled"}'
        values: 0+1x25
    alert_rule_test:
      - {alertname: ExecutorJobFailing, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorJobFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", job_name: settle}
            exp_annotations:
              summary: Runs of job settle fail
              description: GET /api/v1/runs?job=NAME has their messages and logs.

  - name: ExecutorJobSkipping
    interval: 1m
    input_series:
      - series: 'executor_job_runs_total{job="billing", instance="a:8089", job_name="settle", status="skipped"}'
        values: 0+1x40
      - series: 'executor_job_runs_total{job="billing", instance="a:8089", job_name="ok", status="skipped"}'
        values: 0x4 1x36
    alert_rule_test:
      - {alertname: ExecutorJobSkipping, eval_time: 29m, exp_alerts: []}
      - alertname: ExecutorJobSkipping
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", job_name: settle}
            exp_annotations:
              summary: Job settle keeps being skipped
              description: Its runs take longer than the time between its fires.

  - name: ExecutorJobOverdue
    interval: 1m
    input_series:
      - series: 'executor_job_next_fire_timestamp_seconds{job="billing", instance="a:8089", job_name="settle"}'
        values: 60x20
      - series: 'executor_job_paused{job="billing", instance="a:8089", job_name="settle"}'
        values: 0x20
      - series: 'executor_job_next_fire_timestamp_seconds{job="billing", instance="a:8089", job_name="ok"}'
        values: 60x20
      - series: 'executor_job_paused{job="billing", instance="a:8089", job_name="ok"}'
        values: 1x20
    alert_rule_test:
      - {alertname: ExecutorJobOverdue, eval_time: 5m, exp_alerts: []}
      - alertname: ExecutorJobOverdue
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing, instance: "a:8089", job_name: settle}
            exp_annotations:
              summary: Job settle is past its fire time
              description: The scheduler has not fired it. Check its backend.

  - name: ExecutorBackendDown
    interval: 1m
    input_series:
      - series: 'executor_backend_up{job="billing", instance="a:8089", backend="zookeeper"}'
        values: 1 0x10
      - series: 'executor_backend_up{job="billing", instance="b:8089", backend="zookeeper"}'
        values: 1 0 1x9
    alert_rule_test:
      - {alertname: ExecutorBackendDown, eval_time: 2m, exp_alerts: []}
      - alertname: ExecutorBackendDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: billing, instance: "a:8089", backend: zookeeper}
            exp_annotations:
              summary: a:8089 cannot use its scheduler, zookeeper
              description: GET /api/v1/backend says why.

  - name: ExecutorChannelFailing
    interval: 1m
    input_series:
      - series: 'executor_channel_failing{job="billing", instance="a:8089", channel="ops"}'
        values: 1x20
      - series: 'executor_channel_queue_depth{job="billing", instance="a:8089", channel="ops"}'
        values: 3x20
      - series: 'executor_channel_failing{job="billing", instance="a:8089", channel="ok"}'
        values: 0x20
      - series: 'executor_channel_queue_depth{job="billing", instance="a:8089", channel="ok"}'
        values: 3x20
    alert_rule_test:
      - {alertname: ExecutorChannelFailing, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorChannelFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", channel: ops}
            exp_annotations:
              summary: Alerts do not reach channel ops
              description: GET /api/v1/alerts/channels has its last answer.

  - name: ExecutorAlertsDropped
    interval: 1m
    input_series:
      - series: 'executor_channel_dropped_total{job="billing", instance="a:8089", channel="ops", reason="refused"}'
        values: 0x4 1x20
      - series: 'executor_channel_dropped_total{job="billing", instance="a:8089", channel="ok", reason="refused"}'
        values: 0x25
    alert_rule_test:
      - {alertname: ExecutorAlertsDropped, eval_time: 4m, exp_alerts: []}
      - alertname: ExecutorAlertsDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: billing, instance: "a:8089", channel: ops}
            exp_annotations:
              summary: Alerts for channel ops were lost
              description: GET /api/v1/alerts has them, and GET /api/v1/alerts/channels the cause.
