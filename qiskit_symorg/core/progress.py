"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on standard error once the loop has taken two seconds. TQDM_DISABLE=1 hides it."""
    return tqdm(items, desc=label, total=total, delay=2, mininterval=1, leave=False)
