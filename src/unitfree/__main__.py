"""`python -m unitfree` is the `unitfree` command."""

from unitfree._cli import main

raise SystemExit(main())
