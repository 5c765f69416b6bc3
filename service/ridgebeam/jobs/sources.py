"""The files under DATA_ROOT that a fit may read in place."""

from contextlib import suppress
from pathlib import Path

from ridgebeam.errors import InvalidInput


def find_source(pattern: str, root: Path | None) -> list[Path]:
    """The files that a path or a glob names, in order of name."""
    if root is None:
        raise InvalidInput("source_off", "source is off on this server: RIDGEBEAM_DATA_ROOT is not set.")
    with suppress(OSError, ValueError, RuntimeError):  # a bad pattern, or a loop of links
        real_root, wanted = root.resolve(), Path(pattern)
        if wanted.is_absolute():
            wanted = wanted.relative_to(root.absolute())
        if wanted.parts and ".." not in wanted.parts:
            if (real_root / wanted).is_file():
                found = [real_root / wanted]
            else:
                found = sorted(path for path in real_root.glob(str(wanted)) if not path.name.startswith("."))
            files = dict.fromkeys(path.resolve(strict=True) for path in found if not path.is_dir())
            if files and all(file.is_relative_to(real_root) and file.is_file() for file in files):
                return list(files)
    # One answer for every cause, so that it tells nothing of what lies outside.
    detail = f"source {pattern[:200]!r} must name one or more files, all of them inside DATA_ROOT."
    raise InvalidInput("source_not_found", f"{detail} For a folder's files, write folder/*.")
