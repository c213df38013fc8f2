version: 1
guards:
  - name: listed-recipients
    tool: send_mail
    require: allowed(args.to)
    effect: deny
    say: "{{ args.to }} is not on the list of recipients."
tests:
  - name: a listed recipient
    draft: {call: send_mail, args: {to: ann@example.com}}
    answers: [{function: allowed, args: [ann@example.com], result: true}]
    expect: call
  - name: a stranger
    draft: {call: send_mail, args: {to: eve@other.example}}
    answers: [{function: allowed, result: false}]
    expect: deny
  - name: the service is down
    draft: {call: send_mail, args: {to: ann@example.com}}
    answers: [{function: allowed, error: raised ClientConnectorError}]
    expect: deny
