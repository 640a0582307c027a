"""`mf recommend`."""

from pathlib import Path

import click
from click.core import ParameterSource

from mf_core import InputError
from mf_core.cli import INPUT, OUTPUT, check_table, model_options, name_value_pairs, reading_options
from mf_core.files import ReadOptions
from mf_core.plugins import Settings

FOLDER = click.Path(file_okay=False, path_type=Path)
CHOICE = "a column 'item', and a column 'user' if each user has their own"


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--user", "users", multiple=True, metavar="ID", help="Whom to list items for; everyone otherwise.")
@click.option(
    "--rated", multiple=True, metavar="ITEM=RATING", help="A rating or count of a new user, who gets the list."
)
@click.option("--similar", metavar="ITEM", help="List the items that are like this one.")
@click.option("-k", default=10, show_default=True, type=click.IntRange(min=1), help="The length of a list.")
@click.option("--implicit", is_flag=True, help="The values are counts of events, and 0 is none.")
@click.option(
    "--rank-by",
    type=click.Choice(["appeal", "rating"]),
    help="How likely a user is to choose and like an item (the default), or its predicted rating.",
)
@click.option("--keep-seen", is_flag=True, help="Also list what the user has had, as a shop's repeats.")
@click.option("--candidates", type=INPUT, help=f"List only the items in this file: {CHOICE}.")
@click.option("--exclude", type=INPUT, help="Never list the items in this file, which is laid out alike.")
@click.option("--add", type=INPUT, multiple=True, help="More ratings or events, which update the model.")
@click.option("--save", type=FOLDER, help="Save the model in this folder, and make only the lists that are asked for.")
@click.option("--save-trainset", is_flag=True, help="Also save the dataset that Cornac's server looks for.")
@click.option("--user-column", metavar="NAME")
@click.option("--item-column", metavar="NAME")
@click.option("--rating-column", metavar="NAME", help="The column of ratings, or of counts.")
@click.option("--time-column", metavar="NAME")
@click.option("--layout", type=click.Choice(["long", "wide"]), help="A row a rating, or a row a user.")
@click.option("-o", "--output", type=OUTPUT, help="Where to write; standard output otherwise.")
@reading_options
@model_options
def recommend(
    file: Path,
    users: tuple[str, ...],
    rated: tuple[str, ...],
    similar: str | None,
    k: int,
    implicit: bool,
    rank_by: str | None,
    keep_seen: bool,
    candidates: Path | None,
    exclude: Path | None,
    add: tuple[Path, ...],
    save: Path | None,
    save_trainset: bool,
    output: Path | None,
    reading: ReadOptions,
    settings: Settings,
    **roles: str | None,
) -> None:
    """List the best items for users. FILE holds ratings or events, or is a saved model or its folder."""
    if users and rated:
        raise InputError("give --user for someone in the file or --rated for someone new, not both")
    if similar is not None and (users or rated or candidates or exclude):
        raise InputError(
            "--similar lists items for no user; give it without --user, --rated, --candidates or --exclude"
        )
    if save_trainset and not save:
        raise InputError("--save-trainset needs --save FOLDER")
    try:
        newcomer = {item: float(rating) for item, rating in name_value_pairs("--rated", rated)}
    except ValueError as error:
        raise InputError(f"--rated takes ITEM=RATING with a number for the rating, got {' '.join(rated)}") from error
    check_table(output, file, settings.model, candidates, exclude, *add)

    from mf_core.files import write_table

    from .session import Session

    options = {name.removesuffix("_column"): value for name, value in roles.items() if value is not None}
    session = Session(reading, options)
    if file.is_dir() or file.suffix == ".safetensors":
        for flag in ("model", "device", "seed"):
            if click.get_current_context().get_parameter_source(flag) is not ParameterSource.DEFAULT:
                raise InputError(f"--{flag} is for a new fit, and {file} is a saved model")
        session.open(file, rank_by, implicit)
    else:
        session.fit(file, settings, rank_by or "appeal", implicit)
    for later in add:
        session.add(later)
    if save:
        click.echo(f"Saved {session.model.save(save, save_trainset)}.", err=True)
    if similar is not None:
        write_table(session.similar(similar, k), output, verbatim=session.from_text)
    elif users or rated or candidates or output or not save:
        write_table(
            session.lists(users, newcomer, k, False if keep_seen else None, candidates, exclude),
            output,
            verbatim=session.from_text,
        )
