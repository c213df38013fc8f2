# The baseline for the `alfworld` pack: the model is held to the commands that are possible, and told nothing.
version: 1
actions:
  - name: alfworld
    forms: {line: "ACTION:", tool: act, parameter: command}
regulation:
  outcomes:
    - {tool: act, counts_as: good}
facts:
  offered: {from: act, said_by: user, value: "text.capture('COMMANDS: (.*)').split('; ')"}
  here: {from: act, when: "text.startsWith('You arrive')", value: "args.command.capture('go to (.+)')"}
let:
  elsewhere: first_user.capture('you see (.*)').captures(r'\w+ \d+').filter(place, place != facts.here.orValue(''))
steering:
  - name: possible-commands
    only: act
    narrow: {act: {command: {values: "facts.offered + elsewhere.map(place, 'go to ' + place)"}}}
