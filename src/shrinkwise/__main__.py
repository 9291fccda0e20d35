"""`python -m shrinkwise` is the `shrinkwise` command."""

from shrinkwise.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
