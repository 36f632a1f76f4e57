# The child of order.yaml. Its data is the `input` of the task that calls it.
# If the carrier cannot be booked within an hour, the shipment fails, and so the order is taken back.
name: shipment
description: Pack a parcel and book its carrier
events:
  - {id: no_carrier, kind: end, fail: true}
tasks:
  - id: pack
    pool: warehouse
    duration: 120ms
    undo: {task: unpack}
  - id: book_carrier
    pool: warehouse
    after: [pack]
    until: [patience]
    input: {address: data.address, parcel: outputs.pack}
    duration: 80ms
    interval: {min: 10ms} # the carrier allows 100 calls a second
    undo: {task: cancel_booking}
  - {id: patience, after: [pack], sleep: 1h, until: [book_carrier], emits: [no_carrier]}
