"""Log lines pass through redaction too: an exception can quote what it choked on."""

import logging

from nido.formats.redaction import redact


class RedactingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
