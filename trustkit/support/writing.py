"""Write a page to a file, so that a failure leaves the old file as it was."""

import os
import secrets
import shutil
from pathlib import Path

_HTML_SUFFIXES = (".html", ".htm")


def html_target(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, checked before any time is spent on its content."""
    named = Path(path).expanduser()
    target = named.resolve()  # so that a link stays a link
    if target.is_dir():
        raise IsADirectoryError(f"path must name a file, but {path} is a folder. Add a file name.")
    if named.suffix.lower() not in _HTML_SUFFIXES:
        raise ValueError(
            f"path must end in .html, since a web page is written, but is {named.name!r}. "
            "For a picture or a PDF, open that page in a browser, and capture or print it."
        )
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Create it first.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only. Choose another name.")
    return target


def write_whole(target: Path, text: str) -> None:
    """Write a draft beside the target, which takes the target's name only once it is complete."""
    draft = target.with_name(f".trustkit-{secrets.token_hex(8)}.part")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
