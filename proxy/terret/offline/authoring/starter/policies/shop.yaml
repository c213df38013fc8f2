# yaml-language-server: $schema=terret.schema.json
# An example to change or delete. `terret check` finds errors in it, and `terret test` runs shop.test.yaml.
version: 1

# It applies only to requests that offer all of these tools.
match:
  tools: [get_order, refund_order]

# What the model is told about its tools, and held to.
contract:
  tools:
    refund_order:
      note: Amounts are in cents.
      parameters:
        amount: {minimum: 1}

# What to remember from tool results.
facts:
  order: {from: get_order, key: args.id}

# Calls to withhold. `retry` tells the model why and asks again; `deny` also never lets the call through.
guards:
  - name: read-before-refund
    tool: refund_order
    require: called('get_order', 'id')
    effect: retry
    say: Look up order {{ args.id }} before you refund it.

  - name: refund-within-total
    tool: refund_order
    when: args.amount > facts.order[args.id].total
    effect: retry
    say: A refund cannot be more than the order's total, {{ facts.order[args.id].total }}.
