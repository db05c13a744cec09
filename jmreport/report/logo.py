"""A study's logo, recognized by its content and written into the page."""

import warnings
from base64 import b64encode
from io import BytesIO

from PIL import Image

from jmreport.errors import RefusalError
from jmreport.report.markup import vet_svg

MOST_PIXELS = 4_000
"""Along either side."""


def logo_uri(content: bytes) -> str:
    """Raises RefusalError for anything but a plain PNG, JPEG or SVG image."""
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        text = content.decode("utf-8-sig", errors="replace").lstrip()
        vet_svg(text)
        # Without its prologue, it cannot name an encoding other than the one that was vetted.
        kind, content = "svg+xml", (text.partition("?>")[2] if text[1] == "?" else text).encode()
    else:
        kind = _raster_kind(content)
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _raster_kind(content: bytes) -> str:
    too_large = RefusalError(f"The logo is over {MOST_PIXELS:,} pixels a side.", "Scale it down.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(BytesIO(content), formats=("PNG", "JPEG"))
        if max(image.size) > MOST_PIXELS:
            raise too_large
        # Once WeasyPrint is imported, `load` accepts a file that is cut short.
        if image.format == "PNG":
            image.verify()
        else:
            image.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError, SyntaxError:
        cause = "The logo is not a whole PNG, JPEG or SVG image."
        raise RefusalError(cause, "Export it again as one of those.") from None
    if image.mode == "CMYK":
        raise RefusalError("The logo is in CMYK, but the PDF/A is in RGB.", "Export it in RGB.")
    return "png" if image.format == "PNG" else "jpeg"
