"""File permissions: an output is accessible to no user who has no such access to its inputs."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GROUP_SHIFT = 3  # from the permission bits of others to those of the group
DEFAULT_FILE_MODE = 0o666
DEFAULT_DIRECTORY_MODE = 0o777


class PermissionLimit(NamedTuple):
    """The mode and the group ID of each input file. Without any, only the umask applies."""

    modes_and_groups: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_statuses(cls, statuses: Iterable[os.stat_result]) -> PermissionLimit:
        """Return the limit that the regular files among `statuses` set."""
        files = (status for status in statuses if stat.S_ISREG(status.st_mode))
        return cls(tuple((status.st_mode, status.st_gid) for status in files))

    def create_file(self, path: Path, replaced_paths: Iterable[Path] = ()) -> None:
        """Create the empty file `path`, which must not exist, within the limit.

        It inherits the mode of the last of `replaced_paths` that exists.
        """
        path.touch(DEFAULT_FILE_MODE & self._compute_mask(), exist_ok=False)
        status = path.stat()
        mode = status.st_mode
        for replaced_path in replaced_paths:
            with suppress(OSError):
                mode = _limit_group_bits(*_get_mode_and_group(replaced_path), status.st_gid)
        _change_mode(path, status, mode & self._compute_mask(status.st_gid))

    def create_directory(self, path: Path) -> None:
        """Create the directory `path` unless it exists. Only readers of the inputs can list it."""
        with suppress(FileExistsError):
            path.mkdir(DEFAULT_DIRECTORY_MODE & _add_search_bits(self._compute_mask()))
            status = path.stat()
            mask = _add_search_bits(self._compute_mask(status.st_gid)) | stat.S_ISGID
            _change_mode(path, status, status.st_mode & mask)

    def _compute_mask(self, group_id: int | None = None) -> int:
        """Return the permission bits that an output of the group `group_id` may have."""
        mask = 0o777
        for mode, input_group_id in self.modes_and_groups:
            mask &= _limit_group_bits(mode, input_group_id, group_id)
        return mask | stat.S_IRWXU  # the owner can write the output of a read-only input


NO_PERMISSION_LIMIT = PermissionLimit()


def _get_mode_and_group(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mode, status.st_gid


def _limit_group_bits(mode: int, group_id: int, output_group_id: int | None) -> int:
    """Members of another group than `group_id` have only the access that `mode` gives others."""
    if output_group_id in (None, group_id):
        return mode
    return mode & (~stat.S_IRWXG | (mode & stat.S_IRWXO) << GROUP_SHIFT)


def _add_search_bits(mask: int) -> int:
    return mask | (mask & 0o444) >> 2


def _change_mode(path: Path, status: os.stat_result, mode: int) -> None:
    if stat.S_IMODE(mode) != stat.S_IMODE(status.st_mode):
        with suppress(PermissionError):  # FAT and some network file systems have no modes
            path.chmod(stat.S_IMODE(mode))
