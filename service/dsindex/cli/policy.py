"""The bucket options, made from the fields of `Params`."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_args

import typer

from dsindex.buckets import Params
from dsindex.trainers.registry import DEFAULT, POLICIES

Command = Callable[..., None]


def _option(name: str) -> inspect.Parameter:
    """Values are passed on as they are, for the daemon to judge."""
    field, flag = Params.model_fields[name], name.replace("_", "-")
    kind = next((kind for kind in (field.annotation, *get_args(field.annotation)) if kind in (bool, int)), str)
    takers = [policy.name for policy in POLICIES.values() if name in policy.takes]
    help = f"{field.description} For {', '.join(takers)}." if takers else field.description
    if name == "policy":
        help = f"One of {', '.join(POLICIES)}. By default, {DEFAULT.policy.name}."
    option = typer.Option(
        f"--{flag}/--no-{flag}" if field.default is True else f"--{flag}", help=help, rich_help_panel="Buckets"
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def takes_policy(*, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command the bucket options. Those that the user sets arrive together, as its parameter `policy`."""
    return gathered("policy", [_option(name) for name in Params.model_fields if name not in without], dict)


def gathered(
    name: str, options: list[inspect.Parameter], record: Callable[..., object]
) -> Callable[[Command], Command]:
    """Put `options` in the place of a command's parameter `name`, which gets a `record` of those that are set."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in options}
            arguments[name] = record(**{key: value for key, value in given.items() if value is not None})
            command(**arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        gathering.__signature__ = inspect.Signature(own + options)  # type: ignore[attr-defined]
        gathering.__annotations__ = {each.name: each.annotation for each in own + options}
        return gathering

    return decorate
