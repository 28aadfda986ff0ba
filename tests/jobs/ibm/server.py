"""A stand-in for IBM's service on 127.0.0.1, with noiseless Aer behind it, for the real client to talk to."""

import json
import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files
from urllib.parse import parse_qs, urlparse

import jwt
import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

TOKEN = "not-a-real-api-key-7f3a9c"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/account:instance::"
NAME = "ibm_loopback"
DROP = object()


def connect(url, instance=INSTANCE):
    return QiskitRuntimeService(
        channel="ibm_quantum_platform",
        token=TOKEN,
        url=url,
        instance=instance,
        url_resolver=lambda *_: f"{url}/api/v1",
    )


@dataclass
class ServerJob:
    id: str
    request: dict
    state: str = "Queued"
    reads: int = 0
    result: str = ""
    charge: float = 0.0

    @property
    def program(self):
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[self.request["params"]["schema_version"]]
        return converter.decoder(converter.model(**self.request["params"]))[0]

    def info(self):
        reason = {"reason": f"Hardware fault for key {TOKEN}"} if self.state == "Failed" else {}
        return {
            "id": self.id,
            "backend": self.request["backend"],
            "program": {"id": self.request["program_id"]},
            "state": {"status": self.state, **reason},
            "created": "2027-01-01T00:00:00Z",
            "tags": self.request.get("tags", []),
            "session_id": self.request.get("session_id"),
        }


def sample(item, shots, rng):
    """The registers of one circuit, with a random stream of its own."""
    extras = {}
    if hasattr(item, "samplex"):
        item.samplex.finalize()
        extras = dict(broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng))
        values = extras.pop("parameter_values")
    else:
        values = item.circuit_arguments
    sampler = SamplerV2(seed=int(rng.integers(2**31)), options={"backend_options": {"method": "statevector"}})
    registers = sampler.run([(item.circuit, values)], shots=shots).result()[0].data
    return extras | {name: bits.to_bool_array("little") for name, bits in registers.items()}


def execute(program, seed):
    """The executor's answer to a program."""
    rng = np.random.default_rng(seed)
    data = []
    for item in program.items:
        arrays = sample(item, program.shots, rng)
        results = {name: CompressedTensorModel.from_numpy(array) for name, array in arrays.items()}
        data.append({"results": results, "metadata": {}})
    return QuantumProgramResultModel(
        data=data,
        metadata={"chunk_timing": []},
        passthrough_data=program.passthrough_data,
        semantic_role=program._semantic_role,
    ).model_dump_json()


class IBMServer:
    """Serves one device. A job is queued when it is first asked about, and finished the next time.

    Attributes:
        hold: Keeps jobs queued until `finish` is called.
        faults: What happens to the next submissions: None, a status that refuses the job, or "502" and
            "drop", which accept it and then answer so.
        failing: The positions in `jobs` of those that fail.
        charge: The seconds that a finished job costs.
        after_request: Called with the method and path of each request that was served.
    """

    name, token = NAME, TOKEN

    def __init__(self, device="lagos"):
        folder = files("qiskit_ibm_runtime.fake_provider.backends") / device
        self.configuration = json.loads((folder / f"conf_{device}.json").read_text()) | {"backend_name": NAME}
        self.properties = json.loads((folder / f"props_{device}.json").read_text())
        self.jobs, self.sessions, self.faults, self.failing = [], [], [], set()
        self.hold, self.charge = False, 1.0
        self.usage = {"usage_limit_seconds": 10**6, "usage_consumed_seconds": 0}
        self.instances = [INSTANCE]
        self.after_request = lambda method, path: None
        self.access_token = jwt.encode({"iat": int(time.time()), "exp": int(time.time()) + 3600}, "k" * 32)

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

    @contextmanager
    def serving(self, patch):
        """Listen, and point every address that the client uses here."""
        server = HTTPServer(("127.0.0.1", 0), _Handler)
        server.ibm = self
        self.url = f"http://127.0.0.1:{server.server_port}"
        for name in ("IAM_URL", "GLOBAL_SEARCH_URL"):
            patch.setenv(name, self.url)
        patch.setenv("GLOBAL_CATALOG_URL", f"{self.url}/catalog")
        patch.setenv("IBM_CREDENTIALS_FILE", os.devnull)
        patch.setenv("USAGE_DATA_OPT_OUT", "True")
        for name in [
            name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("QISKIT_IBM")
        ]:
            patch.delenv(name)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()

    def finish(self, job):
        position = self.jobs.index(job)
        if position in self.failing:
            job.state = "Failed"
        else:
            job.result, job.state, job.charge = execute(job.program, position), "Completed", self.charge

    def answer(self, method, path, query, body):
        match [method, *path.removeprefix("/api/v1").strip("/").split("/")]:
            case ["POST", "identity", "token"]:
                return 200, {"access_token": self.access_token, "refresh_token": "", "expires_in": 3600}
            case ["POST", "v3", "resources", "search"]:
                item = {"name": "test", "service_plan_unique_id": "plan", "doc": {"extensions": {"a": 1}}}
                return 200, {"items": [item | {"crn": crn, "tags": []} for crn in self.instances]}
            case ["GET", "catalog", _]:
                return 200, {"metadata": {"pricing": {"type": "free"}}}
            case ["GET", "backends"]:
                return 200, {"devices": [{"name": self.configuration["backend_name"]}]}
            case ["GET", "backends", _, "configuration" | "properties" as part]:
                return 200, getattr(self, part)
            case ["GET", "backends", _, "status"]:
                return 200, {"state": True, "status": "active"}
            case ["GET", "instances", "usage"]:
                return 200, self.usage
            case ["POST", "sessions"]:
                self.sessions.append(json.loads(body))
                return 200, {"id": str(len(self.sessions) - 1)}
            case ["PATCH", "sessions", number]:
                self.sessions[int(number)].update(json.loads(body))
                return 200, {}
            case ["POST", "jobs"]:
                return self._submit(json.loads(body))
            case ["GET", "jobs"]:
                found = [
                    job.info() for job in self.jobs if set(query.get("tags", [])) <= set(job.info()["tags"])
                ]
                page = found[int(query.get("offset", [0])[0]) :][: int(query["limit"][0])]
                return 200, {"jobs": page, "count": len(found)}
            case [_, "jobs", job_id, *rest] if job := next(
                (job for job in self.jobs if job.id == job_id), None
            ):
                return self._about(job, *rest)
        return 404, {"errors": [{"message": "not found"}]}

    def _submit(self, request):
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return fault, {"errors": [{"message": f"Refused: Bearer {self.access_token}, key {TOKEN}"}]}
        self.jobs.append(job := ServerJob(f"job{len(self.jobs):03}", request))
        return {
            None: (200, {"id": job.id, "backend": request["backend"]}),
            "502": (502, {}),
            "drop": (0, DROP),
        }[fault]

    def _about(self, job, part=None):
        if part == "results":
            return 200, job.result
        if part == "metrics":
            status = "pending" if job.state == "Queued" else "completed"
            return 200, {"usage": {"status": status, "qpu_charge_time_seconds": job.charge}}
        if part == "cancel":
            if job.state != "Queued":
                return 409, {}
            job.state = "Cancelled"
            return 200, {}
        if job.state == "Queued" and job.reads and not self.hold:
            self.finish(job)
        job.reads += 1
        return 200, job.info()


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlparse(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.ibm.answer(self.command, url.path, parse_qs(url.query), body)
        self.server.ibm.after_request(self.command, url.path)
        if answer is DROP:
            return
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        """Keep quiet."""
