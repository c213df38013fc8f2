version: 1
contract:
  tools:
    refund_order:
      note: The amount is in cents, so $12.00 is 1200.
guards:
  - name: refund-limit
    tool: refund_order
    when: args.amount > 10000
    effect: deny
    say: Refunds above $100 need a manager. Use ask_manager.
