"""Plain data that every other package shares.

A *request* is a dialect-free view of what the client sent, with its *transcript*. Layers answer it with *edits*.
The model answers with a *draft*. Layers make *repairs* to the draft and report *findings* on it. The controller
makes a *decision*. Each time the model is asked is an *attempt*, and a turn leaves one *record*.

What is made on every turn is a msgspec struct, which costs less CPU than a frozen dataclass. Change one with
`msgspec.structs.replace`: mypy does not catch `dataclasses.replace` on a struct.
"""
