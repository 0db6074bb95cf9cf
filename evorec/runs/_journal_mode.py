"""Which of SQLite's journals a file can have. Its write-ahead log needs shared memory, which a network lacks."""

import os
import re
from pathlib import Path

import psutil

from evorec.errors import InputError

_VARIABLE = "EVOREC_SQLITE_JOURNAL"
_NETWORK = re.compile(r"nfs|cifs|smb|afp|afs|9p|lustre|gpfs|beegfs|ceph|gluster|panfs|weka|dav|vboxsf|virtiofs|fuse\.")


def journal_mode(path: Path) -> str:
    if chosen := os.environ.get(_VARIABLE, "").strip().lower():
        if chosen not in ("wal", "delete"):
            raise InputError(f"{_VARIABLE} must be wal or delete. Correct or unset it.")
        return chosen
    return "delete" if _is_on_network(path.resolve()) else "wal"


def _is_on_network(path: Path) -> bool:
    if path.drive.startswith("\\\\"):
        return True
    mounts = [each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return mount is not None and (bool(_NETWORK.search(mount.fstype.lower())) or "remote" in mount.opts.split(","))
