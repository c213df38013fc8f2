"""Text actions: calls that an agent with no `tools` parses out of the model's text, in a syntax that a policy declares.

A *form* is one way to write an action, and a *syntax* is one agent's forms. Inside a turn, a draft keeps its whole
text, and also has the calls that the client would read in it. The layers judge those calls. If they change one, it is
written back into the text, and only the text is sent.
"""
