"""A stand-in for IBM's service on 127.0.0.1, as strict as IBM's guides, for the real client to talk to.

Each rule names its source: one of IBM's guides, or a module of its client.
"""

import json
import os
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qs, urlparse

import jwt
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

from tests.jobs.ibm import server_device as device

TOKEN = "not-a-real-api-key-7f3a9c"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/account:instance::"
OTHER_INSTANCE = INSTANCE.replace(":instance:", ":other:")
NAME, MOCK = "ibm_loopback", "mock_loopback"
DROP, HANG = object(), object()
THREE_HOURS = 10_800
IDLE_SECONDS = 60
"""A session's interactive time to live. The guides leave its length to the plan."""


def connect(url, instance=INSTANCE):
    return QiskitRuntimeService(
        channel="ibm_quantum_platform",
        token=TOKEN,
        url=url,
        instance=instance,
        url_resolver=lambda *_: f"{url}/api/v1",
    )


def refusal(status, message):
    return status, {"errors": [{"message": message}]}


@dataclass
class ServerJob:
    """`retried` says that the client itself sent it again, after an answer of 502."""

    id: str
    request: dict
    instance: str = INSTANCE
    retried: bool = False
    state: str = "Queued"
    reason: str = f"Hardware fault for key {TOKEN}"
    reason_code: int | None = None
    reads: int = 0
    listings: int = 0
    usage_reads: int = 0
    result: str = ""
    charge: float = 0.0
    has_run: bool = False

    @cached_property
    def program(self):
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[self.request["params"]["schema_version"]]
        return converter.decoder(converter.model(**self.request["params"]))[0]

    @property
    def is_dry_run(self):
        return self.request["backend"].startswith("mock_")

    def info(self):
        explained = self.state == "Failed" or self.reason_code
        reason = {"reason": self.reason, "reason_code": self.reason_code} if explained else {}
        return {
            "id": self.id,
            "backend": self.request["backend"],
            "program": {"id": self.request["program_id"]},
            "state": {"status": self.state, **reason},
            "created": "2027-01-01T00:00:00Z",
            "tags": self.request.get("tags", []),
            "session_id": self.request.get("session_id"),
        }


class IBMServer:
    """Serves one device. A job is queued when it is first asked about, and finished the next time.

    Its clock, `now`, moves only while jobs run and in `wait`.

    Attributes:
        hold: Keeps jobs queued until `finish` is called.
        faults: What happens to the next submissions: None, a status that refuses the job, or "502", "drop",
            "hang" and "html", which accept it and then answer so.
        failing: The positions in `jobs` of those that fail.
        failing_after: The share of their time that they run before.
        unreadable: By position, the text that is served in place of a job's result.
        charge: The seconds that a job takes: a number, a function of the job, or None for IBM's rule.
        gap: The seconds on the clock before each job starts.
        late: How often a job's charge is asked for before it is final.
        lag: How often a new job is left out of the list.
        units: Whether usage is given in "seconds", "resource units" or "both".
        usage: Each instance's limit or allocation, and what it had consumed before, in seconds.
        plan: The instances' plan.
        tamper: Changes each named array of a result.
        after_request: Called with the method and path of each request that was served.
    """

    name, token = NAME, TOKEN

    def __init__(self, device="lagos"):
        self.use_device(device)
        self.jobs, self.sessions, self.faults, self.failing, self.unreadable = [], [], [], set(), {}
        self.hold, self.charge, self.gap, self.late, self.lag, self.now = False, 1.0, 0.0, 0, 0, 0.0
        self.failing_after = 0.0
        self.sub_job_circuits, self.most_instructions = 1000, 26_800_000
        self.usage = {"usage_limit_seconds": 10**6, "usage_consumed_seconds": 0}
        self.units, self.units_per_second, self.plan = "both", 1 / 60, "Pay-As-You-Go"
        self.instances = [INSTANCE]
        self.tamper = lambda name, array: array
        self.after_request = lambda method, path: None
        self.access_token = jwt.encode({"iat": int(time.time()), "exp": int(time.time()) + 3600}, "k" * 32)
        self.lock, self.stopped, self._answered_502 = threading.RLock(), threading.Event(), set()

    def use_device(self, name):
        folder = files("qiskit_ibm_runtime.fake_provider.backends") / name
        self.configuration = json.loads((folder / f"conf_{name}.json").read_text()) | {"backend_name": NAME}
        self.properties = json.loads((folder / f"props_{name}.json").read_text())

    @cached_property
    def service(self):
        return connect(self.url, self.instances[0])

    @cached_property
    def backend(self):
        return self.service.backend(NAME)

    @property
    def live_jobs(self):
        """Those that have cost, or may still cost, device time for shots."""
        return [job for job in self.jobs if job.state not in ("Cancelled", "Failed")]

    def charged(self, instance=None):
        """The bill, in seconds. A session's jobs are paid for by its time (estimate-job-run-time)."""
        sessions = [each for each in self.sessions if each["mode"] == "dedicated"]
        return sum(each["elapsed_time"] for each in sessions if instance in (None, each["instance"])) + sum(
            job.charge
            for job in self.jobs
            if instance in (None, job.instance) and not job.is_dry_run and self._session(job) not in sessions
        )

    @contextmanager
    def serving(self, patch):
        """Listen, and point every address that the client uses here."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.ibm, crashes = self, []
        server.handle_error = lambda *_: crashes.append(traceback.format_exc())
        self.url = f"http://127.0.0.1:{server.server_port}"
        point_client_at(self.url, patch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self
        finally:
            self.stopped.set()
            server.shutdown()
            server.server_close()
        assert not crashes, crashes[0]  # The client would take them for lost connections.

    def seconds_of(self, job):
        """What the job takes if nothing stops it."""
        if self.charge is not None:
            return self.charge(job) if callable(self.charge) else self.charge
        # estimate-job-run-time: 2 s for each sub-job, and the delay and the circuit for each execution.
        program, delay = job.program, self.configuration["default_rep_delay"] * 1e-6
        chunks = device.sub_jobs(program, self.sub_job_circuits)
        return 2 * len(chunks) + device.executions(program) * (delay + 11e-6)

    def finish(self, job):
        """Run a job that is queued."""
        session = self._session(job)
        if session and session["started"] is None:
            session |= {"started": self.now, "busy_until": self.now}
        else:
            self.wait(self.gap)
        if job.state != "Queued":
            return
        position, program, job.has_run = self.jobs.index(job), job.program, True
        options = job.request["params"]["options"]
        if reason := device.objection(program, options, self.configuration, self.most_instructions):
            job.state, job.reason = "Failed", reason
        elif position in self.failing:
            # estimate-job-run-time: a job that fails is charged for the time until then.
            seconds = self.failing_after * self.seconds_of(job)
            job.state, job.charge = "Failed", min(seconds, job.request.get("cost", THREE_HOURS))
        else:
            seconds = self.seconds_of(job)
            # max-execution-time: a job is cancelled at the lesser of its cap and three hours.
            # estimate-job-run-time: it is charged for the time until then.
            job.charge = min(seconds, job.request.get("cost", THREE_HOURS))
            if job.charge < seconds:  # runtime_job_v2 knows this by its code.
                job.state, job.reason, job.reason_code = "Cancelled", "RAN TOO LONG", 1305
            else:
                chunks = device.sub_jobs(program, self.sub_job_circuits)
                timing = device.chunk_timing(program, chunks, self.now, seconds)
                job.result, job.state = device.execute(program, position, timing, self.tamper), "Completed"
        if session:
            session["busy_until"] = self.now + job.charge
        self.wait(job.charge)

    def wait(self, seconds):
        """Let time pass, and batches and sessions expire."""
        before, self.now = self.now, self.now + seconds
        for session in self.sessions:
            queued = [job for job in self.jobs if job.state == "Queued" and self._session(job) is session]
            if session["started"] is not None and session["state"] != "closed":
                # execution-modes-faq: a session is charged until it idles, closes or expires, and for a
                # job that is running then.
                expiry, busy = session["started"] + session["max_ttl"], session["busy_until"]
                end = min(self.now, max(busy, min(expiry, busy + IDLE_SECONDS)))
                session["elapsed_time"] += max(0, end - before)
                if self.now >= expiry:  # execution-modes-faq: what is queued then never runs.
                    session["accepting_jobs"] = False
                    while queued:
                        job = queued.pop()
                        job.state, job.reason = "Failed", "The session or batch has expired."
            if not (session["accepting_jobs"] or queued):
                session["state"] = "closed"

    def answer(self, method, path, query, body, instance):
        match [method, *path.removeprefix("/api/v1").strip("/").split("/")]:
            case ["POST", "identity", "token"]:
                return 200, {"access_token": self.access_token, "refresh_token": "", "expires_in": 3600}
            case ["POST", "v3", "resources", "search"]:
                item = {"service_plan_unique_id": "plan", "doc": {"extensions": {"a": 1}}, "tags": []}
                names = {crn: crn.split(":")[-3] for crn in self.instances}
                return 200, {"items": [item | {"crn": crn, "name": name} for crn, name in names.items()]}
            case ["GET", "catalog", _]:
                pricing = {"pricing": {"type": "free" if self.plan == "Open" else "paygo"}}
                return 200, {"metadata": pricing, "overview_ui": {"en": {"display_name": self.plan}}}
            case ["GET", "backends"]:
                mocks = [{"name": MOCK, "class": "mock"}] * self._has_dry_runs
                return 200, {"devices": [{"name": self.configuration["backend_name"]}, *mocks]}
            case ["GET", "backends", name, "configuration" | "properties" as part] if (
                name != MOCK or self._has_dry_runs
            ):
                return 200, getattr(self, part) | {"backend_name": name}
            case ["GET", "backends", _, "status"]:
                return 200, {"state": True, "status": "active"}
            case ["GET", "instances", "usage"]:
                return 200, self._instance_usage(instance)
            case ["POST", "sessions"]:
                return self._open(json.loads(body), instance)
            case ["PATCH", "sessions", number]:
                self.sessions[int(number)].update(json.loads(body))
                self.wait(0)
                return 200, {}
            case ["GET", "sessions", number] if self.sessions[int(number)]["instance"] == instance:
                session = self.sessions[int(number)]
                usage = self._usage(session["elapsed_time"])
                details = session | {"backend_name": session["backend"], "usage": usage}
                return 200, self._without_seconds(details, "elapsed_time")
            case ["POST", "jobs"]:
                return self._submit(json.loads(body), instance)
            case ["GET", "jobs"]:
                return 200, self._list(query, instance)
            case [_, "jobs", job_id, *rest]:
                for job in self.jobs:
                    if (job.id, job.instance) == (job_id, instance):
                        return self._about(job, *rest)
        return refusal(404, "not found")

    @property
    def _has_dry_runs(self):
        return self.plan in ("Flex", "Premium", "On-Prem")  # dry-run-jobs

    def _session(self, job):
        return next((each for each in self.sessions if each["id"] == job.request.get("session_id")), None)

    def _open(self, request, instance):
        if request["mode"] == "dedicated" and self.plan == "Open":  # run-jobs-session
            return refusal(400, "You are not authorized to run a session when using the open plan.")
        longest = 600 if self.plan == "Open" else 8 * 3600  # run-jobs-batch
        if request.get("max_ttl", 0) > longest:  # execution-modes-faq
            return refusal(400, "max_ttl is above the plan's maximum.")
        session = {"id": str(len(self.sessions)), "max_ttl": longest, "instance": instance, "state": "open"}
        self.sessions.append(session | {"accepting_jobs": True, "started": None, "elapsed_time": 0} | request)
        return 200, {"id": session["id"]}

    def _submit(self, request, instance):
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return refusal(fault, f"Refused: Bearer {self.access_token}, key {TOKEN}")
        tags = tuple(request.get("tags", ()))
        job = ServerJob(f"job{len(self.jobs):03}", request, instance, retried=tags in self._answered_502)
        if request.get("cost", 0) > THREE_HOURS:  # No guide says so, but a third party's client does.
            return refusal(400, "cost must be at most 10800.")
        if len(tags) > 5:  # The REST reference.
            return refusal(400, "tags must have at most 5 items.")
        if (session := self._session(job)) and not session["accepting_jobs"]:  # execution-modes-faq
            return refusal(400, "The session has been closed.")
        self.jobs.append(job)
        self._answered_502.discard(tags)
        if fault == "502":  # api.session repeats the POST.
            self._answered_502.add(tags)
        return {
            None: (200, {"id": job.id, "backend": request["backend"]}),
            "502": (502, {}),
            "drop": (0, DROP),
            "hang": (0, HANG),
            "html": (200, "<html>Bad gateway</html>"),
        }[fault]

    def _list(self, query, instance):
        found = []
        for job in self.jobs if "sort" in query else reversed(self.jobs):
            if (
                job.instance == instance
                and set(query.get("tags", [])) <= set(job.info()["tags"])
                and query.get("pending") in (None, [str(job.state == "Queued").lower()])
                and ("include_mocks" in query or not job.is_dry_run)  # dry-run-jobs
            ):
                job.listings += 1
                found += [job.info()] if job.listings > self.lag else []
        page = found[int(query.get("offset", [0])[0]) :][: int(query["limit"][0])]
        return {"jobs": page, "count": len(found)}

    def _about(self, job, part=None):
        if part == "results":
            return 200, self.unreadable.get(self.jobs.index(job), job.result)
        if part == "metrics":
            # migrate-to-resource-units: a value is not final while its status is pending.
            job.usage_reads += job.state != "Queued"
            final = job.usage_reads > self.late
            usage = self._usage(job.charge * final) | {"qpu_charge_time_seconds": job.charge * final}
            usage["status"] = "complete" if final else "pending"
            passed = {"created": True, "running": job.has_run, "finished": job.state != "Queued"}
            times = {name: job.info()["created"] for name in passed if passed[name]}  # runtime_job_v2.metrics
            return 200, {
                "usage": self._without_seconds(usage, "qpu_charge_time_seconds"),
                "timestamps": times,
            }
        if part == "cancel":
            if job.state != "Queued":
                return 409, {}
            job.state = "Cancelled"
            self.wait(0)
            return 200, {}
        # allocation-limits: jobs stay queued while their instance is at its limit.
        may_run = job.is_dry_run or not self._instance_usage(job.instance)["usage_limit_reached"]
        if job.state == "Queued" and job.reads and not self.hold and may_run:
            self.finish(job)
        job.reads += 1
        # runtime_job_v2.usage_estimation
        estimate = {"estimated_running_time_seconds": self.seconds_of(job)} if job.state == "Queued" else {}
        return 200, job.info() | estimate

    def _usage(self, seconds):
        """migrate-to-resource-units: the seconds are the value of a metric."""
        amount = {"value": seconds * self.units_per_second, "unit": "resource_units"}
        details = [amount | {"metric": {"id": "qpu", "value": seconds}}]
        return {} if self.units == "seconds" else amount | {"details": details}

    def _without_seconds(self, answer, *names):
        """migrate-to-resource-units: the fields of time will be removed."""
        return {
            key: value for key, value in answer.items() if key not in names or self.units != "resource units"
        }

    def _instance_usage(self, instance):
        usage = dict(self.usage)
        usage["usage_consumed_seconds"] += self.charged(instance)
        # allocation-limits: an allocation sets the place in the queue, and only a limit stops jobs.
        reached = usage["usage_consumed_seconds"] >= usage.get("usage_limit_seconds", float("inf"))
        times = [name for name in usage if name.endswith("_seconds")]
        if self.units != "seconds":
            usage |= {name.replace("_seconds", "_ru"): usage[name] * self.units_per_second for name in times}
        return self._without_seconds({"usage_limit_reached": reached} | usage, *times)


def skip_pauses(patch):
    patch.setattr("urllib3.util.Retry.sleep", lambda *_: None)
    for module in ("jobs.acquisition", "backends.ibm_account", "jobs.ibm.sending", "jobs.ibm.dry_run"):
        patch.setattr(f"qiskit_symorg.{module}.sleep", lambda _: None)


def point_client_at(url, patch):
    for name in ("IAM_URL", "GLOBAL_SEARCH_URL"):
        patch.setenv(name, url)
    patch.setenv("GLOBAL_CATALOG_URL", f"{url}/catalog")
    patch.setenv("IBM_CREDENTIALS_FILE", os.devnull)
    patch.setenv("USAGE_DATA_OPT_OUT", "True")
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("QISKIT_IBM"):
            patch.delenv(name)
    # The server speaks plain HTTP, yet IBM's SDK would read all root certificates for each connection.
    patch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, ibm = urlparse(self.path), self.server.ibm
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:  # The sender was killed.
            return
        with ibm.lock:
            instance = self.headers.get("Service-CRN")
            status, answer = ibm.answer(self.command, url.path, parse_qs(url.query), body, instance)
            ibm.after_request(self.command, url.path)
        if answer is HANG:
            ibm.stopped.wait()
        if answer in (DROP, HANG):
            return
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # The other side may be killed at any moment.
            super().handle()

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        """Keep quiet."""
