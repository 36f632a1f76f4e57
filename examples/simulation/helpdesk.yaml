# A help desk's Monday morning, with a nightly export that has overrun into it:
#
#   hooke simulate examples/simulation/helpdesk.yaml
#
# Every field is described in docs/scheduling.md.
workflows:
  - name: request
    events: [{id: simple}, {id: tricky}, {id: researched}]
    tasks:
      - id: classify
        duration: {min: 5s, max: 20s}
        emits:
          - {event: tricky, when: outputs.classify.tricky}
          - {event: simple, otherwise: true}
      - {id: research, awaits: [tricky], duration: {min: 1m, max: 3m}, emits: [researched]}
      - {id: answer, awaits: [simple, researched], join: any, duration: {min: 30s, max: 1m}}
  - name: payment
    deadline: 3m
    tasks:
      - {id: pay, duration: 30s, elasticity: 0}
  - name: export
    deadline: 8h
    tasks:
      - {id: copy}

tasks:
  classify:
    outputs: [{tricky: false}, {tricky: false}, {tricky: false}, {tricky: true}] # one in four
  copy: {takes: 45s}

engines:
  - {name: new, slots: 2, honours_budgets: true}
  - name: old
    slots: 2
    slowdown: 1.5
    changes: [{at: 60m, slots: 0}, {at: 75m, slots: 2}] # a restart at the worst time

arrivals:
  - workflow: request
    csv: {file: requests.csv, arrival: opened, deadline: due} # made up for this example
  - {workflow: payment, rate: 1/m, for: 3h}
  - {workflow: export, count: 200}

target: 0.99
