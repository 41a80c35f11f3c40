paths:
  /api/v1/graph:
    get:
      operationId: getGraph
      tags: [dependencies]
      summary: Each job that has `after` or is named in one
      responses:
        "200": Graph
  /api/v1/executions:
    get:
      operationId: listExecutions
      tags: [dependencies]
      summary: A page of fires' passes through dependent jobs, newest first
      parameters:
        - {name: job, in: query, description: Only those that this job is in, schema: {type: string}}
        - cursor
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 20}}
      responses:
        "200": ExecutionPage
  /api/v1/executions/{id}:
    parameters: &execution
      - {name: id, in: path, required: true, schema: &id {$ref: "#/components/schemas/Id"}}
    get:
      operationId: getExecution
      tags: [dependencies]
      summary: One execution
      responses:
        "200": Execution
  /api/v1/executions/{id}/rerun:
    parameters: *execution
    post:
      operationId: rerunExecution
      tags: [dependencies]
      summary: Runs the failed shards of each failed step again
      responses:
        "202": Execution
        "409": {description: No step has failed}

components:
  schemas:
    Graph:
      description: The jobs, each with its parents
      properties:
        items:
          type: array
          items:
            properties:
              job: &text {type: string}
              after: &texts {type: array, items: *text}
              gate: {$ref: "#/components/schemas/Gate"}
    Gate:
      type: [object, "null"]
      description: Only a job with both a schedule and `after` has one. Its times are null while no time is waiting
      properties:
        missing: *texts
        fire_time: &time-or-null {type: [string, "null"], format: date-time}
        deadline: *time-or-null
    Execution:
      description: One fire's pass through the jobs that come after it
      properties:
        id: *id
        job: *text
        fire_time: {$ref: "#/components/schemas/Time"}
        state: {$ref: "#/components/schemas/StepState"}
        steps:
          type: array
          items:
            allOf: [$ref: "#/components/schemas/Step"]
            properties:
              after: *texts
              run: &id-or-null {type: [integer, "null"], format: int64}
    ExecutionPage:
      description: The executions
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Execution"}}
        next_cursor: *id-or-null
