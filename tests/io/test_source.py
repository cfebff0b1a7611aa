import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile
from compression import zstd

import pytest

import graphwalks as gw
from graphwalks.io import source
from tests.io.helpers import get_error_message, make_named_file, read_graph

TEXT = b"% sym unweighted\n1 2\n2 3\n"


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def build_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


COMPRESSORS = [
    gzip.compress,
    bz2.compress,
    lzma.compress,
    zstd.compress,
    lambda data: build_zip({"readme.html": b"<p>", "g.edges": data}),
    lambda data: build_tar({"g/README.g": b"x", "g/meta.g": b"x", "g/out.g": data}),
]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_archives(compress):
    assert list(read_graph(compress(TEXT), "download").edges) == [(1, 2), (2, 3)]
    assert "archive" in get_error_message(compress(TEXT)[:-25], "download")


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_decompression_limit(compress, monkeypatch):
    monkeypatch.setattr(source, "MIN_DECOMPRESSION_LIMIT_BYTES", 2**16)
    with pytest.raises(gw.TooLargeError, match="unpack it first"):
        gw.read(make_named_file(compress(b"1 2\n" * 2**17), "g"))


def test_archive_member_selection():
    archive = build_zip({"a.txt": TEXT, "b.graph": b"2 1\n2\n1\n"})
    assert "member=" in get_error_message(archive, "g.zip")
    assert read_graph(archive, "g.zip", member="b.graph").graph["read"]["format"] == "metis"


def test_a_workbook_may_not_declare_entities():
    parts = {"[Content_Types].xml": b'<!DOCTYPE t [<!ENTITY e "a">]><t>&e;</t>'}
    assert "entity" in get_error_message(build_zip(parts), "p.xlsx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "g.mtx",
            "%%MatrixMarket matrix coordinate real general\n1000000000 1000000000 1\n1 2 1\n",
        ),
        ("g.graph", "1000000000 0\n"),
        ("g.col", "p edge 1000000000 0\n"),
        ("g.net", "*Vertices 1000000000\n"),
        ("g.tra", "1000000000 1\n0 0 1\n"),
        ("g.tra", "dtmc\n0 1000000000 1\n"),
        (
            "g.dot",
            "graph { edge [" + ",".join(f"k{i}=1" for i in range(3000)) + "] a" + "--a" * 3000,
        ),
        ("g.dot", "graph {{{{{0}}} -- {{{0}}}}}".format(" ".join(map(str, range(2000))))),
    ],
    ids=lambda value: value[:10],
)
def test_a_small_file_cannot_declare_a_huge_graph(name, text):
    with pytest.raises(gw.TooLargeError, match=name):
        gw.read(make_named_file(text, name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(encoding):
    data = "a b\nb é\n".encode(encoding)
    assert "encoding=" in get_error_message(data)
    assert list(read_graph(data, encoding=encoding)) == ["a", "b", "é"]


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"SQLite format 3\0\x10"])
@pytest.mark.parametrize("name", ["data", "data.csv", "data.json", "data.graphml"])
def test_unknown_binary_file(content, name):
    message = get_error_message(content, name)
    assert "binary file" in message
    assert "utf-16" not in message


def test_paths_and_open_files(tmp_path):
    path = tmp_path / "G.GRAPH.gz"
    path.write_bytes(gzip.compress(b"2 1\n2\n1\n"))
    with gzip.open(path, "rt") as text, open(path, "rb") as binary:
        for valid_input in (path, str(path), text, binary):
            assert list(gw.read(valid_input).edges) == [(1, 2)]
    for invalid_input in (tmp_path / "missing.txt", tmp_path, 3, None, "a\0b", binary):
        with pytest.raises(gw.InputError):
            gw.read(invalid_input)


def test_small_files_skip_heavy_imports():
    script = (
        "import io, sys, graphwalks as gw\n"
        "for text in ('a b', 'graph [ node [ id 1 ] ]', ',a,b\\na,.5,.5\\nb,1,0'):\n"
        "    gw.Chain.read(io.StringIO(text))\n"
        "assert not {'pandas', 'numba', 'openpyxl', 'pygraphviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
