"""Tables 2 and 3 and Figures 1 to 4 of Ugail and Howard, Symmetry 18(6) 912 (2026), from exact states."""

from pathlib import Path

import numpy as np
from _cases import PAIRS, PUBLISHED, collapsed_index
from _output import COLOURS, new_figure, parse_options, show_table

import qiskit_symorg as so

KINDS = ("collapsed", "organised", "breaking")
COMPONENTS = {
    "H": "sector_entropy",
    "D": "inter_sector",  # The published D is D_inter alone.
    "M": "metastability",
    "C": "compliance",
    "Δ": "defect",
    "Ψ": "psi",
}
GAMMAS = (0, 1, 2, 3, 5)

Examples = dict[str, list[so.Index]]


def value(index: so.Index, symbol: str) -> float:
    return getattr(index, COMPONENTS[symbol]).value


def table_2(examples: Examples, path: Path) -> None:
    rows = []
    for group, indices in examples.items():
        published = [(0, 0, 0, 1, 0, 0), *(case.published for case in PAIRS[group])]
        for kind, index, printed in zip(KINDS, indices, published, strict=True):
            values = [value(index, symbol) for symbol in COMPONENTS]
            gap = f"{np.abs(np.subtract(values, printed)).max():.4f}"
            as_defined = index.rescore(so.Scoring()).psi.value
            rows.append([f"{group} {kind}", *values, gap, index.multiplicity.value, as_defined])
    show_table(path, ["case", *COMPONENTS, "largest gap to Table 2", "D_mult", "Ψ (s = 0.5)"], rows)


def table_3(examples: Examples, path: Path) -> None:
    rows = []
    for share in (0, 0.5):
        for group, (_, *pair) in examples.items():
            organised, breaking = (index.rescore(so.Scoring(multiplicity_share=share)) for index in pair)
            shares = so.sensitivity(organised, breaking, GAMMAS)
            rows.append([f"{group}, s = {share}", *(f"{each:.1%}" for each in shares)])
    show_table(path, ["organised above breaking", *(f"γ = {gamma}" for gamma in GAMMAS)], rows)


def occupations(group: str, indices: list[so.Index], path: Path) -> None:
    figure = new_figure(10, 2.8)
    for ax, kind, index in zip(figure.subplots(1, 3), KINDS, indices, strict=True):
        so.plots.populations(index, ax, top=1, colorbar=kind == KINDS[-1]).set_title(f"{group} {kind}")
    figure.savefig(path)


def components(examples: Examples, path: Path) -> None:
    symbols = [symbol for symbol in COMPONENTS if symbol != "Δ"]
    figure = new_figure(10, 4)
    for ax, (group, indices) in zip(figure.subplots(1, 2), examples.items(), strict=True):
        for place, symbol in enumerate(symbols):
            rows = np.arange(len(KINDS)) + 0.17 * (place - 2)
            values = [value(index, symbol) for index in indices]
            ax.bar_label(
                ax.barh(rows, values, 0.16, color=COLOURS[place], label=symbol), fmt="{:z.3f}", padding=2
            )
        ax.set_yticks(range(len(KINDS)), KINDS)
        ax.set(title=group, xlim=(0, 1.15), xlabel="Value")
        ax.invert_yaxis()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path)


def summary(examples: Examples, path: Path) -> None:
    figure = new_figure(6, 3)
    ax = figure.subplots()
    for colour, (group, indices) in zip(COLOURS, examples.items(), strict=False):
        bars = ax.barh([f"{group} {kind}" for kind in KINDS], [i.psi.value for i in indices], color=colour)
        ax.bar_label(bars, fmt="{:z.3f}", padding=2)
    ax.set(xlabel="Ψ_G (s = 0)", xlim=(0, 0.46))
    ax.invert_yaxis()
    figure.savefig(path)


def main() -> None:
    out = parse_options(__file__, __doc__).out
    examples = {}
    for group, pair in PAIRS.items():
        indices = [collapsed_index(pair[0].symmetry), *(case.exact_index() for case in pair)]
        examples[group] = [index.rescore(PUBLISHED) for index in indices]
    table_2(examples, out / "table_2.csv")
    table_3(examples, out / "table_3.csv")
    for number, (group, indices) in enumerate(examples.items(), start=1):
        occupations(group, indices, out / f"figure_{number}.png")
    components(examples, out / "figure_3.png")
    summary(examples, out / "figure_4.png")


if __name__ == "__main__":
    main()
