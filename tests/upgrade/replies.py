"""Parsing replies, and comparing them with recorded ones."""

import json
import re

# Locations of sentences that are generated for each request. Their wording may change; their numbers may not.
GENERATED_TEXT = re.compile(r"\.(text|warnings\.\w+|missing\.\w+)$|^\.body\.(detail|title)$")
ORIGIN = re.compile(r"^http://[^/]+")
NUMBER = re.compile(r"\d+(?:[.:]\d+)?")


def parse_response(response):
    media_type = response.headers["Content-Type"].partition(";")[0]
    body = response.json() if media_type.endswith("json") else response.text.splitlines()
    return {"status": response.status_code, "media_type": media_type, "body": body}


def parse_output(command_line, output):
    return json.loads(output) if "--json" in command_line else output.splitlines()


def find_differences(expected, actual, location=""):
    """Yield a description of each difference. `actual` may have additional keys at any depth."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{location}.{key}")
            else:
                yield f"{location}.{key}: the key is missing"
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{location}: expected {len(expected)} items, got {len(actual)}"
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(*pair, f"{location}[{index}]")
    elif not _is_equivalent(expected, actual, location):
        yield f"{location}: expected {expected!r}, got {actual!r}"


def _is_equivalent(expected, actual, location):
    if isinstance(expected, str) and isinstance(actual, str) and GENERATED_TEXT.search(location):
        return bool(actual) and set(NUMBER.findall(expected)) <= set(NUMBER.findall(actual))
    if isinstance(expected, str) and isinstance(actual, str) and location == ".body.next":
        return ORIGIN.sub("", expected) == ORIGIN.sub("", actual)
    return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
