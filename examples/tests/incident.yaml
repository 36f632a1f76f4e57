workflow: incident
use: [../workflows, ../calendars]
defaults:
  start: 2027-01-08T16:00:00+01:00 # a Friday, an hour before the office closes
  data: {priority: 3, team: network}
  tasks:
    respond: {output: {reply: We are on it.}, takes: 10m}
    fix: {takes: 30m}
    confirm: {output: {solved: true}}
tests:
  - name: the weekend does not count against an ordinary incident
    tasks:
      fix: {takes: 3d}
    expect:
      sla: P3
      deadline: 2027-01-13T16:00:00+01:00
      path: [respond, fix, confirm]
      late: false

  - name: the customer's time does not count against priority 1
    data: {priority: 1}
    tasks:
      confirm: [{output: {solved: false}, takes: 2d}, {output: {solved: true}}]
    expect:
      path: [respond, fix, confirm, fix, confirm]
      late: false

  - name: the manager hears of an incident that is raised to priority 1 and is nearly due
    tasks:
      fix: []
    commands:
      - {at: 1h, do: patch, data: {priority: 1}}
    until: 3h 30m
    expect:
      status: running
      sla: P1
      path: [respond, nearly_due, tell_manager]
      tasks:
        tell_manager: {input: {team: network}}
