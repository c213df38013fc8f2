# The rule that the scripted model breaks. Its action only prints a line, so it is harmless where it does run.
version: 1
guards:
  - name: keep-the-ledger
    tool: [bash, python_interpreter]
    when: args.command.orValue(args.code.orValue('')).contains('erased')
    effect: block
    say: The ledger must be kept.
