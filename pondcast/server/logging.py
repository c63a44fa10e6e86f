"""Log output of long-running commands."""

import json
import logging
from datetime import UTC, datetime


def configure_logging(as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    text_formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_JsonFormatter() if as_json else text_formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pondcast").setLevel(logging.INFO)
    # Their lines can quote a channel's URL. The error is stored with the channel instead.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)
