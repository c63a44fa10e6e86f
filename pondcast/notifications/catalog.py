"""Translation with gettext. The source strings are English, and `locales/` has a catalog for each other language."""

from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from io import BytesIO

lazy from babel.messages.mofile import write_mo
lazy from babel.messages.pofile import read_po


def N_(message: str) -> str:
    """Mark `message` for extraction; it is translated later."""
    return message


def Nn_(singular: str, plural: str) -> tuple[str, str]:
    """Mark the two English forms of a message for extraction."""
    return singular, plural


def translate_message(message: str, language: str, /, **values: object) -> str:
    return _load_translations(language).gettext(message).format(**values)


def translate_plural(forms: tuple[str, str], count: int, language: str, /, **values: object) -> str:
    return _load_translations(language).ngettext(*forms, count).format(count=count, **values)


@cache
def _load_translations(language: str) -> NullTranslations:
    """Compiles the catalog in memory, so that a checkout needs no build step."""
    if language == "en":
        return NullTranslations()
    with (files(__package__) / "locales" / f"{language}.po").open("rb") as file:
        write_mo(compiled := BytesIO(), read_po(file))
    return GNUTranslations(BytesIO(compiled.getvalue()))
