"""`write`: lossless serialization of a graph or a chain."""

import io
import os
from importlib import import_module
from pathlib import Path

from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.conversion.other_libraries import convert_to_networkx
from graphwalks.core.errors import GraphwalksError, InputError
from graphwalks.io.atomic_write import find_backup_path, replace_files
from graphwalks.io.registry import FileFormat, get_writable_format
from graphwalks.io.source import COMPRESSORS, File, get_extension, get_sidecar_path, load_source
from graphwalks.io.write_context import WriteContext


def write(
    G: ChainLike,
    path: File,
    *,
    format: str | None = None,
    weight: Weight = "weight",
    lossy: bool = False,
) -> None:
    """Write a graph or a chain to a file from which `read` recovers it exactly.

    Every format preserves the states and their order, the edges, the direction, discrete or
    continuous time, and all attributes. Data that a format cannot represent is stored as metadata
    that other programs ignore. An existing file is replaced atomically.

    Parameters
    ----------
    G
        A graph, a `Chain`, or anything that `Chain` accepts.
    path
        A path, which may end in .gz, .bz2, .xz or .zst, or an open file. A .tra file gets a .lab
        sidecar file, and an .ncol file a .graphwalks sidecar file; both files are replaced or
        neither. An edited .lab file is first copied to an unused name that ends in .bak or .bak.N.
    format
        One of csv, tsv, xlsx, edgelist, ncol, mtx, tra, pajek, gml, graphml, gexf, dot and json.
        By default it is determined by the extension.
    weight
        The edge attribute to write as the weight. If it is not ``"weight"``, an existing
        ``weight`` attribute is written as ``former_weight``.
    lossy
        Omit attributes that cannot be written, such as shapes or functions.

    Raises
    ------
    InputError
        For an unknown format, a name that is not text, a number or a tuple or frozenset of them,
        an attribute that cannot be written, or a path that cannot be written.

    Examples
    --------
    >>> import io
    >>> file = io.StringIO()
    >>> gw.write(nx.path_graph(["a", "b", "c"]), file, format="csv")
    >>> print(file.getvalue(), end="")
    source,target,weight,type
    a,b,1.0,Undirected
    b,c,1.0,Undirected
    """
    is_open = hasattr(path, "write")
    if not (is_open or isinstance(path, str | os.PathLike)):
        raise InputError(f"expected a path or an open file, not {type(path).__name__}")
    name = str(getattr(path, "name", "")) if is_open else os.fsdecode(path)  # type: ignore[arg-type]
    stem, suffix = os.path.splitext(name)
    compressor = COMPRESSORS.get(suffix.lower())
    file_format = get_writable_format(
        get_extension(stem if compressor else name) if format is None else format
    )
    file_path = Path(os.path.expanduser(name))
    context = WriteContext(
        convert_to_networkx(G),
        weight,
        lossy,
        on_disk=not is_open and (file_path.is_file() or not file_path.exists()),
    )
    assert file_format.write is not None
    content = file_format.write(context)
    try:
        if isinstance(path, io.TextIOBase):
            if isinstance(content, bytes):
                raise InputError("a workbook needs a file opened in binary mode")
            path.write(content)
            return
        data = content.encode() if isinstance(content, str) else content
        if is_open:
            path.write(data)  # type: ignore[union-attr, arg-type]
            return
        if compressor:
            data = import_module(compressor).compress(data)
        replace_files(_collect_sidecar_files(context, file_format, file_path) | {file_path: data})
    except InputError:
        raise
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        if context.sidecar and context.on_disk:
            name += f" and {get_sidecar_path(file_path, context.sidecar[0]).name}"
        raise InputError(f"cannot write {name or 'the file'}: {reason}") from None


def _collect_sidecar_files(
    context: WriteContext, file_format: FileFormat, file_path: Path
) -> dict[Path, bytes]:
    """Return the content of any sidecar file, preceded by a backup of one that a user wrote."""
    if not (context.sidecar and context.on_disk):
        return {}
    extension, text = context.sidecar
    sidecar_path, content = get_sidecar_path(file_path, extension), text.encode()
    if sidecar_path == file_path:
        raise InputError(
            f"{file_path.name} is the name of its own sidecar file", "use another extension"
        )
    old_content = sidecar_path.read_bytes() if sidecar_path.is_file() else content
    if old_content == content or _is_generated_sidecar(file_format, file_path, old_content):
        return {sidecar_path: content}
    return {find_backup_path(sidecar_path): old_content, sidecar_path: content}


def _is_generated_sidecar(file_format: FileFormat, file_path: Path, content: bytes) -> bool:
    assert file_format.is_generated_sidecar is not None
    try:
        return file_format.is_generated_sidecar(content, load_source(file_path))
    except GraphwalksError:  # The main file is missing or unreadable.
        return False
