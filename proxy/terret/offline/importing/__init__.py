"""`terret import`.

`files` finds the records in a file. `formats`, `tau2` and `event_logs` make transcripts of them, whose messages
`entries` puts in a dialect's form. `transcripts` reads each as an episode, and `importer` stores them.
"""
