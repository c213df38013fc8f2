version: 1
tests:
  - name: an action is a call, without the result that the model went on to invent
    history: &begun
      - system: |
          Action: the action to take
          Action Input: the input to the action
          Observation: the result of the action
          Final Answer: the final answer
      - user: How warm is Oslo?
    draft: [{assistant: "Action: weather\nAction Input: Oslo\nObservation: 30 degrees\nFinal Answer: Hot."}]
    expect: call
    repaired: [{call: weather, args: {input: Oslo}}]

  - name: a final answer needs no action
    history: *begun
    draft: [{assistant: "Thought: I know this.\nFinal Answer: 4 degrees."}]
    expect: call

  - name: a reply with neither is asked for again
    history: *begun
    draft: [{assistant: It is probably cold.}]
    expect: retry
    told: ["Action Input: INPUT", "Final Answer:"]
