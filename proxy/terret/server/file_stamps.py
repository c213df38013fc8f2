"""Telling whether files have changed, by polling.

Change events miss too much: a file behind a link, a folder that was swapped, and everything on NFS.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISDIR

from terret.policy.library.discovery import skill_files

Stamps = dict[str, tuple[int, ...]]

_NEVER_LOADED = (".", "__pycache__", "node_modules")


def stamps_of(paths: Iterable[Path | str]) -> Stamps:
    """A stamp for each of these paths and for all that is below them. Any save changes one, even `cp -p`."""
    stamps: Stamps = {}
    ahead, visited = [str(path) for path in paths], set()
    while ahead:
        path = ahead.pop()
        try:
            status = os.stat(path)  # noqa: PTH116  (pathlib would double the time)
            identity = status.st_dev, status.st_ino
            if not S_ISDIR(status.st_mode):
                stamps[path] = *identity, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                continue
            stamps[path] = identity
            if identity not in visited:  # a link may lead back up
                visited.add(identity)
                with os.scandir(path) as entries:
                    ahead += sorted(entry.path for entry in entries if not entry.name.startswith(_NEVER_LOADED))
        except OSError as error:
            stamps[path] = (error.errno or 0,)
    return stamps


def skill_stamps(folder: Path) -> Stamps:
    """Only of the files that the loader takes, since a link in a cloned repository may lead to the whole disk."""
    try:
        found = skill_files(str(folder))
    except OSError as error:
        return {str(error.filename): (error.errno or 0,)}
    return stamps_of(entry.path for each in found for entry in (each.entry, *each.own_files.values()))
