"""The package version, which the build also reads."""

VERSION = "0.2.0"
