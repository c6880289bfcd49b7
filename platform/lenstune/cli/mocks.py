"""`platform mocks` and `platform fit-mocks`: simulated stamps and surveys."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from lenstune.cli.options import (
    AssignmentsOption,
    HostsOption,
    InstrumentOption,
    NegativesOption,
    PresetOption,
    SeedOption,
)
from lenstune.cli.running import new_app, quick_imports

__all__ = ["app", "fit_mocks"]

app = new_app("Simulate lenses.")

CountOption = Annotated[int, typer.Option(min=1, metavar="N", help="How many to make.")]
OutputOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
EngineOption = Annotated[
    Literal["fast", "autolens"] | None,
    typer.Option(help="What traces the rays. The default is fast."),
]
PriorsOption = Annotated[
    Path | None,
    typer.Option("--priors", "--mocks", metavar="FILE", help="A YAML file of settings to change."),
]
BandsOption = Annotated[
    str | None, typer.Option(metavar="g,r,i", help="The default is r, or g,r,i for paper.")
]


@app.command()
def substructure(
    count: CountOption,
    output: OutputOption,
    domain: Annotated[
        Literal["source", "target"] | None,
        typer.Option(help="target varies the redshifts and the S/N. The default is source."),
    ] = None,
    engine: EngineOption = None,
    preset: PresetOption = "quick",
    seed: SeedOption = 0,
    priors: PriorsOption = None,
    assignments: AssignmentsOption = None,
) -> None:
    """Rings with no substructure, subhalos or a vortex, in equal numbers."""
    _simulate("substructure", **locals())


@app.command()
def finder(
    count: CountOption,
    output: OutputOption,
    hosts: HostsOption = None,
    negatives: NegativesOption = None,
    pictures: Annotated[
        float | None,
        typer.Option(metavar="ALPHA", help="Write HumVI composites with this stretch, as 0.09."),
    ] = None,
    instrument: InstrumentOption = None,
    bands: BandsOption = None,
    engine: EngineOption = None,
    preset: PresetOption = "quick",
    seed: SeedOption = 0,
    priors: PriorsOption = None,
    assignments: AssignmentsOption = None,
) -> None:
    """Galaxies with and without lensed arcs, in equal numbers."""
    _simulate("finder", **locals())


@app.command()
def survey(
    count: CountOption,
    output: OutputOption,
    lens_fraction: Annotated[float, typer.Option(help="The share of lenses.")] = 0.1,
    instrument: InstrumentOption = None,
    bands: BandsOption = None,
    engine: EngineOption = None,
    preset: PresetOption = "quick",
    seed: SeedOption = 0,
    priors: PriorsOption = None,
    assignments: AssignmentsOption = None,
) -> None:
    """FITS tiles with a WCS, and a catalogue that says which galaxies are lenses."""
    _simulate("survey", **locals())


def fit_mocks(
    stamps: Annotated[Path, typer.Argument(help="A stamp set of rings. It needs no labels.")],
    output: OutputOption,
    preset: PresetOption = "quick",
    seed: SeedOption = 0,
    priors: PriorsOption = None,
    assignments: AssignmentsOption = None,
) -> None:
    """Fit the priors of the substructure mocks to your stamps, and test the fit."""
    from lenstune.settings import parse_assignments
    from lenstune.workflows.fit_mocks import fit_mocks

    settings = parse_assignments(assignments or ())
    print(fit_mocks(stamps, output, preset=preset, seed=seed, priors=priors, settings=settings))
    print(f"Look at {output / 'twin.png'}. `mocks` and `tune` take --mocks {output / 'mocks.yaml'}")


def _simulate(
    kind: Any, count: int, output: Path, assignments: list[str] | None, **options: Any
) -> None:
    with quick_imports():
        from lenstune.settings import parse_assignments
        from lenstune.workflows.simulate import simulate

    simulate(kind, count, output, settings=parse_assignments(assignments or ()), **options)
    if kind == "survey":
        print(f"Wrote {count:,} galaxies to {output / 'catalogue.fits'} and {output / 'images'}.")
    else:
        print(f"Wrote {count:,} mocks to {output}. Look at {output / 'contact-sheet.png'}.")
