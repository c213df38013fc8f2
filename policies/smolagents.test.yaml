version: 1
tests:
  - name: code that the agent's stop sequence left open is an action
    history: &begun
      - system: The code sequence must be opened with '<code>', and closed with '</code>'.
      - user: Add 2 and 3.
    draft: [{assistant: "Thought: I will add them.\n<code>\nprint(2 + 3)\n"}]
    expect: call
    repaired: [{call: python_interpreter, args: {code: print(2 + 3)}}]

  - name: several blocks are one script
    history: *begun
    draft: [{assistant: "<code>a = 2</code> and then <code>print(a + 3)</code>"}]
    expect: call
    repaired: [{call: python_interpreter, args: {code: "a = 2\n\nprint(a + 3)"}}]

  - name: an answer in words is asked for again, as code
    history: *begun
    draft: [{assistant: The sum is 5.}]
    expect: retry
    told: [<code> CODE </code>]

  - name: with Markdown tags, a fence is the action
    history:
      - system: The code sequence must be opened with '```python', and closed with '```'.
      - user: Add 2 and 3.
    draft: [{assistant: "```python\nfinal_answer(5)\n```"}]
    expect: call
    repaired: [{call: python_interpreter, args: {code: final_answer(5)}}]
