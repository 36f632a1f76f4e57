# An IT incident, as a service desk promises to handle it. It needs a calendar named `office`, people who claim in the
# pools `network`, `desktop` and `second_line`, and an engine in the pool `chat` whose URL is that of a chat service.
name: incident
description: Answer an incident and fix it, until the customer says that it is solved
sla:
  - name: P1 # by day and by night
    when: data.priority == 1
    within: 4h
    value: 20
    tasks: {respond: 15m}
  - name: P3 # all others, in working hours
    within: 24h
    calendar: office
    tasks: {respond: 4h}
tasks:
  - id: respond
    pool: {choose: data.team, from: [network, desktop]}
    manual: true
    output_schema:
      type: object
      required: [reply]
      properties:
        reply: {type: string}
  - id: fix
    after: [respond]
    pool: second_line
    manual: true
  - id: confirm
    after: [fix]
    signal: {name: reply, stop_clock: true} # the customer's time is not the desk's
    emits:
      - {back_to: fix, when: "!outputs.confirm.solved", at_most: 5}
  - id: nearly_due
    sleep: {sla: 80%}
    until: [confirm]
  - id: tell_manager
    after: [nearly_due]
    pool: chat
    request: POST /channels/{team}/messages
    input:
      team: data.team
      text: "'Nearly due: ' + ticket.id"
