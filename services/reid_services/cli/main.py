"""The list of commands."""

import sys

import typer

from reid.errors import ReidError
from reid_services.cli.check import check
from reid_services.cli.console import access, console
from reid_services.cli.demo import demo
from reid_services.cli.diagnose import diagnose
from reid_services.cli.evaluate import evaluate
from reid_services.cli.feed import annotate, feed
from reid_services.cli.finetune import finetune
from reid_services.cli.fit import fit
from reid_services.cli.run import run
from reid_services.cli.send import send
from reid_services.cli.serve import serve
from reid_services.cli.simulate import simulate
from reid_services.cli.site import backup, forget, pin, reset, restore, unpin

app = typer.Typer(
    help="Link people across cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Rich would print local variables, and those hold pictures of people.
)
app.command()(demo)
app.command()(run)
app.command()(serve)
app.command()(send)
app.command()(simulate)
app.command()(console)
app.add_typer(access, name="access")
app.command()(feed)
app.command()(annotate)
app.command()(check)
for command in (forget, pin, unpin, reset, backup, restore):
    app.command(rich_help_panel="One site")(command)
app.command()(fit)
app.command()(evaluate)
app.command()(diagnose)
app.command()(finetune)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app()
    except (ReidError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
