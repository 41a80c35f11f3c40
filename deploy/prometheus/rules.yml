# Alert rules for any service that runs an executor. docs/deploy.md explains them.
groups:
  - name: executor
    rules:
      - alert: ExecutorDown
        expr: up == 0 and on (job, instance) present_over_time(executor_pool_max_threads[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: An executor that is down sends no alerts of its own.

      - alert: ExecutorAbsent
        expr: |
          group by (namespace, job) (present_over_time(executor_pool_max_threads[1d]))
          unless
          group by (namespace, job) (executor_pool_max_threads)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.job }} is running"
          description: None of its jobs will fire. If the service was retired, this ends a day later.

      - alert: ExecutorPoolBacklog
        # Only the executor can tell a backlog from a fan-out that keeps its queue full on purpose.
        expr: |
          executor_pool_oldest_queued_seconds > 60
          and on (job, instance) executor_alerts_firing{kind="backlog"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tasks wait over a minute in pool {{ $labels.pool }}"
          description: GET /api/v1/pools/NAME says whether more threads would help.

      - alert: ExecutorPoolRejecting
        expr: sum without (outcome) (increase(executor_pool_tasks_total{outcome=~"rejected|evicted"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} refuses or evicts tasks"
          description: Its threads and its queue are full.

      - alert: ExecutorPoolTimeouts
        expr: |
          sum without (outcome) (increase(executor_pool_tasks_total{outcome=~"timed_out|queue_timed_out"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tasks time out in pool {{ $labels.pool }}"
          description: GET /api/v1/pools/NAME/tasks shows where the running ones are.

      - alert: ExecutorPoolFailureRate
        expr: |
          sum without (outcome) (rate(executor_pool_tasks_total{outcome=~"failed|panicked"}[10m]))
          /
          sum without (outcome) (rate(executor_pool_tasks_total[10m]))
          > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the tasks in pool {{ $labels.pool }} fail"
          description: The service's log has their errors.

      - alert: ExecutorPoolNoProgress
        expr: executor_pool_queue_depth > 0 and increase(executor_pool_run_seconds_count[15m]) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has a queue and finishes nothing"
          description: GET /api/v1/pools/NAME/tasks shows what its threads are doing.

      - alert: ExecutorPoolStuckWorkers
        expr: executor_pool_abandoned_threads > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tasks in pool {{ $labels.pool }} ignore their interrupt"
          description: At max_abandoned their threads are no longer replaced, and /healthz fails.

      - alert: ExecutorPoolCannotStartThreads
        expr: increase(executor_pool_spawn_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The system refuses threads to pool {{ $labels.pool }}"
          description: Check the container's limits on processes and memory.

      - alert: ExecutorJobFailing
        expr: sum without (status) (increase(executor_job_runs_total{status=~"failed|timed_out|lost"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs of job {{ $labels.job_name }} fail"
          description: GET /api/v1/runs?job=NAME has their messages and logs.

      - alert: ExecutorJobSkipping
        expr: sum without (status) (increase(executor_job_runs_total{status="skipped"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} keeps being skipped"
          description: Its runs take longer than the time between its fires.

      - alert: ExecutorJobOverdue
        expr: time() - executor_job_next_fire_timestamp_seconds > 120 unless executor_job_paused == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.job_name }} is past its fire time"
          description: The scheduler has not fired it. Check its backend.

      - alert: ExecutorBackendDown
        expr: executor_backend_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its scheduler, {{ $labels.backend }}"
          description: GET /api/v1/backend says why.

      - alert: ExecutorChannelFailing
        expr: executor_channel_failing == 1 and executor_channel_queue_depth > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Alerts do not reach channel {{ $labels.channel }}"
          description: GET /api/v1/alerts/channels has its last answer.

      - alert: ExecutorAlertsDropped
        expr: sum without (reason) (increase(executor_channel_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Alerts for channel {{ $labels.channel }} were lost"
          description: GET /api/v1/alerts has them, and GET /api/v1/alerts/channels the cause.
