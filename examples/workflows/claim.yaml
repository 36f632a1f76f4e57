# An insurance claim. Scoring does a better job the longer it may take, and under load the scheduler
# gives it less. A claim that was scored in a hurry goes to a person, as does one that looks suspect.
# That person is reminded each day.
name: claim
description: Score a claim, review it if in doubt, and pay it
deadline: 5d
data_schema:
  type: object
  required: [policy, amount]
  properties:
    policy: {type: string}
    amount: {type: number, exclusiveMinimum: 0}
events:
  - {id: covered}
  - {id: not_covered, kind: end}
  - {id: clear}
  - {id: suspect}
  - {id: hurried}
  - {id: unscored}
  - {id: accepted}
  - {id: rejected, kind: end}
  - {id: paid, kind: end}
tasks:
  - id: check_policy
    pool: claims
    duration: 30ms
    emits:
      - {event: covered, when: outputs.check_policy.covered}
      - {event: not_covered, otherwise: true}
  - id: score
    pool: scoring
    awaits: [covered]
    duration: {min: 40ms, max: 400ms}
    retry: {attempts: 2}
    emits:
      - {event: suspect, when: outputs.score.risk >= 0.7}
      - {event: hurried, when: budgets.score < 200} # less than half of its full time
      - {event: clear, otherwise: true}
      - {event: unscored, on_error: true}
  - id: review
    awaits: [suspect, hurried, unscored]
    join: any
    signal: {name: verdict, timeout: 3d}
    output_schema:
      type: object
      required: [accept]
      properties:
        accept: {type: boolean, title: "Pay this claim?"}
        note: {type: string}
    emits:
      - {event: accepted, when: outputs.review.accept}
      - {event: rejected, otherwise: true}
  - {id: one_day, sleep: 1d, until: [review]} # also withdrawn if there is no review
  - id: remind
    pool: messages
    after: [one_day]
    until: [review]
    input: {policy: data.policy}
    duration: 20ms
    emits:
      - {back_to: one_day, when: passes.remind < 2, at_most: 1}
  - id: pay
    pool: payments
    awaits: [clear, accepted]
    join: any
    input: {policy: data.policy, amount: data.amount}
    duration: 100ms
    elasticity: 0
    emits: [paid]
