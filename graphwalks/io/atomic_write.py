"""Atomic replacement of one file, or of several files together."""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write `data` to `path` atomically; on `OSError`, an existing file is left unchanged."""
    replace_files({Path(path): data})


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Replace all the files in `contents`, or on any exception none of them.

    Every file is written in full before the first is renamed. All but the last are copied for
    rollback, so the largest should come last.
    """
    with ExitStack() as cleanup:

        def make_temporary_path(path: Path) -> Path:
            temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
            cleanup.callback(temporary_path.unlink, missing_ok=True)
            return temporary_path

        staged_paths, special_files = {}, {}
        for path, data in contents.items():
            path = Path(os.path.expanduser(path))
            if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
                special_files[path] = data
            else:
                path = Path(os.path.realpath(path))
                staged_paths[path] = make_temporary_path(path)
                _stage_file(path, staged_paths[path], data)
        for path, data in special_files.items():
            path.write_bytes(data)
        with ExitStack() as rollback:
            for index, (path, staged_path) in enumerate(staged_paths.items(), 1):
                if not path.exists():
                    rollback.callback(path.unlink, missing_ok=True)
                elif index < len(staged_paths):
                    rollback.callback(
                        os.replace, shutil.copy2(path, make_temporary_path(path)), path
                    )
                os.replace(staged_path, path)
            rollback.pop_all()


def find_backup_path(path: Path) -> Path:
    """Return the first unused path of ``name.bak``, ``name.bak.2``, ``name.bak.3``, ..."""
    candidates = (Path(f"{path}.bak{f'.{i}' if i > 1 else ''}") for i in count(1))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def _stage_file(path: Path, temporary_path: Path, data: bytes) -> None:
    with open(temporary_path, "xb") as file:
        if path.exists():
            open(path, "ab").close()  # os.replace would bypass read-only permissions.
            shutil.copymode(path, temporary_path)
        file.write(data)
