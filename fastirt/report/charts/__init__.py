"""Chart specifications, and their SVG and matplotlib backends."""
