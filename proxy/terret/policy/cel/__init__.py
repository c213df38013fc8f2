"""CEL, the Common Expression Language, compiled to closures over plain JSON values.

Google's runtime copies all of its input before it evaluates, refuses `2 * 1.5`, and fails on any integer above
64 bits. Guards read a growing history, numbers as a model happened to write them, and facts that may be unknown, so
Terret evaluates CEL itself. The tests compare the two.
"""
