"""Time and memory of fastirt compared with other programs."""
