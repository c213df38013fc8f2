"""Snapshots of the policies and skills. Each policy and skill is stored once, however many snapshots have it."""

from msgspec import Raw
from sqlalchemy import Connection, select

from terret.core.jsontext import dumps, items, members
from terret.store import bulk
from terret.store.pieces import Pieces, joined, links
from terret.store.tables import snapshot_pieces, snapshots

_SMALLEST_PIECE = 100
_LEVELS = 2  # the snapshot's members, such as the list of skills, and then theirs
_READ_TOGETHER = 500


def write_snapshot(connection: Connection, digest: str, dumped: bytes) -> None:
    pieces = Pieces()
    outline = _cut(Raw(dumped), pieces, _LEVELS)
    new = pieces.keys() - bulk.present(connection, snapshot_pieces.c.digest, list(pieces))
    bulk.insert(connection, snapshot_pieces, [(key, pieces[key]) for key in sorted(new)], bulk.SKIP)
    bulk.insert(connection, snapshots, [(digest, outline)], bulk.SKIP)


def find_snapshot(connection: Connection, digest: str) -> bytes | None:
    if (outline := connection.scalar(select(snapshots.c.data).where(snapshots.c.digest == digest))) is None:
        return None
    pieces = Pieces()
    root, wanted = pieces.add(outline), links(outline)
    while wanted:
        some, wanted = wanted[:_READ_TOGETHER], wanted[_READ_TOGETHER:]
        for row in connection.execute(select(snapshot_pieces).where(snapshot_pieces.c.digest.in_(some))):
            pieces[row.digest] = row.data
            wanted += links(row.data)
    try:
        return joined(root, pieces)
    except KeyError:
        return None


def find_revision(connection: Connection, revision: str) -> bytes | None:
    digest = connection.scalar(
        select(snapshots.c.digest).where(snapshots.c.digest.startswith(revision, autoescape=True))
    )
    return find_snapshot(connection, digest) if digest else None


def _cut(value: Raw, pieces: Pieces, levels: int) -> bytes:
    """The value, or a link to it. A list that has not changed is then one link, and not one for each item."""
    data = bytes(value)
    if len(data) < _SMALLEST_PIECE:
        return data
    if levels and data.startswith(b"{"):
        cut = (dumps(name) + b":" + _cut(member, pieces, levels - 1) for name, member in members(value).items())
        data = b"{%b}" % b",".join(cut)
    elif levels and data.startswith(b"["):
        data = b"[%b]" % b",".join(_cut(item, pieces, levels - 1) for item in items(value))
    return pieces.link(data)
