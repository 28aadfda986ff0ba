"""The quantum Mpemba effect in four qubits of a chain of 50, from simulated shots on a snapshot of ibm_fez.

The quench follows Joshi et al., arXiv:2401.04270, with an XY brickwork in place of their trapped ions.
"""

from _output import COLOURS, MARKERS, new_figure, parse_options, show_table
from _quench import DEPTHS, QUBITS, SHOTS, TILTS, brickwork, middle, tilted

import qiskit_symorg as so


def measured(tilt: float, qubits: int, depths: range, shots: int) -> so.Comparison:
    trajectory = so.Trajectory.from_circuits([brickwork(qubits, d) for d in depths], tilted(qubits, tilt))
    experiment = so.Experiment(trajectory, so.U1(qubits), subsystem=middle(qubits), shots=shots, seed=1)
    return experiment.run(so.load_backend("fake_fez")).compare()


def main() -> None:
    options = parse_options(__file__, __doc__)
    qubits, depths, shots = (8, DEPTHS[:3], 10_000) if options.quick else (QUBITS, DEPTHS, SHOTS)
    results = {tilt: measured(tilt, qubits, depths, shots) for tilt in TILTS.values()}

    figure, rows = new_figure(8.5, 3.3), []
    panels = {"entanglement_asymmetry": "Entanglement asymmetry", "purity": "Purity"}
    for (name, title), ax in zip(panels.items(), figure.subplots(1, 2), strict=True):
        for (tilt, both), colour, marker in zip(results.items(), COLOURS, MARKERS, strict=False):
            own, exact = getattr(both.device, name), getattr(both.ideal, name).value
            reach = [own.value - own.low, own.high - own.value]
            ax.errorbar(depths, own.value, reach, fmt=marker, color=colour, ms=4, label=f"Tilt {tilt}π")
            ax.plot(depths, exact, "--", color=colour, linewidth=1)
            rows += [[name, tilt, d, own.value[d], own.low[d], own.high[d], exact[d]] for d in depths]
        ax.set(xlabel="Depth", ylabel=title, xticks=depths, ylim=(0, None))
    figure.axes[0].legend(frameon=False)
    figure.suptitle(
        f"4 of {qubits} qubits on fake_fez (simulated), with 95% intervals. Dashed: ideal.", size=10
    )
    figure.savefig(options.out / "mpemba.png")
    show_table(
        options.out / "mpemba.csv", ["quantity", "tilt", "depth", "value", "low", "high", "ideal"], rows
    )

    less, more = (both.device.entanglement_asymmetry for both in results.values())
    above, below = ([d for d in depths if a.low[d] > b.high[d]] for a, b in ((more, less), (less, more)))
    print(
        f"\nThe more tilted state's interval lies above the other's at depths {above}, and below at {below}."
    )


if __name__ == "__main__":
    main()
