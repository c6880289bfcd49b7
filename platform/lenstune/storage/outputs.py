"""Outputs that appear whole or not at all, and never replace what is not theirs."""

import json
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lenstune.errors import UserError
from lenstune.storage.copies import own_folder, scratch
from lenstune.storage.litter import is_litter
from lenstune.storage.replacing import finish_replacing, replace_together, upload_all
from lenstune.storage.s3_path import S3Path
from lenstune.storage.scratch import EARLIER, NEW, partial_name, scratch_beside, sweep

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
    _refuse_folder(path)
    if isinstance(path, S3Path):
        with scratch() as folder:
            yield folder / path.name
            path.upload(folder / path.name)
        return
    with scratch_beside(path.resolve()) as folder:
        yield folder / NEW
        _keep_mode(path, folder / NEW)
        (folder / NEW).replace(path.resolve())


@contextmanager
def staged_files(*paths: Path) -> Iterator[list[Path]]:
    """A table and the files beside it, last its card. It never lies beside another's card."""
    if isinstance(card := paths[-1], S3Path):
        for path in paths:
            _refuse_folder(path)
        with scratch() as folder:
            files = {path.name: folder / path.name for path in paths}
            yield list(files.values())
            replace_together(card, files)
        return
    sweep(paths[0].resolve().parent)
    with ExitStack() as stack:
        yield [stack.enter_context(staged_file(path)) for path in paths]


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
    finish_replacing(marker := path / contents[0])
    found = {file for file in _files(marker) if not is_litter(file, path)}
    ours = found & {entry for pattern in (*contents, UPLOADING) for entry in path.glob(pattern)}
    marked = path / UPLOADING in ours or (marker in ours and _is_genuine(marker, ours))
    if foreign := found - ours if marked else found:
        raise UserError(
            f"{path} holds {min(foreign).relative_to(path)}, which this command did not write. "
            "Choose a new or empty folder."
        )
    _refuse_fixed(path)


@contextmanager
def staged_folder(path: Path, contents: Sequence[str]) -> Iterator[Path]:
    """A hidden folder to fill, which becomes `path` if the block succeeds."""
    check_replaceable(path, contents)
    if isinstance(path, S3Path):
        with scratch() as folder:
            yield folder
            check_replaceable(path, contents)
            _upload(folder, path / contents[0])
        return
    path = path.resolve()
    sweep(path.parent)
    with scratch_beside(path) as folder:
        (folder / NEW).mkdir()
        _keep_mode(path, folder / NEW)
        yield folder / NEW
        check_replaceable(path, contents)
        if path.exists():
            path.rename(folder / EARLIER)
        (folder / NEW).rename(path)


def discard_folder(path: Path, marker: str) -> Path:
    """Make an output cease to be one, in a single step. Returns what is left for `remove`."""
    if not isinstance(path, S3Path):
        return path.rename(partial_name(path))
    write_text(path / UPLOADING, "")
    (path / marker).unlink()
    return path


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")


def _refuse_fixed(folder: Path) -> None:
    """No rename can replace a mounted disk, and a shell would be left in the deleted folder."""
    if isinstance(folder, S3Path):
        return
    if (mounted := folder.resolve().is_mount()) or folder.samefile("."):
        raise UserError(
            f"{folder.resolve()} is {'a mount point' if mounted else 'the current folder'}, which "
            "an output cannot replace. Name a new folder inside it."
        )


def _keep_mode(earlier: Path, new: Path) -> None:
    """What its owner has closed to others stays closed. Some disks have no modes to set."""
    with suppress(OSError):
        new.chmod(stat.S_IMODE(earlier.stat().st_mode) | stat.S_IWUSR)


def _files(marker: Path) -> set[Path]:
    """All in the marker's folder, without the hidden folders that `storage` names after it."""
    folder = marker.parent
    if isinstance(folder, S3Path):
        found: set[Path] = {*folder.files()}
    else:
        found = {entry for entry in folder.rglob("*") if entry.is_symlink() or not entry.is_dir()}
    bookkeeping = [folder / f".{marker.name}.{kind}" for kind in ("incoming", "readers")]
    return {file for file in found if not any(map(file.is_relative_to, bookkeeping))}


def _is_genuine(marker: Path, ours: set[Path]) -> bool:
    """Anyone may have a manifest.json or a catalogue.fits. Ours is a card, or is never alone."""
    if marker.suffix != ".json":
        return len(ours) > 1
    try:
        return "format_version" in json.loads(marker.read_bytes())
    except (ValueError, TypeError):
        # It may be ours and damaged, and the cure for that is to make the output again.
        return len(ours) > 1


def _upload(folder: Path, marker: S3Path) -> None:
    target = marker.parent
    files = {str(f.relative_to(folder)): f for f in folder.rglob("*") if f.is_file()}
    stale = {str(file.relative_to(target)) for file in _files(marker)} - files.keys()
    if marker.is_file():
        replace_together(marker, files, stale)
        return
    # With no earlier output to keep, the files go straight to their places, and the marker last.
    write_text(target / UPLOADING, "")
    for name in stale - {UPLOADING}:
        (target / name).unlink()
    upload_all({target / name: file for name, file in files.items() if name != marker.name})
    marker.upload(files[marker.name])
    (target / UPLOADING).unlink()
