"""Files as people save them become something that every provider takes, or are refused with the cause."""

import io

import pytest
from PIL import Image

from squad import InvalidInputError
from squad.core import limits
from squad.core.media import attached, is_media
from tests.harness.media import pdf, picture


def opened(file):
    return Image.open(io.BytesIO(file.blob.data))


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("GIF", "P"),
        ("WEBP", "RGB"),
        ("BMP", "RGB"),
        ("TIFF", "RGB"),
    ],
)
def test_an_image_of_any_form_keeps_its_colour_as_png_or_jpeg(form, mode):
    file = attached("wrong.txt", picture(form, mode=mode))

    image = opened(file)
    assert (
        file.attachment["media_type"] == Image.MIME[image.format] == ("image/jpeg" if form == "JPEG" else "image/png")
    )
    assert image.convert("RGB").getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=4)


def test_a_photo_is_turned_upright_scaled_and_stripped():
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "Somebody"

    file = attached("photo.jpg", picture("JPEG", (2000, 1000), exif=exif))

    assert file.caption == "[photo.jpg: an image of 1000 x 2000 pixels, scaled to 784 x 1568]"
    assert (opened(file).size, file.attachment["tokens"]) == ((784, 1568), 1639)
    assert b"Somebody" not in file.blob.data


def test_sixteen_bit_grey_stays_grey():
    Image.new("I;16", (9, 9), 0x8000).save(saved := io.BytesIO(), "PNG")

    assert opened(attached("scan.png", saved.getvalue())).getpixel((1, 1)) == (128, 128, 128)


def test_text_is_the_same_from_notepad():
    assert attached("a", b"\xef\xbb\xbfcaf\xc3\xa9\r\nb\r\n").blob.data == "café\nb\n".encode()
    assert not is_media(b"BMW sales, by month\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (lambda: picture()[:60], "damaged"),
        (lambda: b"\x89PNG" + bytes(limits.IMAGE_BYTES), "limit of 32 MiB"),
        (lambda: picture(size=(40, 40)), "limit of 1,000 pixels"),
        (lambda: pdf()[:200], "damaged"),
        (lambda: pdf(101), "has 101 pages"),
        (lambda: pdf(password="x"), "encrypted"),
        (lambda: "café".encode("cp1252"), "not UTF-8"),
        (lambda: "cafe".encode("utf-16"), "not UTF-8"),
        (lambda: b"x" * (limits.TEXT_BYTES + 1), "limit of 1 MiB"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(content, complaint, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 1000)

    with pytest.raises(InvalidInputError, match=complaint):
        attached("file", content())
