# yaml-language-server: $schema=terret.schema.json
# For an agent that plays ALFWorld's household games with `ACTION: command` lines, and is shown `COMMANDS: a; b`.
#
# It keeps track of the game, rules out commands that are impossible or known to be useless, and advises. Every rule
# allows the same commands, so following the advice, and choosing where to search, is left to the model.
# The tests are in alfworld.test.yaml.
version: 1

match: {actions: [alfworld], tools: [act]}

actions:
  - name: alfworld
    prompt: '(?s)\btask in a household\b.*\bACTION: command'
    forms: {line: "ACTION:", tool: act, parameter: command}
    several: first

regulation:
  # Every result lists the commands, so none may pass for an error, from which no fact is kept.
  outcomes:
    - {tool: act, pattern: ^Nothing happens, counts_as: empty}
    - {tool: act, counts_as: good}

facts:
  offered: {from: act, said_by: user, value: "text.capture('COMMANDS: (.*)').split('; ')"}
  here:
    from: act
    when: text.startsWith('You arrive')
    value: args.command.lowerAscii().capture('go to (.+)')
  visited:
    from: act
    key: args.command.lowerAscii().capture('^go to (.+)')
    value: "true"
  held:
    from: act
    when: text.matches('^You (?:pick up|put|move) ')
    value: text.capture(r'^You pick up the (\w+ \d+)')
  place_of:
    - {from: act, each: "text.captures(r'take (\\w+ \\d+) from (\\w+ \\d+)')", key: "item[0]", value: "item[1]"}
    - {from: act, each: "text.captures(r'^You (?:put|move) the (\\w+ \\d+) \\S+ the (\\w+ \\d+)')", key: "item[0]", value: "item[1]"}
    - {from: act, key: "text.capture(r'^You pick up the (\\w+ \\d+)')", value: null}
  treated:
    from: act
    key: text.capture(r'^You (?:clean|heat|cool) the (\w+ \d+)')
    value: text.capture(r'^You (\w+)')
  lamp: {from: act, when: "text.matches(r'you see .*\\bdesklamp \\d')", value: "text.capture(r'(?:On the|The) (\\w+ \\d+)')"}

let:
  # The task, such as "put a clean fork in drawer."
  task: >-
    first_user.capture('Your task is to: (.*)')
  wanted: task.capture(r'^(?:look at|\w+) (?:(?:an?|some|the|two|clean|hot|cool) )*(\w+)')
  goal: task.capture(r'(\w+)\W*$')
  treatment: >-
    task.matches(r'\bclean\b') ? 'clean' : task.matches(r'\b(?:heat|hot)\b') ? 'heat' : task.matches(r'\bcool\b') ? 'cool' : ''
  places: first_user.capture('you see (.*)').captures(r'\w+ \d+')

  # Where the game stands.
  offered: facts.offered
  held: facts.held.orValue('')
  has_it: held.startsWith(wanted + ' ')
  needs_lamp: has_it && goal == 'desklamp'
  needs_treating: has_it && treatment != '' && facts.treated[held].orValue('') != treatment
  found: facts.place_of.filter(thing, thing.startsWith(wanted + ' '))
  # Two things must go into the same place, so the first one settles which.
  begun: >-
    task.contains(' two ') ? found.map(thing, facts.place_of[thing]).filter(place, place.startsWith(goal + ' ')).slice(0, 1) : []
  destinations: "size(begun) > 0 ? begun : places.filter(place, place.startsWith(goal + ' '))"
  to_fetch: found.filter(thing, !(facts.place_of[thing] in begun))
  unsearched: places.filter(place, !(place in facts.visited))

  # The places that can help now. If there are none, the search goes on.
  leads: >-
    needs_lamp ? (known(facts.lamp) ? [facts.lamp] : [])
    : needs_treating ? places.filter(place, place.startsWith({'clean': 'sinkbasin', 'heat': 'microwave', 'cool': 'fridge'}[treatment]))
    : has_it ? destinations
    : to_fetch.map(thing, facts.place_of[thing])
  # The commands on offer that the task calls for.
  due: >-
    needs_lamp ? offered.filter(c, c.startsWith('use desklamp'))
    : needs_treating ? offered.filter(c, c.startsWith(treatment + ' '))
    : has_it ? offered.filter(c, c.matches('^(?:put|move) ') && destinations.exists(place, c.endsWith(' ' + place)))
      + offered.filter(c, destinations.exists(place, c == 'open ' + place))
    : held != '' ? offered.filter(c, c.matches('^(?:put|move) '))
    : offered.filter(c, to_fetch.exists(thing, c.startsWith('take ' + thing + ' ')))
  closed: "has_it ? [] : offered.filter(c, c.startsWith('open '))"

  # Looking changes nothing. While the search goes on, a place that was searched in vain is no use either.
  worth_a_visit: "size(leads) > 0 || held != '' && !has_it || size(unsearched) == 0 ? places : unsearched"
  just_failed: >-
    size(history) > 0 && history.last().text.startsWith('Nothing happens') ? history.last().args.command.lowerAscii() : ''
  useful: >-
    (offered.filter(c, !c.matches(r'^(?:look|inventory|help|examine|close|go to|)(?: |$)'))
      + worth_a_visit.filter(place, place != facts.here.orValue('')).map(place, 'go to ' + place))
    .filter(c, c != just_failed)
  ways_on: leads.map(place, 'go to ' + place).filter(c, c in useful)

steering:
  - name: do-what-is-due
    when: size(due) > 0
    say: "Next: {{ due[0] }}"
    only: act
    narrow: &useful {act: {command: {values: useful}}}
  - name: follow-the-lead
    when: size(ways_on) > 0
    say: "Next: {{ ways_on[0] }}"
    only: act
    narrow: *useful
  - name: look-inside
    when: size(closed) > 0
    say: "Next: {{ closed[0] }}"
    only: act
    narrow: *useful
  - name: search
    when: size(unsearched) > 0 && (held == '' || needs_lamp)
    say: >-
      Find a {{ needs_lamp ? goal : wanted }}. Go to the likeliest place that you have not searched:
      {{ unsearched.map(place, place.capture(r'\w+')).distinct() }}.
    only: act
    narrow: *useful
  - name: any-useful-command
    only: act
    narrow: *useful
