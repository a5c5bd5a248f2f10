"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import sys
import warnings
from typing import Annotated

import typer

from climbma.cli import display, examples, files, recipes
from climbma.common.errors import InputError
from climbma.common.version import __version__

app = typer.Typer(
    help="Bayesian model averaging of climate ensembles. Start with: climbma example tanzania",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        display.say(f"climbma {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


for command in (
    examples.example,
    recipes.demo,
    recipes.check,
    recipes.run,
    recipes.submit,
    recipes.status,
    files.fit,
    files.predict,
    examples.catalog,
):
    app.command()(command)


class _Notes(logging.Handler):
    """Prints each warning once, as a plain line."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.seen:
            self.seen.add(message)
            display.say(f"Note: {message}", style="yellow", stderr=True)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A refusal exits with 2 and any other failure with 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # a last search for garbage among the libraries' objects would take half a second
    logger, notes = logging.getLogger("climbma"), _Notes()
    logger.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            app(arguments, prog_name="climbma")
    except (InputError, OSError) as error:
        display.say(f"Error: {error}", style="red", stderr=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        logger.removeHandler(notes)
