"""Outputs that appear whole or not at all, and never replace what is not theirs."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from lenstune.errors import UserError
from lenstune.storage.copies import own_folder, scratch
from lenstune.storage.s3_path import S3Path

__all__ = [
    "UPLOADING",
    "check_free_space",
    "check_replaceable",
    "discard_folder",
    "staged_file",
    "staged_files",
    "staged_folder",
    "write_text",
]

# Marks a folder on S3 as ours while it is no whole output.
UPLOADING = ".uploading"


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` if the block succeeds."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if isinstance(path, S3Path):
        with scratch() as folder:
            yield Path(folder, path.name)
            path.upload(Path(folder, path.name))
        return
    staging = _hidden_sibling(path.resolve())
    try:
        yield staging
        staging.replace(path.resolve())
    finally:
        staging.unlink(missing_ok=True)


@contextmanager
def staged_files(first: Path, *others: Path) -> Iterator[list[Path]]:
    """A table and the files that describe it. It never lies beside those of another."""
    with ExitStack() as stack:
        yield [stack.enter_context(staged_file(path)) for path in (first, *others)]
        # Renames take no time, but an upload can be cut short. The first file is the last to land.
        if isinstance(first, S3Path):
            first.unlink()


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as staging:
        staging.write_text(text, encoding="utf-8")


def check_free_space(path: Path, needed: int, contents: str) -> None:
    """Refuse to write `needed` bytes at `path`, which is being staged, if they will not fit."""
    remote = isinstance(path, S3Path)
    if needed > (free := shutil.disk_usage(own_folder() if remote else path.resolve().parent).free):
        disk = "LENSTUNE_CACHE, where they are made," if remote else "its disk"
        raise UserError(
            f"{path}: {contents} need {needed / 1e9:,.1f} GB, and {disk} has "
            f"{free / 1e9:,.1f} GB free. Ask for fewer, or write to another disk."
        )


def check_replaceable(path: Path, contents: Sequence[str]) -> None:
    """Refuse `path` unless it is new, empty, or an earlier output of the same kind.

    `contents` holds a glob for everything that such an output has, at any depth. The first is the
    file that marks the kind.
    """
    if not path.exists():
        return
    if not path.is_dir():
        raise UserError(f"{path} is a file. Name a folder.")
    if isinstance(path, S3Path):
        found: set[Path] = {*path.files()}
    else:
        found = {entry for entry in path.rglob("*") if entry.is_symlink() or not entry.is_dir()}
    ours = {entry for pattern in (*contents, UPLOADING) for entry in path.glob(pattern)}
    marked = found & {path / contents[0], path / UPLOADING}
    if foreign := found - ours if marked else found:
        raise UserError(
            f"{path} holds {min(foreign).relative_to(path)}, which this command did not write. "
            "Choose a new or empty folder."
        )


@contextmanager
def staged_folder(path: Path, contents: Sequence[str]) -> Iterator[Path]:
    """A hidden folder to fill, which becomes `path` if the block succeeds."""
    check_replaceable(path, contents)
    if isinstance(path, S3Path):
        with scratch() as folder:
            yield Path(folder)
            check_replaceable(path, contents)
            _upload(Path(folder), path, contents[0])
        return
    path = path.resolve()
    staging, earlier = _hidden_sibling(path), _hidden_sibling(path)
    staging.mkdir()
    try:
        yield staging
        check_replaceable(path, contents)
        if path.exists():
            path.rename(earlier)
        staging.rename(path)
    finally:
        if earlier.exists() and not path.exists():
            earlier.rename(path)
        shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)


def discard_folder(path: Path, marker: str) -> Path:
    """Make an output cease to be one, in a single step. Returns what is left for `remove`."""
    if not isinstance(path, S3Path):
        return path.rename(_hidden_sibling(path))
    write_text(path / UPLOADING, "")
    (path / marker).unlink()
    return path


def _upload(folder: Path, target: S3Path, marker: str) -> None:
    """The store cannot rename a folder. So the file that marks an output goes first, and last."""
    earlier = set(target.files())
    discard_folder(target, marker)
    files = {target / f.relative_to(folder): f for f in folder.rglob("*") if f.is_file()}
    for stale in earlier - files.keys() - {target / UPLOADING}:
        stale.unlink()
    last = files.pop(target / marker)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(S3Path.upload, files, files.values()))
    (target / marker).upload(last)
    (target / UPLOADING).unlink()


def _hidden_sibling(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
