"""Tables for LaTeX's booktabs."""

import re
from collections.abc import Sequence
from itertools import takewhile

_ROWS_A_PAGE = 48
_SHORT_TITLE = 12
_SPECIAL = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After the end of a row, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    # The signs that netemu itself writes, which pdflatex lacks.
    "±": r"$\pm$",
    "µ": r"$\mu$",
    "ℓ": r"$\ell$",
    "²": r"$^2$",
    "→": r"$\to$",
    "↔": r"$\leftrightarrow$",
    "–": "--",
}
# Signs and Greek letters that labels often have.
_MATH = r"""
    ≤ \leq  ≥ \geq  ≠ \neq  ≈ \approx  ∞ \infty  − -  ₀ _0  ₁ _1  ₂ _2
    α \alpha  β \beta  γ \gamma  δ \delta  ε \varepsilon  ζ \zeta  η \eta  θ \theta  ι \iota
    κ \kappa  λ \lambda  μ \mu  ν \nu  ξ \xi  π \pi  ρ \rho  σ \sigma  τ \tau  υ \upsilon
    φ \varphi  χ \chi  ψ \psi  ω \omega  Γ \Gamma  Δ \Delta  Θ \Theta  Λ \Lambda  Ξ \Xi  Π \Pi
    Σ \Sigma  Φ \Phi  Ψ \Psi  Ω \Omega
""".split()  # noqa: SIM905
_SYMBOLS = {sign: f"${name}$" for sign, name in zip(_MATH[::2], _MATH[1::2], strict=True)}
_GREEK_WORD = re.compile("[\u0370-\u03ff]{3}")
_NUMBER = re.compile(
    r"-?\d[\d,.e+-]*( ?(%|[A-Za-zµ/]{1,6}))?( [±(].*)?|-|\d+ of \d+|not .*|too many .*|"
)


def escaped(text: str) -> str:
    plain = re.sub(r"-(?=-)", "-\0", " ".join(text.split()))
    symbols = {} if _GREEK_WORD.search(text) else _SYMBOLS
    written = plain.translate(str.maketrans(_SPECIAL | symbols | {"\0": "{}"}))
    return re.sub(r"^-(?=\d)", "$-$", written)


def as_latex(rows: Sequence[Sequence[str]]) -> str:
    """A `tabular` no wider than the line, or one for each page of a long table.

    The first row is the heading. Columns of numbers are set to the right.
    """
    sides = "".join(
        "r" if all(map(_NUMBER.fullmatch, cells)) else "l" for cells in zip(*rows[1:], strict=True)
    )
    columns = zip(sides, *rows, strict=True)
    heading = " & ".join(_stacked(title, cells, side) for side, title, *cells in columns) + r" \\"
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx, it shrinks if it is wider than the line.",
        r"\begingroup\setlength{\tabcolsep}{4pt}\providecommand{\resizebox}[3]{#3}%",
    ]
    for start in range(1, len(rows), _ROWS_A_PAGE):
        lines += [r"\par"] * (start > 1)
        lines += [
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}",
            *(r"\toprule", heading, r"\midrule"),
            *map(_row, rows[start : start + _ROWS_A_PAGE]),
            *(r"\bottomrule", r"\end{tabular}}%"),
        ]
    return "\n".join([*lines, r"\endgroup", ""])


def _stacked(title: str, cells: Sequence[str], side: str) -> str:
    """A title that is much wider than its column takes two lines."""
    words = title.split()
    if len(words) < 2 or len(title) <= max(*map(len, cells), _SHORT_TITLE):
        return escaped(title)
    halves = ((" ".join(words[:k]), " ".join(words[k:])) for k in range(1, len(words)))
    above, below = map(escaped, min(halves, key=lambda pair: max(map(len, pair))))
    return rf"\shortstack[{side}]{{{above}\\{below}}}"


def _row(cells: Sequence[str]) -> str:
    """A reason that stands for each of the last cells, as `not within 9 rounds`, spans them."""
    count = sum(1 for _ in takewhile(cells[-1].__eq__, reversed(cells)))
    written = [*map(escaped, cells)]
    if count > 2 and cells[-1][:1].isalpha():
        written[-count:] = [rf"\multicolumn{{{count}}}{{l}}{{{written[-1]}}}"]
    return " & ".join(written) + r" \\"
