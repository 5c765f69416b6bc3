"""A multipart form, read as it arrives, so that its file is never held whole."""

from collections.abc import AsyncIterator

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.settings import MIB


class Form:
    def __init__(self, content_type: bytes) -> None:
        self._boundary = parse_options_header(content_type)[1].get(b"boundary", b"")
        self._headers = bytearray()
        self._fields: list[tuple[str, bytearray]] = []
        self._file: bytearray | None = None
        self._part = bytearray()
        self._ended = False

    def fields(self) -> list[tuple[str, str]]:
        return [(name, value.decode(errors="replace")) for name, value in self._fields]

    async def file(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The bytes of the part named `file`."""
        other_bytes = 0
        try:
            parser = MultipartParser(
                self._boundary,
                {
                    "on_header_begin": lambda: self._headers.extend(b";"),
                    "on_header_value": lambda data, start, end: self._headers.extend(data[start:end]),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": lambda data, start, end: self._part.extend(data[start:end]),
                    "on_end": self._end,
                },
            )
            async for chunk in chunks:
                parser.write(chunk)
                other_bytes += len(chunk) - len(self._file or b"")
                if other_bytes > MIB:
                    raise TooLarge("form_too_large", "The form's fields other than 'file' are over 1 MiB.")
                if self._file:
                    yield bytes(self._file)
                    self._file.clear()
        except FormParserError:
            self._ended = False
        if not self._ended:
            raise InvalidInput("invalid_form", "The multipart form is cut short, or lacks its boundary.")

    def _begin_part(self) -> None:
        parameters = parse_options_header(bytes(self._headers))[1]
        name = parameters.get(b"name", b"").decode(errors="replace")
        self._headers.clear()
        self._part = bytearray()
        if name == "file" and self._file is None:
            self._file = self._part
        elif name == "file" or b"filename" in parameters:
            raise InvalidInput("invalid_form", "A form takes one table, in the part named 'file'.")
        else:
            self._fields.append((name, self._part))

    def _end(self) -> None:
        self._ended = True
