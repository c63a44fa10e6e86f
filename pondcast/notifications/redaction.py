"""Removes the secrets of a URL from an error message, which can quote a server or a library."""

import base64
import html
import re
from urllib.parse import unquote

MAX_MESSAGE_LENGTH = 300
_MAX_INPUT_LENGTH = 8000
_MASK = "…"
# A shorter word of a URL, such as "v1", is masked only where it is a credential or next to a masked word.
_MIN_WORD_LENGTH = 4
# A word that shares this many consecutive characters with the URL is a truncated or prefixed secret.
_FRAGMENT_LENGTH = 6
_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(?=[/\"']))")
_URL = re.compile(r"\b[a-zA-Z][a-zA-Z0-9]{0,20}://[^\s\"'<>]+")
# Runs of the characters that tokens consist of.
_TOKEN = re.compile(r"[A-Za-z0-9_.~+/=@%…-]+")


def redact_secrets(message: str, url: str) -> str:
    """Matches words after decoding, so the result does not depend on how the server escaped or split `url`."""
    location = url.partition("://")[2]
    user_info = re.split(r"[/?#]", location)[0].rpartition("@")[0]
    # The names of query parameters are not secret, and an error often has to mention them.
    words = set(_WORD.findall(_decode_escapes(re.sub(r"[?&;]\w+=", " ", location)).casefold()))
    fragments = {fragment for word in words for fragment in _list_fragments(word)}
    values = map(unquote, [*user_info.split(":"), *re.findall(r"=([^&;#]{3,})", location)])
    basic_auth = base64.b64encode(unquote(user_info).encode()).decode().rstrip("=")

    def mask_word(match: re.Match[str]) -> str:
        word = match[0].casefold()
        is_secret = len(word) >= _MIN_WORD_LENGTH and word in words
        return _MASK if is_secret or not fragments.isdisjoint(_list_fragments(word)) else match[0]

    text = _URL.sub(_MASK, _decode_escapes(message[:_MAX_INPUT_LENGTH]))
    for value in sorted(filter(None, [*values, basic_auth]), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", _MASK, text)
    for segment in re.split(r"[/?#]", unquote(location)):
        # Such as "ab-12-cd", whose words are all short.
        if len(segment) >= _MIN_WORD_LENGTH and not segment.isalnum():
            text = text.replace(segment, _MASK)
    text = _TOKEN.sub(lambda match: _MASK if _MASK in match[0] else match[0], _WORD.sub(mask_word, text))
    return "".join(char if char.isprintable() else " " for char in text[:MAX_MESSAGE_LENGTH])


def _decode_escapes(text: str) -> str:
    """Reverses percent, JSON and HTML escaping, nested up to four deep."""
    for _ in range(4):
        text = _ESCAPE.sub(lambda match: chr(int(code, 16)) if (code := match[1] or match[2]) else "", text)
        text = re.sub(r"&#?\w{1,32};", lambda match: html.unescape(match[0]), unquote(text))
    return text


def _list_fragments(word: str) -> list[str]:
    return [word[start : start + _FRAGMENT_LENGTH] for start in range(len(word) - _FRAGMENT_LENGTH + 1)]
