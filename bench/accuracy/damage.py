"""Kinds of damage that no shipped weight was fitted to, for 250×250 LFW photos.

Each takes an RGB image, a strength (1 is mild and 2 is heavy) and a generator.
"""

import io

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

Y, X = np.mgrid[:250, :250]


def image(values):
    return Image.fromarray(np.asarray(values).clip(0, 255).astype("uint8")).convert("RGB")


def grey(photo):
    return np.asarray(photo.convert("L"), float)


def moved(photo, rows, columns):
    places = (np.rint(each).astype(int).clip(0, 249) for each in (rows, columns))
    return image(np.asarray(photo)[tuple(places)])


def drawn_on(photo):
    copy = photo.copy()
    return copy, ImageDraw.Draw(copy, "RGBA")


def halftone(photo, strength, rng):
    screen = np.sin((X + Y) * 1.5 / strength) * np.sin((X - Y) * 1.5 / strength)
    return image(255 * (grey(photo) > 128 + 110 * screen)).filter(ImageFilter.GaussianBlur(0.8))


def fax(photo, strength, rng):
    return photo.resize((250, 250 // strength)).convert("1").convert("RGB").resize((250, 250))


def pencil(photo, strength, rng):
    return image(255 * grey(photo) / (1 + grey(photo.filter(ImageFilter.BoxBlur(12 / strength)))))


def false_colour(photo, strength, rng):
    soft = photo.convert("L").filter(ImageFilter.GaussianBlur(strength))
    return ImageOps.colorize(soft, "navy", "yellow", "red")


def solarised(photo, strength, rng):
    return ImageOps.solarize(photo, 230 - 35 * strength)


def embossed(photo, strength, rng):
    return Image.blend(photo, photo.filter(ImageFilter.EMBOSS), 0.45 + 0.2 * strength)


def cartoon(photo, strength, rng):
    flat = photo.filter(ImageFilter.GaussianBlur(strength)).quantize(18 // strength).convert("RGB")
    return ImageChops.multiply(flat, photo.convert("L").filter(ImageFilter.CONTOUR).convert("RGB"))


def watermark(photo, strength, rng):
    photo, draw = drawn_on(photo)
    for y in range(10, 250, 28):
        draw.text((5, y), "SPECIMEN COPY VOID", (255, 255, 255, 80 * strength), font_size=24)
    return photo


def fence(photo, strength, rng):
    wire = (1 + strength > (X + Y) % 30) | (1 + strength > (X - Y) % 30)
    return image(np.where(wire[..., None], 170, photo))


def rain(photo, strength, rng):
    rows, columns = Y.astype(float), X.astype(float)
    for y, x in np.random.default_rng(1).uniform(60, 200, (20 * strength, 2)):
        drop = (Y - y) ** 2 + (X - x) ** 2 < 50
        rows[drop], columns[drop] = 3 * y - 2 * Y[drop], 3 * x - 2 * X[drop]
    return moved(photo, rows, columns)


def interlaced(photo, strength, rng):
    return moved(photo, Y, X + 4 * strength * (Y // 2 % 2))


def fringed(photo, strength, rng):
    red, green, blue = photo.split()
    shifted = ImageChops.offset(red, 3 * strength, 0), ImageChops.offset(blue, -3 * strength, 2)
    return Image.merge("RGB", (shifted[0], green, shifted[1]))


def rolling_shutter(photo, strength, rng):
    return moved(photo, Y, X + 2.5 * strength * np.sin(Y / 8))


def surgical_mask(photo, strength, rng):
    photo, draw = drawn_on(photo)
    top = 158 - 15 * strength
    outline = [(80, top + 8), (125, top), (170, top + 8), (160, 180), (125, 198), (90, 180)]
    draw.polygon(outline, (150, 195, 225))
    for y in range(top + 14, 185, 10):
        draw.line([(92, y), (158, y)], (120, 165, 200))
    return photo


def sunglasses(photo, strength, rng):
    photo, draw = drawn_on(photo)
    for x in (103, 147):
        draw.ellipse((x - 19, 100, x + 19, 128), (10, 10, 15, 127 * strength), "black", 2)
    draw.line([(120, 110), (130, 110)], "black", 3)
    return photo


def glare(photo, strength, rng):
    veil = 0.45 * strength * np.exp(-((X - 150) ** 2 + (Y - 95) ** 2) / 7000)[..., None]
    return image(np.asarray(photo) * (1 - veil) + 255 * veil)


def cracked(photo, strength, rng):
    photo, draw = drawn_on(photo)
    for angle in np.random.default_rng(2).uniform(0, 7, 9 * strength):
        draw.line([(140, 130), (140 + 200 * np.cos(angle), 130 + 200 * np.sin(angle))], "white")
    return photo


def equalised(photo, strength, rng):
    return ImageOps.equalize(photo.filter(ImageFilter.UnsharpMask(14, 200 * strength, 0)))


def video_call(photo, strength, rng):
    file = io.BytesIO()
    photo.resize((190 // strength,) * 2).save(file, "WEBP", quality=2, method=0)
    return Image.open(file).resize((250, 250))


def web_palette(photo, strength, rng):
    small = photo.resize((250 // strength,) * 2)
    return small.convert("P", dither=Image.Dither.NONE).convert("RGB").resize((250, 250))


def face_paint(photo, strength, rng):
    photo, draw = drawn_on(photo)
    draw.rectangle((116, 75, 134, 190), (200, 20, 30, 90 * strength))
    draw.rectangle((82, 124, 168, 140), (200, 20, 30, 90 * strength))
    return photo


def swirl(photo, strength, rng):
    place = X - 125 + 1j * (Y - 135)
    place = place * np.exp(0.35j * strength * np.exp(-(np.abs(place) ** 2) / 1500))
    return moved(photo, place.imag + 135, place.real + 125)


def zoom_blur(photo, strength, rng):
    scales = 1 + strength * np.linspace(-0.1, 0.1, 5)
    return image(
        np.mean([moved(photo, 125 + (Y - 125) * s, 125 + (X - 125) * s) for s in scales], 0)
    )


def dead_pixels(photo, strength, rng):
    chance = rng.random((250, 250, 1)) / strength
    return image(np.where(chance < 0.03, 0, np.where(chance < 0.06, 255, photo)))


def double_image(photo, strength, rng):
    return Image.blend(photo, ImageChops.offset(photo, 5 * strength, 3 * strength), 0.45)


def blinds(photo, strength, rng):
    return image(np.asarray(photo) * (1 - 0.3 * strength * ((Y + X // 4) % 26 < 12))[..., None])


def hologram(photo, strength, rng):
    rings = np.hypot(X - 160, Y - 160)[..., None] / 3 + (0, 2, 4)
    return image(np.asarray(photo) * 0.8 + 30 + 20 * strength * np.sin(rings))


def frosted_glass(photo, strength, rng):
    return moved(photo, *(each + rng.normal(0, 1.8 * strength, X.shape) for each in (Y, X)))


def eroded(photo, strength, rng):
    return photo.filter(ImageFilter.MinFilter(1 + 2 * strength))


def infrared(photo, strength, rng):
    spot = np.exp(-((X - 125) ** 2 + (Y - 130) ** 2) / (12000 / strength))
    red = np.asarray(photo.filter(ImageFilter.GaussianBlur(strength)), float)[..., 0]
    return image(290 * (red / 255) ** 0.6 * spot + rng.normal(0, 6, X.shape))


def squeezed(photo, strength, rng):
    return moved(photo, Y, 125 + (X - 125) * (1 + 0.3 * strength))


def shaken(photo, strength, rng):
    steps = range(-4 * strength, 4 * strength + 1)
    return image(np.mean([ImageChops.offset(photo, step, step // 2) for step in steps], 0))


# Margins were chosen with the first kinds in view, and the others were measured once, at the end.
SEEN = (halftone, pencil, solarised, cartoon, fence, interlaced, rolling_shutter, sunglasses)
SEEN += (cracked, video_call, face_paint, zoom_blur, double_image, hologram, eroded, squeezed)
BLIND = (fax, false_colour, embossed, watermark, rain, fringed, surgical_mask, glare, equalised)
BLIND += (web_palette, swirl, dead_pixels, blinds, frosted_glass, infrared, shaken)
