"""`python -m matchex_compile` is the `matchex` command."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
