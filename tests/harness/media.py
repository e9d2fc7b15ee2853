"""Small images and PDFs, and text that stays large when it is stored."""

import io
import random

from PIL import Image
from pypdf import PdfWriter


def picture(form="PNG", size=(30, 20), colour="red", mode="RGB", **options):
    Image.new("RGB", size, colour).convert(mode).save(saved := io.BytesIO(), form, **options)
    return saved.getvalue()


def pdf(pages=1, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(200, 200)
    if password:
        writer.encrypt(password)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def noise(size, seed=0):
    """Text that compresses only to half."""
    return random.Random(seed).randbytes(size // 2).hex()
