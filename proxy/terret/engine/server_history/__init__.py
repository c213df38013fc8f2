"""Conversations whose history the model server keeps, as with `previous_response_id`.

`cache.py` keeps Terret's own copy, so that layers see the whole conversation. `reconcile.py` writes only the part that
the server lacks, and makes up for a reply that the server kept in another form than the client got.
"""
