workflow: hello
use: ../workflows
tests:
  - name: it greets, and then waves
    expect: {path: [greet, wave]}
