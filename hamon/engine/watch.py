"""The progress bar and the clock of a run."""

import sys
from time import monotonic

from tqdm import tqdm


class Watch:
    """Counts steps, and says when time is up.

    Its bar appears only after two seconds, only in a terminal or a notebook, and not at all if
    ``TQDM_DISABLE=1`` was set before Python started.
    """

    def __init__(self, n_steps: int | None = None, max_seconds: float | None = None) -> None:
        self.deadline = monotonic() + (float("inf") if max_seconds is None else max_seconds)
        watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
        options = {} if watched else {"disable": True}
        self.bar = tqdm(
            total=n_steps, unit=" steps", unit_scale=True, delay=2, leave=False, **options
        )

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    @property
    def expired(self) -> bool:
        """Whether ``max_seconds`` have passed."""
        return monotonic() > self.deadline
