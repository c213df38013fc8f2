"""The learned controller on simulated worlds: `python -m bench.controller --help`."""
