"""XML parsing with ElementTree. Entity declarations are rejected, to prevent expansion and XXE."""

import io
from typing import IO, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from graphwalks.core.errors import FileFormatError, Remedy, suggest_options
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import Source

_INVALID_TOKEN_CODE = expat.errors.codes[expat.errors.XML_ERROR_INVALID_TOKEN]
_ENCODING_REMEDY = suggest_options("if it is in another encoding, name that with {}", encoding=...)


class XmlDocument:
    """A parsed XML file, decoded as it declares unless the `encoding` option is set."""

    def __init__(self, context: ReadContext) -> None:
        self.context, source = context, context.source
        use_declared_encoding = isinstance(source.content, bytes) and context.encoding == "utf-8"
        self._content = content = source.content if use_declared_encoding else context.text
        try:
            require_no_entities(
                source, io.BytesIO(content) if isinstance(content, bytes) else io.StringIO(content)
            )
            self.root = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            if error.position == (1, 0):
                source.decode_text(context.encoding)  # This raises for a binary file.
            cause = f"the XML is malformed: {expat.ErrorString(error.code)}"
            remedies = [_ENCODING_REMEDY] if error.code == _INVALID_TOKEN_CODE else []
            raise source.make_error(cause, *remedies, line=error.position[0]) from None
        except FileFormatError:
            raise
        except (LookupError, ValueError) as error:
            raise source.make_error(
                f"the XML cannot be decoded ({error})", _ENCODING_REMEDY
            ) from None
        self._namespace = self.root.tag[: self.root.tag.find("}") + 1]

    def qualify_tag(self, name: str) -> str:
        """Qualify `name` with the root's namespace, which differs between format versions."""
        return self._namespace + name

    def find_line(self, element: Element) -> int:
        """Return the line of `element` by reparsing, since ElementTree stores no positions."""
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._content, True)
        return lines[list(self.root.iter()).index(element)]

    def make_error(self, cause: str, element: Element, *remedies: Remedy | str) -> FileFormatError:
        return self.context.make_error(cause, *remedies, line=self.find_line(element))


def require_no_entities(source: Source, file: IO[Any]) -> None:
    """Raise if the XML prolog of `file` declares an entity. Call before any other parser."""
    parser = expat.ParserCreate()
    start_tags: list[str] = []

    def reject_entity(name: str, *_: Any) -> None:
        raise source.make_error(
            f"the XML entity {name!r:.40} is not allowed", line=parser.CurrentLineNumber
        )

    parser.EntityDeclHandler = reject_entity
    parser.StartElementHandler = lambda tag, _: start_tags.append(tag)
    block_size = 2**10
    try:
        while not start_tags and (block := file.read(block_size)):
            parser.Parse(block)
            block_size *= 2
    except expat.ExpatError:
        return  # Malformed XML, which any later parser also rejects.
