"""Hypothesis profiles: `quick` is seeded; choose another with `--hypothesis-profile=medium` or `=long`."""

import os

from hypothesis import HealthCheck, settings

os.environ.setdefault("UNITFREE_COMPILE", "always")  # by default, small tables are interpreted

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
for name, example_count in ("medium", 2_000), ("long", 20_000):
    settings.register_profile(
        name, settings.get_profile("quick"), max_examples=example_count, derandomize=False
    )
settings.load_profile("quick")
