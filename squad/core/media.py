"""Checks images, PDFs and text, and puts them in a form that every provider takes.

A provider refuses a whole request for one bad file, so each is opened here before it can enter a transcript.
The libraries are imported on first use, as most programs attach nothing.
"""

import io
import re
from typing import TYPE_CHECKING

from squad.core import limits
from squad.core.attachments import PDF, TEXT, Attached
from squad.core.errors import InvalidInputError

if TYPE_CHECKING:
    from PIL.Image import Image

SIGNATURE_BYTES = 16
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL)
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_LARGEST_IMAGE_SENT = limits.MIB
_PIXELS_PER_TOKEN, _LEAST_IMAGE_TOKENS, _TOKENS_PER_PAGE, _BYTES_PER_TOKEN = 750, 300, 2000, 3.5


def is_media(start: bytes) -> bool:
    """Whether a file that begins so is an image or a PDF, whatever its name says."""
    return bool(_IMAGE.match(start) or _PDF.match(start))


def attached(name: str, data: bytes) -> Attached:
    """It takes a while, so call it off the event loop. Of a huge file, one byte past the limit is enough."""
    name = limits.shorten(name, limits.NAME_CHARACTERS)
    if _IMAGE.match(data):
        _check_size(name, data, limits.IMAGE_BYTES, "an image", "Scale it down")
        return _image(name, data)
    if _PDF.match(data):
        _check_size(name, data, limits.PDF_BYTES, "a PDF", "Split it, or use its text")
        return _pdf(name, data)
    return _text(name, data)


def _check_size(name: str, data: bytes, limit: int, kind: str, remedy: str) -> None:
    if len(data) > limit:
        raise InvalidInputError(f"{name!r} is over the limit of {limit // limits.MIB} MiB for {kind}. {remedy}.")


def _text(name: str, data: bytes) -> Attached:
    unknown = InvalidInputError(
        f"{name!r} is not UTF-8 text, a PDF or an image ({', '.join(_FORMATS)}). Save it as one of those."
    )
    if b"\0" in data:
        raise unknown
    _check_size(name, data, limits.TEXT_BYTES, "text", "Name it in the task, so that the agent reads it in parts")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read().encode()
    except UnicodeDecodeError:
        raise unknown from None
    return Attached(name, TEXT, text, pages=0, tokens=round(len(text) / _BYTES_PER_TOKEN), about="text")


def _pdf(name: str, data: bytes) -> Attached:
    import pypdf

    data = data[data.index(b"%PDF-") :]
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        pages = None if reader.is_encrypted else len(reader.pages)
    except pypdf.errors.DependencyError:  # It lacks a cipher.
        pages = None
    except Exception:  # A damaged file can raise nearly anything.
        pages = 0
    if pages is None:
        raise InvalidInputError(f"The PDF {name!r} is encrypted. Save a copy without a password or restrictions.")
    if not pages:
        raise InvalidInputError(f"The PDF {name!r} is damaged, or has no pages. Export it again.")
    if pages > limits.PDF_PAGES:
        raise InvalidInputError(
            f"The PDF {name!r} has {pages} pages, and the limit is {limits.PDF_PAGES}. Split it, or use its text."
        )
    about = f"a PDF of {pages} page{'s' * (pages > 1)}"
    return Attached(name, PDF, data, pages=pages, tokens=pages * _TOKENS_PER_PAGE, about=about)


def _image(name: str, data: bytes) -> Attached:
    from PIL import Image, ImageOps

    too_large = InvalidInputError(
        f"The image {name!r} has more than the limit of {limits.IMAGE_PIXELS:,} pixels. Scale it down."
    )
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > limits.IMAGE_PIXELS:
                raise too_large
            is_photo = opened.format in ("JPEG", "MPO")
            has_frames = not is_photo and getattr(opened, "is_animated", False)
            image = _in_plain_colours(ImageOps.exif_transpose(opened))
    except InvalidInputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except Exception:  # A damaged file can raise nearly anything.
        raise InvalidInputError(f"The image {name!r} is damaged or incomplete. Save it again.") from None
    original = image.size
    image.thumbnail((limits.IMAGE_SIDE, limits.IMAGE_SIDE))
    about = "an image of {} x {} pixels".format(*original)
    about += ", scaled to {} x {}".format(*image.size) if image.size != original else ""
    about += "; only its first frame is shown" if has_frames else ""
    tokens = max(image.width * image.height // _PIXELS_PER_TOKEN, _LEAST_IMAGE_TOKENS)
    return Attached(name, *_encoded(image, is_photo), pages=1, tokens=tokens, about=about)


def _in_plain_colours(image: "Image") -> "Image":
    """And without metadata, such as where a photo was taken."""
    if image.mode.startswith("I;16"):  # Converting alone would clip nearly all of it to white.
        image = image.convert("I").point(lambda value: value / 256)
    plain = image.convert("RGBA" if image.has_transparency_data else "RGB")
    plain.info.clear()
    return plain


def _encoded(image: "Image", is_photo: bool) -> tuple[str, bytes]:
    """PNG keeps small print sharp, and JPEG keeps photos small."""
    from PIL import Image

    if not is_photo:
        image.save(png := io.BytesIO(), "PNG")
        if png.tell() <= _LARGEST_IMAGE_SENT:
            return "image/png", png.getvalue()
    opaque = Image.new("RGB", image.size, "white")
    opaque.paste(image, mask=image if image.mode == "RGBA" else None)
    opaque.save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return "image/jpeg", jpeg.getvalue()
