"""Asking an expert only where it matters.

A *run* is one rewarded episode of a task, read as a list of *moves*. Runs that stood in the same place share a
*decision*, and the different things that they did there are its *choices*. Decisions are ranked by what the choice
tells of the outcome. The top few become *questions*, an expert's *answers* become edits for evolve's judge, and the
turns at which runs went wrong become the *moments* of a routing file.
"""
