"""JSON parsing that tolerates common firmware errors."""

import json
import math
import re
from collections import Counter
from typing import Any

import msgspec

from pondcast.domain.errors import InvalidInputError

MAX_PAYLOAD_BYTES = 8 * 2**20
MAX_NESTING = 16
MAX_ITEMS = 200_000
MAX_FIELDS = 1000
TOO_MANY_FIELDS = f"a device may send at most {MAX_FIELDS} fields at once"
PAYLOAD_TOO_LARGE = f"the payload is over the limit of {MAX_PAYLOAD_BYTES // 2**20} MiB; send it in parts"
NESTING_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} levels deep"
# printf and Arduino print a failed measurement as a bare word, and a loop leaves a trailing comma.
# Neither must invalidate the other values.
_STRING_OR_ERROR = re.compile(
    r'("(?:[^"\\]|\\.)*+"?)|([-+]?\b(?:nan|inf|infinity|ovf)\b|(?<=:)(?=\s*+[,}]))|,(?=\s*+[]}])',
    re.IGNORECASE,
)
_NULL_WORDS = {"", "-", "--", "null", "none", "na", "n/a", "#n/a", "ovf", "unavailable", "unknown"}
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+,(\d{1,2}|\d{4,})\s*")
_NUMBER_AND_UNIT = re.compile(
    r"([-+]?(?:\d+(?:[.,]\d+)?|\.\d+))\s*((?![eE][-+]?\d)(?:[^\W\d]|[°%‰]).{0,15})?"
)
_KEY_END = re.compile(rb'"\s*:')


def parse_json(payload: bytes) -> Any:
    """A key that is repeated with another value is renamed to KEY#2, KEY#3 and so on."""
    # Counting brackets costs a fraction of parsing. The outermost value is no item.
    if len(payload) > MAX_ITEMS:
        _validate_item_count(payload.count(b"{") + payload.count(b"[") - 1)
    try:
        try:
            document = msgspec.json.decode(payload)
        except ValueError:
            text = payload.decode("utf-8-sig").rstrip("\0")
            text = _STRING_OR_ERROR.sub(
                lambda match: "null" if match.lastindex == 2 else match[1] or "", text
            )
            document = json.loads(text, object_pairs_hook=_build_object)
        else:
            if _has_repeated_keys(payload, document):
                document = json.loads(payload, object_pairs_hook=_build_object)
    except RecursionError:
        raise InvalidInputError(NESTING_TOO_DEEP) from None
    except ValueError as error:
        raise InvalidInputError(f"not JSON in UTF-8: {error}") from None
    if isinstance(document, list):
        _validate_item_count(len(document))
    return document


def parse_json_or_scalar(payload: bytes) -> Any:
    """Also accepts an unquoted number that is not JSON, such as 2,1 or 2.1 mg/L, which is returned as text."""
    try:
        return parse_json(payload)
    except InvalidInputError:
        if len(payload) < 64 and is_number(text := payload.decode("utf-8-sig", "replace").strip("\0 \r\n")):
            return text
        raise


def _validate_item_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise InvalidInputError(f"a payload may have at most {MAX_ITEMS} items at all levels, got {count}")


def _has_repeated_keys(payload: bytes, document: Any) -> bool:
    """msgspec keeps the last value of a repeated key, so the document then has fewer keys than the payload."""
    if type(document) not in (dict, list):
        return False
    key_count = payload.count(b'":') if b" :" not in payload else len(_KEY_END.findall(payload))
    if len(document) == key_count and type(document) is dict:
        return False
    return msgspec.json.encode(document).count(b'":') < key_count


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) == len(pairs):
        return result
    result, counts = {}, Counter[str]()
    for key, value in pairs:
        if key not in result or result[key] != value:
            counts[key] += 1
            result[key if counts[key] == 1 else f"{key}#{counts[key]}"] = value
    return result


def encode_json(value: Any) -> bytes:
    """Also encodes what msgspec rejects, such as a lone surrogate."""
    try:
        return json.dumps(value, separators=(",", ":")).encode()
    except RecursionError, ValueError:
        return b"(too deep or too long to store)"


def is_number(value: object) -> bool:
    """Whether `value` is a finite number, or text with one and an optional unit."""
    if isinstance(value, str):
        return len(value) < 40 and bool(_NUMBER_AND_UNIT.fullmatch(value.strip()))
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e18


def split_unit(value: object, is_comma_decimal: bool) -> tuple[object, str]:
    """Split "2.1mg/L" into its number and its unit. Any other value is returned with an empty unit."""
    if not isinstance(value, str) or not is_number(
        text := value.replace("−", "-").replace("℃", "°C").strip()
    ):
        return value, ""
    match = _NUMBER_AND_UNIT.fullmatch(text)
    assert match
    return match[1].replace(",", ".") if is_comma_decimal else match[1], match[2] or ""


def parse_number(value: object) -> float | None:
    """Returns None if the sensor reports a missing value."""
    try:
        if isinstance(value, str):
            if value.strip().lower() in _NULL_WORDS:
                return None
            value = float(value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value)
        if value is None:
            return None
        if isinstance(value, int | float) and not isinstance(value, bool):
            # Adding zero turns -0.0 into 0.0, so that equal values are stored alike.
            return value + 0.0 if math.isfinite(value) else None
    except ValueError, OverflowError:
        pass
    raise InvalidInputError(f"{encode_json(value)[:40].decode()} is not a number")
