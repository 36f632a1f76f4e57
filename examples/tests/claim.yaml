# Run with `hooke test examples/tests`.
workflow: claim
use: ../workflows
defaults:
  data: {policy: P-1, amount: 900}
  tasks:
    check_policy: {output: {covered: true}}
    score: {output: {risk: 0.1}}
tests:
  - name: a clear claim is paid at once
    expect:
      path: [check_policy, score, pay]
      outcome: paid
      tasks:
        pay: {input: {policy: P-1, amount: 900}}

  - name: a claim that is not covered is not scored
    tasks:
      check_policy: {output: {covered: false}}
    expect: {path: [check_policy], outcome: not_covered}

  - name: a claim that was scored in a hurry goes to a person
    tasks:
      score: {output: {risk: 0.1}, budget: 100ms}
      review: {output: {accept: false}, takes: 1h}
    expect: {path: [check_policy, score, review], outcome: rejected}

  - name: a slow reviewer is reminded each day
    tasks:
      score: {error: the model is down}
      review: {output: {accept: true}, takes: 2d 12h}
    expect:
      path: [check_policy, score, one_day, remind, one_day, remind, review, pay]
      late: false
      tasks:
        score: {status: failed, attempts: 2}

  - name: a review that never comes fails the claim, and an operator can stand in
    tasks:
      score: {output: {risk: 0.9}}
    commands:
      - {at: 6d, do: complete, task: review, output: {accept: true}}
    expect: {late: true, tasks: {pay: succeeded}}
