"""Pairs of faces in a made-up spectrum."""

from PIL import Image


def darkened(photo):
    """Red and blue change places, at half the brightness."""
    return Image.merge("RGB", Image.open(photo).split()[::-1]).point(lambda value: value // 2)


def write_pairs(folder, photos):
    for photo in photos:
        for side, image in {"source": darkened(photo), "visible": Image.open(photo)}.items():
            (folder / side / photo.stem).mkdir(parents=True)
            image.save(folder / side / photo.stem / "1.bmp")
    return folder
