# An IT incident, from report to closure.
#
# Give each ticket the deadline of its priority when you create it, say 1h for priority 1 and 4h for
# priority 2; the others get the one below. While it waits on the customer, pause it with
# {"stop_clock": true}, and that time does not count.
name: incident
description: Diagnose an incident, get a risky fix approved, and confirm it with the customer
deadline: 1d
when_late: keep_place # a late incident is more urgent, not less
data_schema:
  type: object
  required: [summary, priority]
  properties:
    summary: {type: string, minLength: 1}
    priority: {type: integer, minimum: 1, maximum: 4}
events:
  - {id: routine}
  - {id: risky}
  - {id: approved}
  - {id: declined, kind: end}
  - {id: confirmed}
  - {id: no_reply}
  - {id: reopened, kind: end}
  - {id: closed, kind: end}
tasks:
  - id: triage
    pool: helpdesk
    duration: 50ms
    deadline: 5m # the first response has a promise of its own
  - id: page_on_call
    pool: messages
    after: [triage]
    bypass_if: data.priority > 1
    input: {summary: data.summary, due: ticket.deadline}
    duration: 20ms
    elasticity: 0
  - id: diagnose
    pool: helpdesk
    after: [triage]
    duration: {min: 50ms, max: 300ms}
    emits:
      - {event: risky, when: outputs.diagnose.needs_downtime}
      - {event: routine, otherwise: true}
  - id: approve_change
    awaits: [risky]
    signal: {name: approval, timeout: 4h}
    emits:
      - {event: approved, when: outputs.approve_change.approved}
      - {event: declined, otherwise: true}
  - id: fix
    pool: helpdesk
    awaits: [routine, approved]
    join: any
    input: {diagnosis: outputs.diagnose}
    duration: 200ms
    retry: {attempts: 3}
  - id: ask_customer
    pool: messages
    after: [fix]
    duration: 20ms
  - id: customer_reply
    after: [ask_customer]
    signal: {name: reply, timeout: 3d}
    emits:
      - {event: confirmed, when: outputs.customer_reply.solved}
      - {event: reopened, otherwise: true}
      - {event: no_reply, on_error: true} # silence counts as consent
  - id: close
    pool: helpdesk
    awaits: [confirmed, no_reply]
    join: any
    duration: 20ms
    emits: [closed]
