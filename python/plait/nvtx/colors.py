"""Colours as NVTX takes them: 0xAARRGGBB."""

from __future__ import annotations

# The named colours of NVIDIA's nvtx package. As there, their alpha is 0.
_NVTX_COLORS: dict[object, int] = {
    None: 0x0000FF,
    "blue": 0x0000FF,
    "cyan": 0x00FFFF,
    "darkgreen": 0x006400,
    "green": 0x008000,
    "orange": 0xFFA500,
    "purple": 0x800080,
    "rapids": 0x7400FF,
    "red": 0xFF0000,
    "white": 0xFFFFFF,
    "yellow": 0xFFFF00,
}


def color_to_hex(color: object = None) -> int:
    """Takes a number, one of the names above, #rrggbb, #rrggbbaa, or whatever matplotlib takes."""
    if isinstance(color, int):
        return color
    if color in _NVTX_COLORS:
        return _NVTX_COLORS[color]
    if isinstance(color, str) and color[:1] == "#" and len(color) in (7, 9):
        return int((color[7:] or "ff") + color[1:7], 16)
    try:
        from matplotlib.colors import to_rgba
    except ImportError:
        raise TypeError(f"the color {color!r} needs matplotlib") from None
    red, green, blue, alpha = (round(float(part) * 255) for part in to_rgba(color))
    return alpha << 24 | red << 16 | green << 8 | blue


def color_or_default(color: object) -> int:
    try:
        return color_to_hex(color)
    except (TypeError, ValueError):
        return _NVTX_COLORS[None]
