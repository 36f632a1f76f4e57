workflow: support
use: ../workflows
defaults:
  data: {customer: {name: Acme}, subject: No sound, message: The speakers are silent.}
  tasks:
    answer: {output: {reply: Turn the volume up., cause: other, call_back: false}, takes: 10m}
    feedback: {output: {solved: true}, takes: 20m}
tests:
  - name: a request that is not solved goes back to the desk
    tasks:
      feedback: [{output: {solved: false}, takes: 20m}, {output: {solved: true}, takes: 20m}]
    expect:
      path: [answer, send_reply, feedback, answer, send_reply, feedback]
      outcome: solved
      tasks:
        answer: {pass: 2, input: {our_last_reply: Turn the volume up.}}

  - name: whoever promises a call has to make it
    tasks:
      answer: {output: {reply: We will call you., cause: hardware, call_back: true}, by: night-shift}
    expect:
      status: running
      tasks:
        call_customer: {status: ready, assignee: night-shift}

  - name: the lead hears of a request that nobody takes
    tasks:
      answer: []
    until: 5h
    expect: {status: running, path: [one_hour, tell_lead], late: true}
