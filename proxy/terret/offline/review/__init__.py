"""Asking an expert only where it matters.

Runs of one task that stood in the same place share a *decision*, and the different things that they did there are its
*choices*. `decisions` ranks them by what the choice tells of the outcome, and the top few become `questions`. The
answers become `corrections` for evolve's judge, and the turns at which runs went wrong become a `routing` file.
"""
