# The child of order.yaml. Its data is the `input` of the task that calls it.
name: shipment
description: Pack a parcel and book its carrier
tasks:
  - id: pack
    pool: warehouse
    duration: 120ms
    undo: {task: unpack}
  - id: book_carrier
    pool: warehouse
    after: [pack]
    input: {address: data.address, parcel: outputs.pack}
    duration: 80ms
    interval: {min: 10ms} # the carrier allows 100 calls a second
    undo: {task: cancel_booking}
