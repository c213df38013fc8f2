# yaml-language-server: $schema=terret.schema.json
# Each rule of alfworld.yaml, in rooms made up for these tests.
version: 1
tests:
  - name: the search is the model's to lead
    history:
      - &prompt {system: "You do a task in a household. Reply with one line:\nACTION: command"}
      - &wash
        user: |-
          You are in a room. Looking around, you see a drawer 1, a shelf 1, a shelf 2, and a sinkbasin 1.

          Your task is to: put a clean cup in drawer.
          COMMANDS: inventory; look
    draft: &to_shelf {assistant: "ACTION: go to shelf 1"}
    expect: call
    told: "Find a cup. Go to the likeliest place that you have not searched: drawer, shelf, sinkbasin."
  - name: looking is no use
    history: [*prompt, *wash]
    draft: {assistant: "ACTION: look"}
    expect: retry
    guard: search
  - name: a place that the room lacks is impossible
    history: [*prompt, *wash]
    draft: {assistant: "ACTION: go to fridge 1"}
    expect: retry
    guard: search
  - name: a place is not searched twice
    history:
      - *prompt
      - *wash
      - *to_shelf
      - &bare {user: "You arrive at loc 1. You see nothing.\nCOMMANDS: look"}
      - assistant: "ACTION: go to shelf 2"
      - *bare
    draft: *to_shelf
    expect: retry
    guard: search
  - name: what is closed has not been searched
    history:
      - *prompt
      - *wash
      - &to_drawer {assistant: "ACTION: go to drawer 1"}
      - &closed {user: "You arrive at loc 2. The drawer 1 is closed.\nCOMMANDS: look; open drawer 1"}
    draft: {assistant: "ACTION: close drawer 1"}
    expect: retry
    guard: look-inside
    told: "Next: open drawer 1"
  - name: advice does not bind the model
    history:
      - *prompt
      - *wash
      - *to_shelf
      - &cup
        user: |-
          You arrive at loc 1. On the shelf 1, you see a cupcake 1, and a cup 1.
          COMMANDS: look; take cupcake 1 from shelf 1; take cup 1 from shelf 1
    draft: {assistant: "ACTION: take cupcake 1 from shelf 1"}
    expect: call
    told: "Next: take cup 1 from shelf 1"
  - name: a cup is cleaned before it is put away
    history:
      - *prompt
      - *wash
      - *to_shelf
      - *cup
      - &take {assistant: "ACTION: take cup 1 from shelf 1"}
      - &taken {user: "You pick up the cup 1 from the shelf 1.\nCOMMANDS: look; put cup 1 in/on shelf 1"}
    draft: {assistant: "ACTION: clean cup 1 with sinkbasin 1"}
    expect: retry
    guard: follow-the-lead
    told: "Next: go to sinkbasin 1"
  - name: the place to put it is opened first
    history:
      - *prompt
      - *wash
      - *to_shelf
      - *cup
      - *take
      - *taken
      - assistant: "ACTION: clean cup 1 with sinkbasin 1"
      - user: "You clean the cup 1 using the sinkbasin 1.\nCOMMANDS: look"
      - *to_drawer
      - *closed
    draft: {assistant: "ACTION: put cup 1 in/on drawer 1"}
    expect: retry
    guard: do-what-is-due
    told: "Next: open drawer 1"
  - name: the first of two things stays where it was put
    history:
      - *prompt
      - user: "Around, you see a shelf 1, and a desk 1.\nYour task is to: put two cup in shelf.\nCOMMANDS: look"
      - assistant: "ACTION: move cup 1 to shelf 1"
      - user: "You move the cup 1 to the shelf 1.\nCOMMANDS: take cup 1 from shelf 1"
    draft: {assistant: "ACTION: go to desk 1"}
    expect: call
    told: Find a cup.
  - name: a lamp that was passed is remembered
    history:
      - *prompt
      - user: "Around, you see a shelf 1, and a desk 1.\nYour task is to: look at cup under the desklamp.\nCOMMANDS: look"
      - assistant: "ACTION: go to desk 1"
      - user: "You arrive at loc 3. On the desk 1, you see a desklamp 1.\nCOMMANDS: use desklamp 1"
      - *to_shelf
      - *cup
      - *take
      - *taken
    draft: {assistant: "ACTION: go to desk 1"}
    expect: call
    told: "Next: go to desk 1"
  - name: a command that has just done nothing is not given again
    history:
      - *prompt
      - user: "Around, you see a shelf 1, and a desk 1.\nYour task is to: put a cup in desk.\nCOMMANDS: look"
      - *to_shelf
      - *bare
      - &to_desk {assistant: "ACTION: go to desk 1"}
      - user: "Nothing happens.\nCOMMANDS: take pen 1 from shelf 1"
    draft: *to_desk
    expect: retry
    guard: any-useful-command
