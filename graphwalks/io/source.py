"""Loading of paths and file objects: decompression, archives, size limits and text decoding."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy import tarfile
lazy import zipfile

from graphwalks.core.errors import (
    FileFormatError,
    GraphwalksError,
    InputError,
    Remedy,
    TooLargeError,
    suggest_options,
)
from graphwalks.core.formatting import format_items, format_value, truncate_text

type File = str | os.PathLike[str] | IO[str] | IO[bytes]

MAX_BYTES = 4 * 2**30
MIN_DECOMPRESSION_LIMIT_BYTES = 256 * 2**20
MAX_COMPRESSION_RATIO = 50
COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}

_READ_BLOCK_BYTES = 2**22
_MAGIC_BYTES = {
    ".gz": (b"\x1f\x8b",),
    ".bz2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    ".xz": (b"\xfd7zXZ\x00",),
    ".zst": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # pzstd begins with a skippable frame.
}
_ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_MANIFEST = "[Content_Types].xml"
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_AUXILIARY_FILE_PREFIXES = ("readme", "license", "licence", "meta.", "ent.", "rel.", ".")


@dataclass(frozen=True)
class Source:
    """The decompressed content of a file."""

    name: str
    """The base name, for messages."""
    inner_name: str
    """The name without a compression suffix, or the archive member's name, for format detection."""
    content: bytes | str
    path: Path | None
    max_bytes: int = MAX_BYTES
    """The limit on the size of the content after any decompression."""
    member: str | None = None
    """The `member` option unless it selected a file in an archive; it may name a variable."""

    @property
    def is_workbook(self) -> bool:
        content = self.content
        is_zip = isinstance(content, bytes) and content.startswith(_ZIP_SIGNATURE)
        return is_zip and _WORKBOOK_MANIFEST.encode() in self.get_bytes()

    @property
    def extension(self) -> str:
        return get_extension(self.inner_name)

    def decode_text(self, encoding: str = "utf-8") -> str:
        """Decode the content, strip any byte-order mark and normalize line endings to ``\\n``."""
        text = self.content if isinstance(self.content, str) else self._decode(encoding)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self._make_encoding_error(f"this is not {encoding} text", line)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.removeprefix("\ufeff")

    def get_bytes(self) -> bytes:
        """Return the content of a binary format."""
        if isinstance(self.content, str):
            raise self.make_error("this format is binary", "open the file in binary mode")
        return self.content

    def check_inflated_size(self, byte_count: int) -> None:
        """Enforce the decompression limit on a size that the content declares or inflates to."""
        _check_size_limit(byte_count, self.max_bytes, self.name, "save it without compression")

    def format_location(self, line: int | None) -> str:
        return f"{self.name}, line {line}" if line else self.name

    def make_error(
        self, cause: str, *remedies: Remedy | str, line: int | None = None
    ) -> FileFormatError:
        """Return a `FileFormatError` prefixed with the file name and `line`."""
        return FileFormatError(f"{self.format_location(line)}: {cause}", *remedies, line=line)

    def find_sidecar(self, extension: str) -> Path | None:
        """Return the path of the file with the same stem and this `extension`, if it exists."""
        if self.path is None or not self.path.name:
            return None
        sidecar_path = get_sidecar_path(self.path.parent / self.inner_name, extension)
        return sidecar_path if sidecar_path.is_file() else None

    def _decode(self, encoding: str) -> str:
        assert isinstance(self.content, bytes)
        try:
            return self.content.decode(encoding)
        except UnicodeDecodeError as error:
            cause = f"the byte 0x{error.object[error.start]:02x} is not {encoding} text"
            raise self._make_encoding_error(
                cause, len(error.object[: error.start + 1].splitlines())
            ) from None
        except LookupError, TypeError, ValueError:
            cause = f"must name a text encoding, not {format_value(encoding)}"
            raise InputError(cause, argument="encoding") from None

    def _make_encoding_error(self, cause: str, line: int) -> FileFormatError:
        """Return an error whose advice fits the content; no other encoding is ever tried."""
        name = "utf-16"
        if isinstance(self.content, bytes) and not self.content.startswith(
            (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        ):
            if _CONTROL_BYTE.search(self.content):
                return self.make_error(
                    "this is a binary file in an unknown format",
                    suggest_options("if it is text, name its encoding with {}", encoding=...),
                )
            name = "cp1252"
        return self.make_error(
            cause, suggest_options("name its encoding, such as {}", encoding=name), line=line
        )


def get_extension(name: str) -> str:
    return PurePosixPath(name).suffix.lower().lstrip(".")


def get_sidecar_path(path: Path, extension: str) -> Path:
    return path.parent / f"{Path(_strip_compression_suffix(path.name)).stem}.{extension}"


def load_source(path: File | Source, member: str | None = None) -> Source:
    """Load a path or file object. `member` selects a file in a zip or tar archive."""
    if isinstance(path, Source):
        return path
    is_open = hasattr(path, "read")
    if not (is_open or isinstance(path, str | os.PathLike)):
        raise InputError(f"expected a path or an open file, not {type(path).__name__}")
    raw_name = getattr(path, "name", None) if is_open else path
    has_name = isinstance(raw_name, str | os.PathLike)
    file_path = Path(os.path.expanduser(os.fsdecode(raw_name))) if has_name else None  # type: ignore[arg-type]
    name = file_path.name if file_path and file_path.name else "<input>"
    try:
        if is_open:
            content = _read_at_most(path, MAX_BYTES, name)  # type: ignore[arg-type]
        else:
            with open(file_path, "rb") as file:  # type: ignore[arg-type]
                file_size = os.fstat(file.fileno()).st_size
                _check_size_limit(file_size, MAX_BYTES, name)
                content = _read_at_most(file, MAX_BYTES, name, file_size)
    except GraphwalksError:
        raise
    except UnicodeError as error:
        raise FileFormatError(f"{name}: {error}", "open it with the right encoding") from None
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {file_path or name}: {reason}") from None
    if isinstance(content, str):
        return Source(name, _strip_compression_suffix(name), content, file_path)
    max_bytes = min(
        max(MIN_DECOMPRESSION_LIMIT_BYTES, MAX_COMPRESSION_RATIO * len(content)), MAX_BYTES
    )
    source = Source(name, _strip_compression_suffix(name), content, file_path, max_bytes, member)
    with wrap_parser_errors(name, "archive"):
        return _unpack_source(source)


@contextmanager
def wrap_parser_errors(name: str, description: str) -> Iterator[None]:
    """Convert any exception from a third-party parser of file `name` to `FileFormatError`."""
    try:
        yield
    except GraphwalksError, MemoryError:
        raise
    except Exception as error:
        reason = truncate_text(str(error), 200)
        raise FileFormatError(f"{name}: this is not a valid {description} ({reason})") from None


def _strip_compression_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in COMPRESSORS else name


def _unpack_source(source: Source) -> Source:
    data = source.get_bytes()
    for suffix, signatures in _MAGIC_BYTES.items():
        if data.startswith(signatures):
            with import_module(COMPRESSORS[suffix]).open(io.BytesIO(data)) as file:
                data = _read_at_most(file, source.max_bytes, source.name)
            source = replace(source, content=data)
            break
    if data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            names = [entry.name for entry in archive if entry.isfile()]
            source = _extract_member(source, names, archive.extractfile)
    return _unpack_zip(source, may_extract=True)


def _unpack_zip(source: Source, may_extract: bool) -> Source:
    """Extract a member of a zip archive. A workbook or an .npz file is only checked for size."""
    if not source.get_bytes().startswith(_ZIP_SIGNATURE):
        return source
    with zipfile.ZipFile(io.BytesIO(source.get_bytes())) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        names = [entry.filename for entry in entries]
        if _WORKBOOK_MANIFEST in names or {get_extension(name) for name in names} == {"npy"}:
            source.check_inflated_size(sum(entry.file_size for entry in entries))
            return source
        if not may_extract:
            raise source.make_error("this holds another archive", "unpack it first")
        return _unpack_zip(_extract_member(source, names, archive.open), may_extract=False)


def _extract_member(
    source: Source, names: list[str], open_member: Callable[[str], IO[bytes] | None]
) -> Source:
    selected = _select_member(source.name, names, source.member)
    content = _read_at_most(open_member(selected), source.max_bytes, source.name)
    return replace(source, inner_name=PurePosixPath(selected).name, content=content, member=None)


def _select_member(name: str, names: list[str], member: str | None) -> str:
    """Return `member`, or else the only archive entry that is not a readme, license or similar."""
    base_names = {entry: PurePosixPath(entry).name for entry in names}
    if member is not None:
        selected = [entry for entry in names if member in (entry, base_names[entry])]
    else:
        selected = [
            entry
            for entry in names
            if not base_names[entry].lower().startswith(_AUXILIARY_FILE_PREFIXES)
        ]
    if len(selected) != 1:
        cause = f"{name}: the archive holds {format_items(names, 10) or 'no file'}"
        raise FileFormatError(cause, suggest_options("choose one with {}", member=...))
    return selected[0]


def _read_at_most(file: IO[Any] | None, max_bytes: int, name: str, expected_size: int = 0) -> Any:
    """Read `file` to its end. A correct `expected_size` avoids copying the content."""
    assert file is not None
    blocks, size = [file.read(max(expected_size, _READ_BLOCK_BYTES))], 0
    while blocks[-1]:
        size += len(blocks[-1])
        _check_size_limit(size, max_bytes, name)
        blocks.append(file.read(_READ_BLOCK_BYTES))
    return blocks.pop().join(blocks)


def _check_size_limit(
    size: int, max_bytes: int, name: str, remedy: str = "unpack it first"
) -> None:
    if size > max_bytes:
        cause = f"{name}: the content exceeds the limit of {max_bytes >> 20:,} MiB"
        remedies = [f"if that is expected, {remedy}"] if max_bytes < MAX_BYTES else []
        raise TooLargeError(cause, *remedies)
