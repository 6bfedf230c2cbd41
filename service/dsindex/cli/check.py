"""dsindex check"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Any

import typer
from rich.progress import track

from dsindex.catalogue import TRUNCATED_IMAGE, Problem
from dsindex.check.rules.images import TRANSPARENCY
from dsindex.jobs.check import Check
from dsindex.jobs.check.deep import inspect_all, is_opaque
from dsindex.trainers.config_file import BadConfig
from dsindex.wording import counted
from dsindex_client import Policy

from . import common
from .checking import DROP_LAST, CacheDirOption, DirArgument, checks_of, say_whose
from .common import err, print_json, say, warn_of_caveats
from .policy import takes_policy
from .trainer import TrainerOptions, takes_trainer

_SHOWN_PER_KIND = 20


@takes_policy()
@takes_trainer
def check(
    policy: Policy,
    trainer: TrainerOptions,
    dir: DirArgument = None,
    cache_dir: CacheDirOption = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also decode images and test checksums.")] = False,
    drop_last: Annotated[
        bool, typer.Option("--drop-last", help="With a folder and --batch-size: name images that never fill a batch.")
    ] = False,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"Name every file, not {_SHOWN_PER_KIND} of each kind.")
    ] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Name the files that would stop or spoil a run. Exits 1 on errors, 0 on warnings alone."""
    if drop_last and not (dir and trainer.batch_size):
        raise typer.BadParameter(DROP_LAST)
    most_per_kind = None if show_all or as_json else _SHOWN_PER_KIND
    try:
        with checks_of(dir, policy, trainer, cache_dir, recursive, url, maps, drop_last=drop_last) as new_check:
            job = new_check(sync)
            report = _gather(_deeply(job) if deep else job.problems(), most_per_kind) | job.caveats | job.about
    except BadConfig as error:
        report = _gather([error.problem], None)
    if as_json:
        print_json(report | {"problems": list(map(Problem.as_json, report["problems"])), "decoded": deep})
    else:
        _print_report(report)
        if not (deep or report["errors"]):
            say("No pixels were decoded. --deep also finds damage in the middle of a file.", "dim", err)
    raise typer.Exit(1 if report["errors"] or (report.get("offline") and not sync) else 0)


def _deeply(job: Check) -> Iterator[Problem]:
    broken = set()
    for problem in job.problems():
        if problem.kind == TRUNCATED_IMAGE.name:
            broken.add(problem.path)
        if problem.kind != TRANSPARENCY.name or not is_opaque(problem.path):
            yield problem
    paths = [path for path in job.files() if path not in broken]
    verdicts = track(
        inspect_all(paths), "Decoding", len(paths), console=err, transient=True, disable=not err.is_terminal
    )
    for problem in filter(None, verdicts):
        yield problem if job.would_stop_at(problem.path) else replace(problem, severity="warning")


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
    say_whose(report)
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
    if ignored := report.get("ignored"):
        say(
            f"{counted(ignored, 'name was', 'names were')} passed over as hidden, ignored or of no known kind.",
            "dim",
            err,
        )
    warn_of_caveats(report)
