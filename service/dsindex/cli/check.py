"""dsindex check"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import track

from dsindex.buckets import parse_size
from dsindex.jobs.check import Check, Target, targets_of
from dsindex.jobs.dataset_config import read_dataset_config
from dsindex.jobs.deep_check import inspect_all
from dsindex.model import Invalid, Problem
from dsindex_client import Policy

from . import common
from .common import connect, err, print_json, say, warn_of_caveats
from .policy import takes_policy

_SHOWN_PER_KIND = 20


@takes_policy()
def check(
    policy: Policy,
    dir: Annotated[str | None, typer.Argument(help="A folder in one of the daemon's roots.")] = None,
    dataset_config: Annotated[
        Path | None, typer.Option(help="Instead of DIR: an sd-scripts or musubi-tuner dataset file.")
    ] = None,
    cache_dir: Annotated[str | None, typer.Option(help="Where the caches are, if not beside the images.")] = None,
    model: Annotated[
        str | None, typer.Option(help="Report images that lack this model's caches: flux, sdxl, qi...")
    ] = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also decode images and test checksums.")] = False,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"Name every file, not {_SHOWN_PER_KIND} of each kind.")
    ] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Name the files that would stop or spoil a run. Exits 1 on errors, 0 on warnings alone."""
    if dataset_config and dir is None:
        if cache_dir or policy.keys() - {"resolution", "architecture"}:
            raise typer.BadParameter("The dataset file sets the buckets and cache folders. Change them there.")
        fallback = {"resolution": _sides(str(policy["resolution"]))} if "resolution" in policy else {}
        targets = targets_of(read_dataset_config(dataset_config, fallback))
    elif dir is not None and not dataset_config:
        targets = [Target(dir, policy, recursive, cache_dir)]
    else:
        raise typer.BadParameter("Give either DIR or --dataset-config.")
    with connect(url, maps) as client:
        job = Check(client, targets, sync, model or policy.get("architecture"))
        problems = chain(job.problems(), _deep_problems(job) if deep else ())
        report = _gather(problems, None if show_all or as_json else _SHOWN_PER_KIND) | job.caveats
    if as_json:
        print_json(report | {"problems": list(map(asdict, report["problems"]))})
    else:
        _print_report(report)
    raise typer.Exit(1 if report["errors"] else 0)


def _sides(resolution: str) -> list[int]:
    try:
        return list(parse_size(resolution, "--resolution"))
    except Invalid as error:
        raise typer.BadParameter(str(error)) from None


def _deep_problems(job: Check) -> Iterator[Problem]:
    paths = job.files()
    verdicts = inspect_all(paths)
    yield from filter(
        None, track(verdicts, "Decoding", len(paths), console=err, transient=True, disable=not err.is_terminal)
    )


def _gather(problems: Iterable[Problem], most_per_kind: int | None) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    groups: Counter[tuple[str, str]] = Counter()
    kept = []
    for problem in problems:
        counts[problem.kind] += 1
        groups[group := (problem.severity, problem.kind)] += 1
        if most_per_kind is None or groups[group] <= most_per_kind:
            kept.append(problem)
    errors = sum(n for (severity, _), n in groups.items() if severity == "error")
    return {"counts": counts, "errors": errors, "warnings": counts.total() - errors, "problems": kept}


def _print_report(report: dict[str, Any]) -> None:
    by_kind: dict[str, list[Problem]] = {}
    for problem in sorted(report["problems"], key=lambda each: (each.severity, each.kind)):
        by_kind.setdefault(problem.kind, []).append(problem)
    for kind, problems in by_kind.items():
        severity, total = problems[0].severity, report["counts"][kind]
        say(f"{severity}: {kind} ({total:,})", "bold red" if severity == "error" else "bold yellow")
        for remedy in dict.fromkeys(problem.remedy for problem in problems):
            for problem in (each for each in problems if each.remedy == remedy):
                aside = "" if problem.severity == severity else " (a warning)"
                say(f"  {problem.path}: {problem.message}{aside}")
            say(f"  To fix: {remedy}", "cyan")
        if total > len(problems):
            say(f"  And {total - len(problems):,} more. --all names them.", "dim")
        say("")
    totals = [f"{n:,} {key if n != 1 else key[:-1]}" for key in ("errors", "warnings") if (n := report[key])]
    say(f"{' and '.join(totals)}." if totals else "No problems found.", "bold" if totals else "green")
    warn_of_caveats(report)
