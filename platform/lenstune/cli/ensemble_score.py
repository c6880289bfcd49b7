"""`platform ensemble-score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lenstune.cli.running import quick_imports
from lenstune.cli.stamp_options import (
    EncodingOption,
    PixelScaleOption,
    SeeingOption,
    StretchOption,
    TableOption,
)
from lenstune.cli.survey_options import (
    DecColumnOption,
    IdColumnOption,
    MaskBitsOption,
    RaColumnOption,
    ZeroPointOption,
)

if TYPE_CHECKING:
    from lenstune.scoring.score_table import ScoreTable

__all__ = ["ensemble_score", "print_scores"]


def ensemble_score(
    catalogue: Annotated[
        Path,
        typer.Argument(
            metavar="CATALOGUE|STAMPS",
            help="A table of positions, with --images. Or stamps: a stamp set, a folder of FITS "
            "files or pictures, or a NumPy or HDF5 array.",
        ),
    ],
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The table: .fits, .ecsv, .csv or .parquet.")
    ],
    images: Annotated[
        str | None, typer.Option(metavar="PATH", help="A FITS file, a folder, or a glob in quotes.")
    ] = None,
    bands: Annotated[
        str | None, typer.Option(metavar="g,r,i", help="The bands of images that do not say.")
    ] = None,
    ensemble: Annotated[
        str | None, typer.Option(metavar="DIR|NAME", help="A folder, or kids-r or legacy-grz.")
    ] = None,
    experiment: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this search's best. By default, the latest finder."),
    ] = None,
    pixel_scale: PixelScaleOption = None,
    stretch: StretchOption = None,
    encoding: EncodingOption = None,
    seeing: SeeingOption = None,
    table: TableOption = None,
    zero_point: ZeroPointOption = None,
    mask_bits: MaskBitsOption = None,
    id_column: IdColumnOption = None,
    ra_column: RaColumnOption = None,
    dec_column: DecColumnOption = None,
) -> None:
    """Rank a catalogue's galaxies, or ready-cut stamps, by how much they look like lenses."""
    options = dict(locals())
    with quick_imports():
        from lenstune.workflows.score import score

    print_scores(score(**options), output)


def print_scores(table: "ScoreTable", output: Path) -> None:
    from lenstune.survey.statuses import OK, describe_statuses

    card, filled = table.card, table["filled_fraction"].compressed()
    print(f"Scored {card.counts[OK]:,} of {len(table):,} rows: {output}")
    if card.ensemble_version:
        print(f"The finder is {card.finder}.")
    if fair := card.scored_by_folds:
        print(f"{fair:,} are training galaxies, and were scored by networks that never saw them.")
    if card.bias_warning:
        print(card.bias_warning)
    print(describe_statuses(table["status"], filled, "no score"))
    if card.flags:
        counts = ", ".join(f"{count:,} {flag}" for flag, count in card.flags.items())
        print(f"Flags, where a score is less to be trusted: {counts}.")
    if card.not_compared:
        print(f"Not compared with the training data: {', '.join(card.not_compared)}.")
    for line in card.shift:
        print(line)
