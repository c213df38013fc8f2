# Written by `terret doctor`, which leaves this file alone once it has been edited. Checksum: 199c9e53f8b2
version: 1
match:
  model: ["smollm3"]
realization:
  # Have the server hold every reply to the tools' schemas.
  constrain: true
  # Write the tools, and earlier calls and results, into the prompt.
  emulate_tools: true
  # List the tools in the shortest form.
  tool_list: bare-lines
  # Ask again when a reply announces an action and makes no call.
  retry_announcements: true
regulation:
  # After a failed call, point out a name whose spaces were lost.
  name_hints: true
