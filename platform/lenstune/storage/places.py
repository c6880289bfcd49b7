"""What differs between a path on a disk and one on the store."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import gethostname

from lenstune.errors import UserError, log
from lenstune.storage.copies import scratch, using_own_folder
from lenstune.storage.litter import LITTER_FOLDERS
from lenstune.storage.s3_path import SCHEME, S3Path

__all__ = [
    "borrowed",
    "common_folder",
    "file_state",
    "locate",
    "matching",
    "on_disk",
    "remove",
    "require_disk",
    "require_visible",
    "size_of",
    "visible_files",
]


def locate(text: str | Path) -> Path:
    """The path that a user means. `Path` alone would take an S3 address for a local folder."""
    parts = Path(text).parts
    if not parts or parts[0].lower() != SCHEME:
        # `Path.expanduser` fails on a name such as ~old.fits.
        return Path(os.path.expanduser(text))  # noqa: PTH111
    if len(parts) < 2 or set(":@*?[") & set(parts[1]):
        raise UserError(
            "Write an S3 address as s3://BUCKET/PATH. The host goes in AWS_ENDPOINT_URL, and the "
            "keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return S3Path(SCHEME, *parts[1:])


def require_disk(path: Path, cure: str) -> Path:
    if isinstance(path, S3Path):
        raise UserError(f"{path} cannot be on S3. {cure}")
    return path


def require_visible(folder: Path, what: str) -> None:
    """For a worker, whose node may lack a folder that the driver has."""
    if not folder.is_dir():
        raise UserError(
            f"The node {gethostname()} cannot see {folder}. Put {what} on a file system that all "
            "nodes share, or on S3."
        )


def on_disk(path: Path) -> Path:
    """The file itself, or this machine's copy of it, which is fetched once and kept."""
    return Path(os.fspath(path))


@contextmanager
def borrowed(path: Path) -> Iterator[Path]:
    """The file or folder itself, or a copy for the block. Kept, tiles would fill a disk."""
    if not isinstance(path, S3Path):
        yield path
        return
    with scratch() as folder:
        for file in [path] if path.is_file() else path.files() or [path]:
            copy = folder.joinpath(*file.parts[len(path.parts) - 1 :])
            with using_own_folder():
                copy.parent.mkdir(parents=True, exist_ok=True)
                file.download(copy)
        yield folder / path.name


def matching(pattern: Path) -> list[Path]:
    """What a shell would find, with `**` for folders at any depth.

    Brackets are also common in names. So the part of `pattern` that exists is taken as it is, and
    so are all its brackets if it would otherwise find nothing.
    """
    places = (pattern, *pattern.parents)
    root = next(place for place in places if not glob.has_magic(str(place)) or place.exists())
    if root == pattern:
        return [root] if root.exists() else []
    rest = str(pattern.relative_to(root))
    found = _matching_in(root, rest)
    return found if found or "[" not in rest else _matching_in(root, rest.replace("[", "[[]"))


def _matching_in(root: Path, pattern: str) -> list[Path]:
    if not isinstance(root, S3Path):
        return [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    named = {*root.parts, *Path(pattern).parts}
    return [p for p in root.glob(pattern) if all(n[0] != "." or n in named for n in p.parts)]


def visible_files(folder: Path) -> list[Path]:
    """At any depth, without those that a file manager hides."""
    hidden = (".", *LITTER_FOLDERS)
    if isinstance(folder, S3Path):
        depth = len(folder.parts)
        return [f for f in folder.files() if not any(p.startswith(hidden) for p in f.parts[depth:])]
    found = []
    for parent, folders, names in folder.walk(on_error=_warn_unlisted, follow_symlinks=True):
        shown = (name for name in folders if not name.startswith(hidden))
        folders[:] = [name for name in shown if not _leads_back(parent / name, folder)]
        found += [parent / name for name in names if not name.startswith(hidden)]
    return found


def _leads_back(link: Path, top: Path) -> bool:
    """Whether it names a folder on the way down to it, whose files would be found over and over."""
    passed = (up for up in link.parents if up.is_relative_to(top))
    return link.is_symlink() and any(up.resolve().is_relative_to(link.resolve()) for up in passed)


def _warn_unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError) and Path(error.filename).name != "lost+found":
        log.warning("warning: the files in %s are left out: %s.", error.filename, error.strerror)


def common_folder(files: list[Path]) -> Path:
    return locate(os.path.commonpath([*{str(file.parent) for file in files}]))


def file_state(path: Path) -> tuple[object, ...]:
    """Something that changes whenever the file does."""
    if isinstance(path, S3Path):
        return (path.version(),)
    # A copy can keep the size and the time of modification, but not the time of change.
    found = path.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def size_of(path: Path) -> int:
    """In bytes. It follows no link, and passes over files that a running search has just moved."""
    if isinstance(path, S3Path):
        return path.version().size if path.is_file() else sum(path.files().values())
    folder = path.is_dir() and not path.is_symlink()
    inside = (parent / name for parent, _, names in path.walk() for name in names)
    total = 0
    for file in inside if folder else [path]:
        with suppress(OSError):
            total += file.lstat().st_size
    return total


def remove(path: Path) -> None:
    """A file, a link or a whole folder, if it is there."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
    elif isinstance(path, S3Path):
        # Last the hidden file that says whose the others are.
        for file in sorted(path.files(), key=lambda file: file.name.startswith(".")):
            file.unlink()
    else:
        shutil.rmtree(path)
