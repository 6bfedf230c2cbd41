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
from dsindex.jobs.dataset_config import folders_of, read_dataset_config
from dsindex.jobs.deep_check import inspect_all
from dsindex.model import Invalid, Problem, counted
from dsindex_client import Policy, Sync

from . import common
from .common import connect, err, print_json, say, warn_of_caveats
from .policy import takes_policy

_SHOWN_PER_KIND = 20


@takes_policy()
def check(
    policy: Policy,
    dir: Annotated[str | None, typer.Argument(help="A dataset folder.")] = None,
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
    sync: Annotated[
        Sync | None,
        typer.Option(help="How much to check against the drive first. By default, exact.", rich_help_panel="Daemon"),
    ] = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Name the files that would stop or spoil a run. Exits 1 on errors, 0 on warnings alone."""
    if dataset_config and dir is None:
        if cache_dir or policy.keys() - {"resolution", "architecture"}:
            raise typer.BadParameter("The dataset file sets the buckets and cache folders. Change them there.")
        fallback = {"resolution": _sides(str(policy["resolution"]))} if "resolution" in policy else {}
        datasets = read_dataset_config(dataset_config, fallback)
        targets, folders = targets_of(datasets), folders_of(dataset_config, datasets)
    elif dir is not None and not dataset_config:
        targets, folders = [Target(dir, policy, recursive, cache_dir)], [cache_dir] if cache_dir else []
    else:
        raise typer.BadParameter("Give either DIR or --dataset-config.")
    with connect(url, maps, dir, also=folders) as client:

        def ask(level: Sync) -> dict[str, Any]:
            job = Check(client, targets, level, model or policy.get("architecture"))
            problems = chain(job.problems(), _deep_problems(job) if deep else ())
            return _gather(problems, None if show_all or as_json else _SHOWN_PER_KIND) | job.caveats

        report = common.or_last_known(ask, sync, "exact")
    if as_json:
        print_json(report | {"problems": list(map(asdict, report["problems"]))})
    else:
        _print_report(report)
    raise typer.Exit(1 if report["errors"] or (report.get("offline") and not sync) else 0)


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
    if totals := [counted(report[key], key[:-1]) for key in ("errors", "warnings") if report[key]]:
        say(f"{' and '.join(totals)}.", "bold")
    else:
        say("No problems were known." if report.get("offline") else "No problems found.", "green")
    warn_of_caveats(report)
