"""Parsers of the code in a call's arguments, behind the functions `shell()` and `sql()`. They never run it."""
