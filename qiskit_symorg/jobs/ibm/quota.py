"""Hold a run to the instance's quota."""

from qiskit_ibm_runtime import QiskitRuntimeService

from qiskit_symorg.backends.ibm_account import ask
from qiskit_symorg.core.errors import RunError


def check_quota(service: QiskitRuntimeService, seconds: float) -> None:
    """IBM would accept the jobs and leave them waiting, or stop them half way."""
    usage = ask(service, "read the quota", service.usage)
    remaining = 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")
    if remaining is not None and remaining < seconds:
        raise RunError(
            f"The quota of this IBM instance is exhausted or too small: {remaining:g} s are left, and "
            f"the jobs need about {seconds:,.0f} s. They were not sent. Resume when there is time again, "
            "or use fewer shots."
        )
