"""One turn, with no I/O. Begin at `turn.py`.

It takes its parts in this order: `layers` and `context_window` edit the request, `gate` holds back a stream's calls,
`rejections` sets aside replies that cannot be trusted, `branch` and `decoding` shape a retry, `release` chooses what
the client gets, and `delivery` sends it.
"""
