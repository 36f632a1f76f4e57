# Two steps, one after the other, on the pool named "default".
name: hello
deadline: 1m
tasks:
  - id: greet
  - id: wave
    after: [greet]
