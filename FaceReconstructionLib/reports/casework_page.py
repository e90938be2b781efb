"""The portrait and the craniometrics, in the report of `reconstruct`."""

from ..reconstruction.craniometrics.craniometry import Craniometry
from ..reconstruction.portrait.portrait import Portrait
from .page import Page


def add_portrait(page: Page, portrait: Portrait | None) -> None:
    if portrait is None:
        page.section(
            "Portrait", "There is none: this model has not learnt where eyeballs lie, or how a head wakes."
        )
        return
    page.section(
        "Portrait",
        "The predicted face, upright and awake. Lids, lips and ears are the usual ones. Brows and "
        "lines are drawn by convention for the stated sex and age. It is grey, "
        f"since a skull says nothing of colour or hair. {' '.join(portrait.notes)}",
    )
    page.pictures({view.capitalize(): one.reduce(3) for view, one in portrait.pictures.items()})


def add_craniometrics(page: Page, skull: Craniometry) -> None:
    page.section(
        "Craniometrics",
        "Measured on the given bone. Estimated points lie on sutures or margins that the model cannot see: "
        "check them in landmarks.mrk.json, and give the moved ones with --landmarks.",
    )
    page.table([one.row() for one in skull.measures])
    page.section("Sex from the skull", skull.sex_statement)
