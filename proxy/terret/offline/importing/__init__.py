"""`terret import`: `files` finds the records in a file, `transcripts` reads each, and `importer` stores them."""
