"""The `mf` program."""

import io
import sys
import warnings
from typing import Any

import click

from ..base import InputError
from .complete import complete
from .evaluate import evaluate
from .registry import KINDS, Registry


class _Mistake(click.ClickException):
    exit_code = 2


class _Program(click.Group):
    """Turns a user's mistake into one line, and a warning into another."""

    def __init__(self, registry: Registry) -> None:
        super().__init__("mf", help="Fill the gaps in a matrix, with honest uncertainty.")
        self.registry = registry

    def invoke(self, ctx: click.Context) -> Any:
        ctx.obj = self.registry
        said: set[str] = set()

        def warn(message: object, *_: Any, **__: Any) -> None:
            if str(message) not in said:
                said.add(str(message))
                click.echo(f"Warning: {message}", err=True)

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", UserWarning)
                warnings.showwarning = warn
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except click.UsageError as error:
            raise _Mistake(error.format_message()) from error
        except (InputError, OSError) as error:
            raise _Mistake(" ".join(str(error).splitlines())) from error
        finally:
            for name, reason in self.registry.broken.items():
                warn(f"plugin {name} is broken and was skipped: {reason}. Upgrade or uninstall it")


@click.command()
@click.pass_obj
def plugins(registry: Registry) -> None:
    """List the installed plugins and what each offers, and where the networks run."""
    from ..engine.models import describe_hardware

    for name in registry.names:
        offers = {kind: registry.offered_by(name, kind) for kind in KINDS}
        if name not in registry.broken:
            click.echo(name)
            for kind, items in offers.items():
                if names := dict.fromkeys(item.domain if kind == "adapters" else item.name for item in items):
                    click.echo(f"  {kind}: {', '.join(names)}")
    for what, which in describe_hardware().items():
        click.echo(f"{what}: {which}")


def build_program(registry: Registry) -> click.Group:
    program = _Program(registry)
    for command in [*registry.gather("commands"), complete, evaluate, plugins]:
        program.add_command(command)
    return program


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console's code page may lack a character of the data
    build_program(Registry())()
