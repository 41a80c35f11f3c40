components:
  schemas:
    BackendDetails:
      properties:
        enabled: &flag {type: boolean}
        app_name: &text {type: string}
        listen: &text-or-null {type: [string, "null"]}
        address: {type: [string, "null"], description: What the admins are told to call}
        leaving: *flag
        linger_seconds: {type: number, description: How long it takes triggers once it is leaving}
        admins:
          type: array
          items:
            properties:
              address: *text
              last_accepted: &time-or-null {type: [string, "null"], format: date-time}
              problem: *text-or-null
        unreported_results: &count {$ref: "#/components/schemas/Count"}
        refused_results: *count
        queues:
          type: array
          description: Those whose first run has waited longest
          items:
            properties: {key: *text, job: *text, waiting: *count, oldest_wait_seconds: {type: number}}
        last_refused_request:
          type: [object, "null"]
          properties: {at: *time-or-null, from: *text-or-null, reason: *text, count: *count}
