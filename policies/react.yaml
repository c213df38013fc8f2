# yaml-language-server: $schema=terret.schema.json
# For ReAct agents that parse `Action:` and `Action Input:` lines, as LangChain's does. Guards know a call by the name
# after `Action:`, and read `args.input`, or the members of an input that is a JSON object. List your tools under
# `tools` to have names and arguments checked. The tests are in react.test.yaml.
version: 1

match: {actions: [react]}

actions:
  - name: react
    prompt: '(?ms)^Action: .*^Action Input: .*^Observation: .*^Final Answer: '
    forms: [{format: react}]
    answer: "Final Answer:"
    stop: ["\nObservation:"]
    results:
      output: (?s)\AObservation:\s*(.*?)(?:\s*Thought:\s*)?\z
