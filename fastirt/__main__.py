"""The entry point of `python -m fastirt`."""

from fastirt.cli.main import main

if __name__ == "__main__":
    main()
