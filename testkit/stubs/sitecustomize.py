"""Installs the stub models in every Python process that has this directory on its PYTHONPATH."""

from stub_models import create_stub_model

from pondcast.models.catalog import Entry

Entry.import_model = create_stub_model
