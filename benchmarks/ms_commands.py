"""The published models as arguments of ms, each with as few demes as it needs."""

import math
from collections.abc import Mapping


def ms_arguments(
    model: str, values: Mapping[str, float], haplotypes: int, length: int
) -> tuple[int, list[str]]:
    """The sample size, and the arguments that follow the number of loci."""
    p = values
    size = p.get("N") or p.get("N_A") or p["N_BO1"]
    unit = 4 * size
    populations, history = 1, ""
    if model == "bottleneck":
        history = f"-eN {p['T'] / unit} {p['intensity']}"
    elif model == "expansion":
        history = f"-G {math.log(p['intensity']) * unit / p['T']} -eG {p['T'] / unit} 0"
    elif model == "structured":
        islands = int(p["islands"])
        history = f"-I {islands} {haplotypes} {'0 ' * (islands - 1)} {4 * p['Nm']}"
    elif model in ("isolation", "migration", "pulse"):
        populations, history = 2, _two_populations(model, p, haplotypes)
    elif model != "constant":
        populations, history = 7, _orangutans(model, p, haplotypes)
    rates = f"-t {unit * p['mutation_rate'] * length}"
    if p["recombination_rate"]:
        rates += f" -r {unit * p['recombination_rate'] * (length - 1)} {length}"
    return populations * haplotypes, f"{rates} {history}".split()


def _two_populations(model: str, p: Mapping[str, float], haplotypes: int) -> str:
    size = p["N_A"]
    text = f"-I 2 {haplotypes} {haplotypes} -n 2 {p['N_B'] / size}"
    split = p["T_split"] / (4 * size)
    if model == "migration":
        text += f" -m 1 2 {4 * p['Nm_into_A']} -m 2 1 {4 * p['Nm_into_B']}"
    if model == "pulse":
        time = p["T_pulse"] / (4 * size)
        after = time * (1 + 1e-9)
        text += f" -es {time} 1 {1 - p['p_into_A']} -es {time} 2 {1 - p['p_into_B']}"
        text += f" -ej {after} 3 2 -ej {after} 4 1"
    return f"{text} -ej {split} 2 1 -en {split} 1 {p['N_anc'] / size}"


def _orangutans(model: str, p: Mapping[str, float], haplotypes: int) -> str:
    size = p["N_BO1"]
    demes = ["BO1", "BO2", "BO3", "BO4", "ST", "NT1", "NT2"]
    flows = [(i, j, "m_within_BO") for i in range(1, 5) for j in range(1, 5) if i != j]
    flows += [(6, 7, "m_within_NT"), (7, 6, "m_within_NT")]
    flows += [(5, 6, "m_NT1_ST"), (6, 5, "m_ST_NT1"), (5, 7, "m_NT2_ST"), (7, 5, "m_ST_NT2")]
    text = f"-I 7 {f'{haplotypes} ' * 7}"
    text += "".join(f" -n {i} {p[f'N_{deme}'] / size}" for i, deme in enumerate(demes, start=1))
    text += "".join(f" -m {i} {j} {4 * size * p[rate]}" for i, j, rate in flows)
    events = [("T_BO_structure", "-ej", f"{deme} 1") for deme in (2, 3, 4)]
    events += [
        ("T_BO_structure", "-en", f"1 {size / p['N_BO_anc']}"),
        ("T_bottleneck", "-en", f"1 {p['N_BO_anc'] / size}"),
        ("T_decline", "-en", f"5 {p['N_ST_anc'] / size}"),
        ("T_decline", "-en", f"6 {p['N_NT1_anc'] / size}"),
        ("T_decline", "-en", f"7 {p['N_NT2_anc'] / size}"),
        ("T_BO_isolated", "-em", f"1 5 {4 * size * p['m_ST_BO']}"),
        ("T_BO_isolated", "-em", f"5 1 {4 * size * p['m_BO_ST']}"),
        ("T_NT_structure", "-ej", "7 6"),
        ("T_NT_structure", "-en", f"6 {p['N_NT_anc'] / size}"),
        ("T_NT_structure", "-em", f"5 6 {4 * size * p['m_NT_ST']}"),
        ("T_NT_structure", "-em", f"6 5 {4 * size * p['m_ST_NT']}"),
        ("T_NT_split", "-ej", "5 6" if model == "1b" else "6 5"),
        ("T_BO_split", "-ej", "5 1" if model == "2b" else "1 5"),
    ]
    events.sort(key=lambda event: p[event[0]])
    return text + "".join(f" {flag} {p[t] / 25 / (4 * size)} {rest}" for t, flag, rest in events)
