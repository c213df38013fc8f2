# yaml-language-server: $schema=terret.schema.json
# For smolagents' CodeAgent, which runs the Python in the model's text. Guards know it as `python_interpreter`, and read
# `args.code`. The tests are in smolagents.test.yaml.
version: 1

match: {actions: [smolagents, smolagents-markdown]}

actions:
  - name: smolagents
    prompt: "code sequence must be opened with '<code>'"
    forms:
      # The agent stops the model at the closing tag, and adds that itself.
      - &code
        tool: python_interpreter
        pattern: (?s)<code>(?P<code>.*?)(?:</code>|\z)
        write: "<code>\n{code}\n</code>"
      - {tool: python_interpreter, pattern: '(?s)```(?:python|py)(?P<code>.*?)\n```', write: "```python\n{code}\n```"}
      # Failing those, it runs the whole reply if that is Python. With its tag added, only one that ends in a comment is.
      - &bare
        tool: python_interpreter
        pattern: '(?s)\A(?P<code>.*#[^\n]*(?:(?:</code>|```)[\s\v\x1c-\x1f\x85\p{Z}]*)?)\z'
        write: '{code}'
    several: join
    stop: &stop ["\nCalling tools:", "\nObservation:"]
    results: &results
      output: (?s)\A(?:Call id:\s\S+\s+)?(?:Observation:\s*(?:Execution logs:\s*)?)?(.*?)(?:\s*Last output from code snippet:\nNone)?\z

  # With code_block_tags="markdown".
  - name: smolagents-markdown
    prompt: "code sequence must be opened with '```python'"
    forms:
      - {tool: python_interpreter, pattern: '(?s)```python(?P<code>.*?)(?:```|\z)', write: "```python\n{code}\n```"}
      - {tool: python_interpreter, pattern: '(?s)```py(?P<code>.*?)\n(?:```|\z)', write: "```py\n{code}\n```"}
      - *bare
    near_misses: [*code]
    several: join
    stop: *stop
    results: *results
