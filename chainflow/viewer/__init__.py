"""A saved run as one HTML file that works offline.

Python works out all that is shown, and the page's scripts only lay it out, always as text.
"""

from chainflow.viewer.page import save

__all__ = ["save"]
