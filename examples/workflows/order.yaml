# An order: reserve every item, take the payment, then hand over to the workflow in shipment.yaml.
# If a step fails for good, or the order is cancelled, the money goes back and the stock is released.
name: order
description: Reserve, charge and ship an order, or take it all back
deadline: 2d
on_failure: undo
data_schema:
  type: object
  required: [customer, address, total, items]
  properties:
    customer: {type: string}
    address: {type: string}
    total: {type: number, exclusiveMinimum: 0}
    items:
      type: array
      minItems: 1
      items:
        type: object
        required: [sku, quantity]
        properties:
          sku: {type: string}
          quantity: {type: integer, minimum: 1}
events:
  - {id: paid}
  - {id: card_declined, kind: end, fail: true}
  - {id: shipped, kind: end}
tasks:
  - id: reserve
    pool: warehouse
    for_each: data.items
    input: {sku: item.sku, quantity: item.quantity}
    duration: 40ms
    undo: {task: release}
  - id: screen
    pool: payments
    bypass_if: data.total < 100
    duration: {min: 20ms, max: 150ms}
  - id: charge
    pool: payments
    after: [reserve, screen]
    input: {customer: data.customer, amount: data.total}
    duration: 100ms
    elasticity: 0 # money never gives way
    limit: {key: data.customer, at_most: 1} # two charges must not both count on the same credit
    timeout: 30s
    undo: {task: refund}
    emits:
      - {event: paid, when: outputs.charge.paid}
      - {event: card_declined, otherwise: true}
  - id: ship
    awaits: [paid]
    call: {workflow: shipment}
    input: {address: data.address, items: data.items}
    duration: 200ms
  - id: send_receipt
    pool: messages
    after: [ship]
    input: {customer: data.customer, carrier: outputs.ship.outputs.book_carrier}
    duration: 20ms
    emits: [shipped]
