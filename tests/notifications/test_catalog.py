from io import BytesIO
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_python
from babel.messages.pofile import read_po

import pondcast
from pondcast.domain.farms import LANGUAGES
from pondcast.notifications.catalog import translate_plural
from pondcast.notifications.templates import SAFE_PONDS

PACKAGE_DIRECTORY = Path(pondcast.__file__).parent
SOURCE_ARGUMENT_COUNTS = {"N_": 1, "translate_message": 1, "Nn_": 2}


def extract_message_ids():
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        if b"notifications.catalog" in (source := path.read_bytes()):
            for _, function, arguments, _ in extract_python(BytesIO(source), SOURCE_ARGUMENT_COUNTS, [], {}):
                arguments = arguments if isinstance(arguments, tuple) else (arguments,)
                if all(strings := arguments[: SOURCE_ARGUMENT_COUNTS[function]]):
                    yield strings if len(strings) > 1 else strings[0]


def get_placeholders(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name}


@pytest.fixture(params=sorted(set(LANGUAGES) - {"en"}))
def messages(request):
    with (PACKAGE_DIRECTORY / "notifications" / "locales" / f"{request.param}.po").open("rb") as file:
        return [message for message in read_po(file, abort_invalid=True) if message.id]


def test_catalog_has_exactly_the_messages_of_the_source(messages):
    assert {message.id for message in messages} == set(extract_message_ids())


def test_every_message_is_translated_with_the_same_placeholders(messages):
    for message in messages:
        source = message.id[-1] if message.pluralizable else message.id
        for translation in message.string if message.pluralizable else [message.string]:
            assert translation and not message.fuzzy, source
            assert get_placeholders(translation) == get_placeholders(source)


@pytest.mark.parametrize(
    ("count", "expected"), [(1, "1 pond looks safe tonight."), (2, "2 ponds look safe tonight.")]
)
def test_plural_form_depends_on_count_and_language(count, expected):
    assert translate_plural(SAFE_PONDS, count, "en") == expected
    assert f"{count} 口塘" in translate_plural(SAFE_PONDS, count, "zh")
