workflow: order
use: ../workflows
defaults:
  data:
    customer: C-7
    address: 1 Mill Lane
    total: 80
    items: [{sku: bolt, quantity: 2}, {sku: nut, quantity: 4}]
  tasks:
    charge: {output: {paid: true}}
    shipment.book_carrier: {output: {tracking: T-1}}
tests:
  - name: a small order is shipped without screening
    expect:
      path: [reserve, charge, ship, send_receipt]
      outcome: shipped
      tasks:
        screen: bypassed
        send_receipt: {input: {carrier: {tracking: T-1}}}

  - name: a charge that times out is tried again
    tasks:
      charge: [{takes: 1m}, {output: {paid: true}}]
    expect:
      tasks:
        charge: {attempts: 2}

  - name: a declined card releases the stock
    data: {total: 500}
    tasks:
      charge: {output: {paid: false}}
    expect:
      status: failed
      outcome: card_declined
      undone: [charge, reserve]

  - name: an order that finds no carrier is taken back
    tasks:
      shipment.book_carrier: []
    expect:
      status: failed
      undone: [ship, charge, reserve]
      tasks:
        refund: {input: {input: {amount: 80}}}

  - name: an order can be cancelled while it is shipped
    tasks:
      ship: {takes: 1d}
    commands:
      - {at: 1h, do: cancel}
    expect: {status: cancelled, undone: [ship, charge, reserve]}
