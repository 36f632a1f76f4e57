# A small service desk. A person answers each request in the console's My work, and the customer says whether that
# helped. If it did not, the request goes back to the desk. The team's lead hears of one that is left waiting.
name: support
description: Answer a customer's request until it is solved
deadline: 4h
when_late: keep_place # a customer who has waited too long is not made to wait longer
data_schema:
  type: object
  required: [customer, subject, message]
  properties:
    customer: {type: object}
    subject: {type: string}
    message: {type: string}
events:
  - {id: solved, kind: end}
  - {id: no_feedback, kind: end}
tasks:
  - id: answer
    description: Read the request, and write a reply that the customer can act on.
    pool: desk
    manual: true
    duration: 8s # as in the demo; a real desk takes minutes
    input:
      subject: data.subject
      message: data.message
      customer: data.customer
      our_last_reply: previous.answer.?reply.orValue(null)
    output_schema:
      type: object
      required: [reply, cause, call_back]
      properties:
        reply: {type: string, minLength: 10, title: Reply to the customer}
        cause: {enum: [hardware, software, access, other]}
        call_back: {type: boolean, title: "Should you call them afterwards?"}
        minutes: {type: integer, minimum: 1, title: Minutes spent}
        visit:
          type: object
          description: Only if someone has to go there.
          required: [day, room]
          properties:
            day: {type: string, format: date}
            room: {type: string, maxLength: 40}
  - {id: one_hour, sleep: 1h, until: [answer]}
  - id: tell_lead
    after: [one_hour]
    pool: messages
    input: {subject: data.subject}
    duration: 20ms
  - id: send_reply
    after: [answer]
    pool: messages
    input: {to: data.customer, text: outputs.answer.reply}
    duration: 20ms
  - id: call_customer
    description: Call the customer, as you promised, and note what they said.
    after: [send_reply]
    bypass_if: "!outputs.answer.call_back"
    pool: desk
    manual: true
    assignee: workers.answer # whoever wrote the reply
    input: {customer: data.customer, your_reply: outputs.answer.reply}
    output_schema:
      type: object
      required: [reached]
      properties:
        reached: {type: boolean, title: "Did you reach them?"}
        note: {type: string}
  - id: feedback
    after: [call_customer]
    signal: {name: feedback, timeout: 3d, early: false}
    duration: 2s
    output_schema:
      type: object
      required: [solved]
      properties:
        solved: {type: boolean, title: "Is it solved?"}
        comment: {type: string}
    emits:
      - {back_to: answer, when: "!outputs.feedback.solved", at_most: 3}
      - solved
      - {event: no_feedback, on_error: true}
