"""Run the benchmarks and print each figure beside its peer and its target."""

import argparse
import importlib
import os
import platform
import re
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from benchmarks.measure import Result, Skipped, Table

SECTIONS = ["fitting", "methods", "uploads", "serving", "client", "scale", "growth", "digits", "accuracy"]
PACKAGES = ["numpy", "pandas", "scikit-learn", "statsmodels", "celer", "glum", "lightgbm", "catboost"]
PACKAGES += ["fastapi", "onnxruntime", "dask-ml", "pyspark"]
HEADER = ["Work", "Ours", "Peer", "Peer's", "Ratio", "Target", ""]


def amount(value, unit):
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if unit else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def cells(result):
    compared = result.theirs is not None
    bounds = [("≥", result.at_least), ("≤", result.at_most)]
    target = ", ".join(f"{sign} {bound:g}{'×' * compared}" for sign, bound in bounds if bound is not None)
    return [
        result.name,
        amount(result.ours, result.unit),
        result.peer,
        amount(result.theirs, result.unit) if compared else "",
        amount(result.figure, "×").replace(" ", "") if compared else "",
        target,
        "**MISSED**" if result.missed else "met" if target else "",
    ]


def markdown(item):
    """An item's lines. A Result is one row, to stand under HEADER."""
    if isinstance(item, Skipped):
        return ["", f"Not measured: {item.reason}"]
    if isinstance(item, Result):
        rows = [cells(item)]
    else:
        rows = [item.header, ["---"] * len(item.header), *item.rows]
    return [""] * isinstance(item, Table) + [f"| {' | '.join(row)} |" for row in rows]


def run_section(name, quick, results):
    """Print a section as it goes, add its Results to `results`, and give its Markdown."""
    lines, previous = [], None
    for item in importlib.import_module(f"benchmarks.{name}").run(quick):
        starts_table = isinstance(item, Result) and not isinstance(previous, Result)
        added = (markdown(Table(HEADER, [])) if starts_table else []) + markdown(item)
        print(*added, sep="\n", flush=True)
        lines, previous = lines + added, item
        if isinstance(item, Result):
            results.append(item)
    return "\n".join(lines)


def machine():
    importlib.import_module("numpy")  # threadpoolctl sees only the libraries that are loaded
    pools = [{"architecture": "any"} | pool for pool in threadpool_info()]
    blas = ", ".join(
        map("{internal_api} {version} ({architecture}, {num_threads} threads)".format_map, pools)
    )
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB"
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    software = f"Python {platform.python_version()}, {blas},\n{packages}"
    return f"Measured on {time.strftime('%Y-%m-%d')}: {system}, {software}."


def write(page, name, text):
    """Put `text` between the page's `<!-- name -->` and `<!-- /name -->`, or at its end if it has none."""
    block = f"<!-- {name} -->\n{text.strip()}\n<!-- /{name} -->"
    old = page.read_text() if page.exists() else ""
    new, found = re.subn(f"<!-- {name} -->.*?<!-- /{name} -->", lambda _: block, old, flags=re.DOTALL)
    page.write_text(new if found else f"{old}\n{block}\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check the benchmarks themselves")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="put the tables in this Markdown page")
    arguments = parser.parse_args()
    for unknown in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown!r}")

    results, failed = [], []
    print(about := machine())
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}", flush=True)
        start = time.perf_counter()
        try:
            text = run_section(name, arguments.quick, results)
        except Exception:  # a broken peer should not cost the other sections their run
            traceback.print_exc()
            failed.append(name)
            continue
        print(f"\n({time.perf_counter() - start:.0f} s)")
        if arguments.write:
            write(arguments.write, "machine", about)
            write(arguments.write, name, text)

    missed = [result for result in results if result.missed]
    targets = sum(result.at_least is not None or result.at_most is not None for result in results)
    print(f"\n{targets - len(missed)} of {targets} targets met.")
    if missed:
        print(*markdown(Table(HEADER, [cells(result) for result in missed])), sep="\n")
    if arguments.quick:
        print("\nThese are --quick sizes: the targets do not apply to them.")
    sys.exit(f"These sections failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
