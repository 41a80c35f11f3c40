paths:
  /api/v1/schedule:
    get:
      operationId: previewSchedule
      tags: [jobs]
      summary: The next five times of a job with these settings
      description: Give exactly one of `cron`, `every` and `at`.
      parameters:
        - {name: cron, in: query, schema: {type: string, examples: ["0 30 2 * * ?"]}}
        - {name: every, in: query, schema: {$ref: "#/components/schemas/Duration"}}
        - {name: at, in: query, schema: &moment {type: string, examples: ["2030-03-01 02:30"]}}
        - {name: zone, in: query, schema: {type: string, examples: [Europe/Berlin]}}
        - {name: start, in: query, schema: *moment}
        - {name: end, in: query, schema: *moment}
        - {name: exclude, in: query, explode: false, schema: {type: array, items: {type: string}}}
      responses:
        "200": FireTimes

components:
  schemas:
    StepState: {type: string, enum: [waiting, running, succeeded, failed, skipped]}
    Step:
      properties:
        job: {type: string}
        state: {$ref: "#/components/schemas/StepState"}
        cause: {type: [string, "null"], description: Why it failed or was skipped}
