paths:
  /api/v1/cluster:
    get:
      operationId: getCluster
      tags: [cluster]
      summary: The cluster's members, as this node sees them
      responses:
        "200": Cluster
  /api/v1/cluster/jobs:
    get:
      operationId: listClusterJobs
      tags: [cluster]
      summary: A page of the cluster's jobs, by name
      parameters:
        - &job {name: job, in: query, schema: &text {type: string}}
        - {name: cursor, in: query, description: The `next_cursor` of the page before, schema: *text}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200": ClusterJobPage
  /api/v1/cluster/jobs/{job}:
    parameters: [job]
    get:
      operationId: getClusterJob
      tags: [cluster]
      summary: A job's leader, shard owners and recent executions
      responses:
        "200": ClusterJobInFull
  /api/v1/cluster/runs:
    get:
      operationId: listClusterRuns
      tags: [cluster]
      summary: The runs under way on every node, and then those that have ended, newest first
      parameters: [*job, *limit]
      responses:
        "200": ClusterRunList

components:
  schemas:
    BackendDetails:
      properties:
        node: {type: [string, "null"], description: "This node's id, once it has had a session"}
        namespace: *text
        session_timeout_seconds: {type: number, description: As the server granted it}
    Cluster:
      description: The cluster
      allOf: [$ref: "#/components/schemas/BackendDetails"]
      properties:
        problem: {type: [string, "null"], description: "If there is one, the rest is as it was last seen"}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
    Member:
      properties:
        id: *text
        java: &flag {type: boolean}
        labels: &texts {type: array, items: *text}
        reserved: *flag
        admin_url: &text-or-null {type: [string, "null"]}
        load: &integer-or-null {type: [integer, "null"], format: int64}
        jobs: &count {$ref: "#/components/schemas/Count"}
        leads: *count
        shards: *count
    ClusterJob:
      properties:
        name: *text
        leader: *text-or-null
        instances: {type: array, items: {properties: {id: *text, java: *flag, enabled: *flag}}}
        shards:
          type: array
          items:
            properties:
              index: *count
              owner: *text-or-null
              running_on: *text-or-null
              disabled: *flag
              owed: {type: integer, description: Retries and reruns that are yet to start}
        paused: *flag
        resharding: *flag
        shut_down: {type: boolean, description: An operator has shut it down on this node}
        problem: {type: [string, "null"], description: Why it does not run on this node}
        settings: {type: [object, "null"], additionalProperties: true, description: "The settings in force, as they are stored"}
        overruled:
          type: array
          description: This node's own settings over which the stored ones have won
          items: {properties: {key: *text, local: true, stored: true}}
    ClusterJobInFull:
      description: A job as the cluster has it
      allOf: [$ref: "#/components/schemas/ClusterJob"]
      properties:
        executions:
          type: array
          items:
            properties:
              fire_id: &id {$ref: "#/components/schemas/Id"}
              fire_time: &time {$ref: "#/components/schemas/Time"}
              state: {$ref: "#/components/schemas/StepState"}
              steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    ClusterJobPage:
      description: The jobs
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ClusterJob"}}
        next_cursor: *text-or-null
    ClusterRun:
      properties:
        job: *text
        shard_index: {type: [integer, "null"], description: Null for a hook}
        shard_total: *count
        hook: *text-or-null
        fire_id: *id
        fire_time: *time
        attempt: *count
        cause: {$ref: "#/components/schemas/RunCause"}
        status: {$ref: "#/components/schemas/RunStatus"}
        message: *text
        fencing_token: *integer-or-null
        started_at: &time-or-null {type: [string, "null"], format: date-time}
        ended_at: *time-or-null
        node: *text
        admin_url: *text-or-null
        id: {type: [integer, "null"], format: int64, description: "Its id on that node, known once it has ended"}
        log_url: *text-or-null
    ClusterRunList:
      description: The runs
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ClusterRun"}}
        next_cursor: {type: "null", description: "This list has one page. Each node's own runs go further back"}
