"""Watches fish and shrimp ponds, forecasts their oxygen, and wakes the farmer in time."""

import sys

__version__ = "0.2.0"

# The installer runs this file too, so it must parse on any Python 3.
if sys.version_info < (3, 15):  # noqa: UP036
    sys.exit("pondcast needs Python 3.15 or later, but {} is {}.{}".format(sys.executable, *sys.version_info))
