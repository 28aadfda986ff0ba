"""Reach IBM's service: saved accounts, instances, backends by name, and patient, bounded requests."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import sleep
from typing import Any, TypeVar

from qiskit.exceptions import QiskitError
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.accounts import AccountNotFoundError

from qiskit_symorg.core.errors import InputError, RunError, suggest
from qiskit_symorg.core.fingerprint import digest
from qiskit_symorg.core.ibm_internals import http_status

Answer = TypeVar("Answer")

BACK_OFF_SECONDS = (2, 10, 30, 60)
ANSWER_SECONDS = 90
"""The client mostly sets no read timeout, so a request could otherwise hang for good."""
_SLOWEST_BYTES_PER_SECOND = 50_000
"""At this rate the largest job takes the 900 s that the client itself allows for it."""

_logger = logging.getLogger(__name__)
_WEB_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
_ACCOUNT_NUMBER = re.compile(r"(?<=:a/)[\w-]+")
_REMEDIES = {
    400: "IBM refuses the request as it stands: deal with the cause that it gives, and resume.",
    401: "IBM does not accept the API key: save a valid one with QiskitRuntimeService.save_account.",
    403: "This account may not do that: ask the instance's administrator, or name another instance.",
    413: "The job is too large: start a new run with a lower max_job_executions.",
}


def saved_service(name: str | None = None) -> QiskitRuntimeService:
    """The service of an account that the user saved with the IBM client: the default one, or `name`."""
    advice = "Save one with QiskitRuntimeService.save_account(token=..., instance=...), or pass service=."
    try:
        return QiskitRuntimeService(name=name)
    except AccountNotFoundError:
        if name and (saved := saved_accounts()):
            raise InputError(f"No IBM account is saved as {name!r}. {suggest(name, saved)}") from None
        raise InputError(f"No IBM Quantum credentials were found. {advice}") from None
    except QiskitError as error:
        # The client's own message can quote the account, so only its kind is passed on.
        raise InputError(
            f"Could not log in with the saved IBM Quantum credentials ({type(error).__name__}). "
            f"Check the network, and that the API key and the instance are valid. {advice}"
        ) from None


def saved_accounts() -> dict[str, str]:
    """The API key of each saved account, by its name."""
    try:
        return {name: account["token"] for name, account in QiskitRuntimeService.saved_accounts().items()}
    except (OSError, ValueError):  # A service made from a key needs no such file.
        return {}


def account_name(service: QiskitRuntimeService) -> str | None:
    """The name under which the service's account is saved, by which a run can find it again."""
    return next((name for name, key in saved_accounts().items() if key == _api_key(service)), None)


def remembered_service(name: str | None) -> QiskitRuntimeService:
    """The account that a run began with or, where none is saved under that name, the default one."""
    return saved_service(name if name in saved_accounts() else None)


def instance_hash(crn: str) -> str:
    """Names an instance without giving away the account number in it."""
    return digest(crn)[:12]


def find_instance(service: QiskitRuntimeService, wanted: str) -> dict[str, Any]:
    """The "crn", "name" and "plan" of the instance with this name, CRN or `instance_hash`."""
    instances = ask(service, "list the instances", service.instances)
    found = [each for each in instances if wanted in (each["name"], each["crn"], instance_hash(each["crn"]))]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"This IBM account has {len(found)} instances named {wanted!r}. Give the CRN of one."
        )
    if re.fullmatch(r"[0-9a-f]{12}", wanted):
        raise InputError(
            "The jobs of this run went to an IBM instance that this account cannot see. "
            "Use the account that submitted them, or give the command the run's folder alone."
        )
    names = [each["name"] for each in instances]
    raise InputError(f"This IBM account has no instance {wanted!r}. {suggest(wanted, names)}")


def ibm_backend(
    name: str, service: QiskitRuntimeService | None = None, instance: str | None = None, **options: Any
) -> IBMBackend:
    """The device called `name`, from `service` or the saved account. `options` go to `service.backends`."""
    account = saved_service() if service is None else service
    crn = None if instance is None else find_instance(account, instance)["crn"]
    if found := ask(account, f"look up {name}", lambda: account.backends(name, instance=crn, **options)):
        return found[0]
    names = [each.name for each in ask(account, "list the devices", lambda: account.backends(instance=crn))]
    advice = suggest(name, names) if names else "It lists no devices: check the network and the instance."
    raise InputError(f"The backend {name!r} is not among the devices of this IBM instance. {advice}")


def _api_key(service: QiskitRuntimeService) -> str | None:
    return (service.active_account() or {}).get("token")


def redact(service: QiskitRuntimeService, message: object) -> str:
    """Text from the service, with the API key, access tokens and account numbers taken out."""
    text = _ACCOUNT_NUMBER.sub("<account>", _WEB_TOKEN.sub("<token>", str(message)))
    return text.replace(key, "<token>") if (key := _api_key(service)) else text


def is_transient(error: BaseException) -> bool:
    status = http_status(error)
    return isinstance(error, OSError) or (status is not None and (status in (-1, 408, 429) or status >= 500))


def service_error(service: QiskitRuntimeService, action: str, error: BaseException) -> RunError:
    """The cause, and what helps against it."""
    # The client stumbles over a cut answer, or a proxy's page, with whatever exception comes first.
    unread = isinstance(error, ValueError) or not isinstance(error, QiskitError | OSError)
    cause = redact(service, error)
    if unread:
        cause = f"IBM's answer is unreadable, or its client failed ({type(error).__name__}: {cause:.200})."
    remedy = _REMEDIES.get(http_status(error) or 0, "Repeat the command on the same folder to carry on.")
    return RunError(f"Could not {action}: {cause} Nothing is lost. {remedy}")


def ask(
    service: QiskitRuntimeService,
    action: str,
    request: Callable[[], Answer],
    size: float = 0,
    patient: bool = True,
) -> Answer:
    """Make a request that is safe to repeat and, if `patient`, repeat it while the failure may pass."""
    pauses = iter(BACK_OFF_SECONDS if patient else ())
    while True:
        try:
            return with_deadline(request, size)
        except (InputError, RunError):
            raise
        except Exception as error:
            if not is_transient(error) or (pause := next(pauses, None)) is None:
                raise service_error(service, action, error) from None
        _logger.warning("Could not %s. Trying again in %d s.", action, pause)
        sleep(pause)


def with_deadline(request: Callable[[], Answer], size: float = 0) -> Answer:
    """Raise `TimeoutError` if a request that moves about `size` bytes gets no answer in time."""
    answer: Future[Answer] = Future()

    def work() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    # A daemon thread, unlike a pool's, does not keep the program from ending.
    (worker := threading.Thread(target=work, daemon=True)).start()
    worker.join(seconds := ANSWER_SECONDS + size / _SLOWEST_BYTES_PER_SECOND)
    if not answer.done():
        raise TimeoutError(f"IBM did not answer within {seconds:.0f} s.")
    return answer.result()
