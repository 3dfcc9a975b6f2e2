"""The corpora that may be fetched by name, from their makers."""

import atexit
import hashlib
import logging
import shutil
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from tqdm import tqdm

from .. import __version__
from ..errors import InputError
from ..files import atomic_path, is_writable
from .reader import Reader

logger = logging.getLogger(__name__)


def download_corpus(reader: Reader, folder: Path) -> Path:
    """Fetch the files that `folder` lacks. Each appears whole and checked, or not at all."""
    if not is_writable(folder) and not all((folder / file).exists() for file in reader.checksums):
        folder = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, folder)
    for file, checksum in reader.checksums.items():
        if not (folder / file).exists():
            _fetch(f"{reader.url}/{file}", checksum, folder / file)
    return folder


def _fetch(url: str, checksum: str, path: Path) -> None:
    logger.info("Downloading %s", url)
    request = Request(url, headers={"User-Agent": f"erc-graph/{__version__}"})
    by_hand = f"try again, or save the file yourself as {path}"
    with atomic_path(path) as scratch, scratch.open("w+b") as file:
        try:
            with (
                urlopen(request, timeout=30) as reply,
                tqdm.wrapattr(reply, "read", reply.length, desc=path.name, disable=None) as body,
            ):
                shutil.copyfileobj(body, file)
        except (OSError, HTTPException) as error:
            raise InputError(f"{url}: the download failed ({error}); {by_hand}") from None
        file.seek(0)
        if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
            raise InputError(f"{url}: the download has the wrong SHA-256 checksum; {by_hand}")
