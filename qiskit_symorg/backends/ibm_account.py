"""Reach IBM's service: the saved account, backends by name, and patient, bounded requests."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import sleep
from typing import TypeVar

from qiskit.exceptions import QiskitError
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.accounts import AccountNotFoundError

from qiskit_symorg.core.errors import InputError, RunError, suggest
from qiskit_symorg.core.ibm_internals import http_status

Answer = TypeVar("Answer")

BACK_OFF_SECONDS = (2, 10, 30, 60)
ANSWER_SECONDS = 900
"""The client sets no read timeout, so a request could otherwise hang for good."""

_logger = logging.getLogger(__name__)
_WEB_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")


def saved_service() -> QiskitRuntimeService:
    """The service of the account that the user saved with the IBM client."""
    advice = "Save one with QiskitRuntimeService.save_account(token=..., instance=...), or pass service=."
    try:
        return QiskitRuntimeService()
    except AccountNotFoundError:
        raise InputError(f"No IBM Quantum credentials were found. {advice}") from None
    except QiskitError as error:
        # The client's own message can quote the account, so only its kind is passed on.
        raise InputError(
            f"Could not log in with the saved IBM Quantum credentials ({type(error).__name__}). "
            f"Check the network, and that the API key and the instance are valid. {advice}"
        ) from None


def ibm_backend(name: str, service: QiskitRuntimeService | None = None) -> IBMBackend:
    """The device called `name`, from `service` or the saved account."""
    account = saved_service() if service is None else service
    if found := ask(account, f"look up {name}", lambda: account.backends(name)):
        return found[0]
    names = [backend.name for backend in ask(account, "list the devices", account.backends)]
    advice = suggest(name, names) if names else "It lists no devices: check the network and the instance."
    raise InputError(f"The backend {name!r} is not among the devices of this IBM account. {advice}")


def redact(service: QiskitRuntimeService, message: object) -> str:
    """Text from the service, with the API key and access tokens taken out."""
    key = (service.active_account() or {}).get("token")
    text = _WEB_TOKEN.sub("<token>", str(message))
    return text.replace(key, "<token>") if key else text


def is_transient(error: BaseException) -> bool:
    status = http_status(error)
    return isinstance(error, OSError) or (status is not None and (status in (-1, 408, 429) or status >= 500))


def service_error(service: QiskitRuntimeService, action: str, error: BaseException) -> RunError:
    return RunError(
        f"Could not {action}: {redact(service, error)} "
        "Nothing is lost: repeat the command on the same folder to carry on."
    )


def ask(service: QiskitRuntimeService, action: str, request: Callable[[], Answer]) -> Answer:
    """Make a request that is safe to repeat, and repeat it while the failure may pass."""
    pauses = iter(BACK_OFF_SECONDS)
    while True:
        try:
            return _with_deadline(request)
        except (QiskitError, OSError) as error:
            if not is_transient(error) or (pause := next(pauses, None)) is None:
                raise service_error(service, action, error) from None
        _logger.warning("Could not %s. Trying again in %d s.", action, pause)
        sleep(pause)


def _with_deadline(request: Callable[[], Answer]) -> Answer:
    answer: Future[Answer] = Future()

    def work() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    # A daemon thread, unlike a pool's, does not keep the program from ending.
    threading.Thread(target=work, daemon=True).start()
    return answer.result(ANSWER_SECONDS)
