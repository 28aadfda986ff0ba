"""`symorg locate` is a stored run like the others, and asks before it spends."""


def test_it_stores_a_run_that_analyze_reads_again(symorg, experiment):
    first = symorg("locate", experiment(), "--backend", "fake_manila", "--shots", 640, "--json").json
    assert (len(first["couplers"]), len(first["qubits"])) == (1, 2)
    assert symorg("analyze", first["folder"], "--json").json == first
    again = symorg("locate", experiment(), "--backend", "fake_manila", "--shots", 640)
    assert "Resuming" in again.err and "By the calibration" in again.out


def test_it_asks_first(symorg, experiment, ibm):
    asked = symorg("locate", experiment(), "--backend", ibm.name, service=ibm.service, code=1)
    assert "device seconds" in asked.err and not ibm.jobs
