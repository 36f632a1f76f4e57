# A team of four works office hours, and tickets come round the clock for twelve weeks.
# They bring about as much work as the team has time for.
calendars:
  office:
    zone: Europe/Berlin
    hours: {mon: [09:00-17:00], tue: [09:00-17:00], wed: [09:00-17:00], thu: [09:00-17:00], fri: [09:00-17:00]}
    holidays: [2027-03-26, 2027-03-29]
start: 2027-02-01T00:00:00Z
pools:
  desk: {calendar: office}
workers:
  - {name: team, pool: desk, slots: 4}
workflows:
  - name: request
    sla:
      - {name: P1, when: data.priority == 1, within: 4h, calendar: office}
      - {name: P2, when: data.priority == 2, within: 8h, calendar: office}
      - {name: P3, within: 16h, calendar: office}
    tasks:
      - {id: respond, pool: desk, manual: true}
      - {id: fix, after: [respond], pool: desk, manual: true}
  - name: delivery
    deadline: 48h # by day and by night
    tasks:
      - {id: prepare, pool: desk, manual: true}
tasks:
  respond: {takes: 10m, spread: 0.6}
  fix: {takes: 30m, spread: 0.6}
  prepare: {takes: 20m, spread: 0.6}
arrivals:
  - workflow: request
    count: 2500
    for: 84d
    data: [{priority: 1}, {priority: 2}, {priority: 2}, {priority: 3}, {priority: 3}]
  - {workflow: delivery, count: 700, for: 84d}
