"""Which column is which. What is understood wins, what is left over is noted, and what is ambiguous is refused."""

from collections.abc import Sequence

from dracula.core.errors import InputError
from dracula.data.spectrum import ColumnChoice, ColumnChoices, as_list
from dracula.io.formats.headings import NO_WAVELENGTHS, Heading

ERROR_ROLES = ("error", "sigma", "variance", "ivar")
_MOST_LISTED = 30

Roles = dict[str, int]


def listing(headings: Sequence[Heading]) -> str:
    """The names with their numbers, for a message."""
    names = [f"{number} {heading.text}".strip() for number, heading in enumerate(headings[:_MOST_LISTED], 1)]
    return ", ".join(names) + (", ..." if len(headings) > _MOST_LISTED else "")


def advice(headings: Sequence[Heading], **roles: int) -> str:
    """The key that would give columns these roles."""
    names = [heading.text.casefold() for heading in headings]
    chosen = {
        role: headings[index].text if names[index] and names.count(names[index]) == 1 else index + 1
        for role, index in roles.items()
    }
    return f"SPECTRA_COLUMNS = {chosen}"


def find_roles(headings: Sequence[Heading], choices: ColumnChoices) -> Roles:
    """The index of the column in each role that one has: by the user's `choices`, then by name."""
    chosen = {role: _chosen(headings, role, choice) for role, choice in choices.items()}
    roles = {role: index for role, index in chosen.items() if index is not None}

    def named(role: str) -> list[int]:
        return [index for index, one in enumerate(headings) if one.role == role and index not in roles.values()]

    def settle(role: str, candidates: list[int]) -> None:
        if role in choices and (role in roles or choices[role] is None):
            return
        if len(candidates) > 1:
            both = " and ".join(repr(headings[index].text) for index in candidates[:2])
            raise InputError(
                f"both {both} could be the {role}, among the columns {listing(headings)}; "
                f"set {' or '.join(advice(headings, **{role: index}) for index in candidates[:2])}, whichever is right"
            )
        if candidates:
            roles[role] = candidates[0]

    if "wavelength_min" not in roles:
        settle("wavelength", _best_wavelengths(headings, named("wavelength")))
    if "wavelength" not in roles:
        for edge in ("wavelength_min", "wavelength_max"):
            settle(edge, named(edge))
    settle("flux", _best_fluxes(headings, named("flux")))
    flux = headings[roles["flux"]] if "flux" in roles else None
    for family in (ERROR_ROLES, ("good", "mask")):
        for role in family if choices.keys().isdisjoint(family) else ():
            if roles.keys().isdisjoint(family):
                settle(role, _belonging_to(flux, headings, named(role)))
    for role in ("spectrum", "phase"):
        settle(role, sorted(named(role), key=lambda index: headings[index].words)[:1])
    return roles


def has_role(roles: Roles, role: str) -> bool:
    """Whether a column has the role. Two edges stand for a wavelength."""
    return role in roles or (role == "wavelength" and {"wavelength_min", "wavelength_max"} <= roles.keys())


def by_position(headings: Sequence[Heading], roles: Roles, choices: ColumnChoices) -> None:
    """Add to `roles`: columns with no names at all are wavelength and flux, and an unnamed one after it its error."""
    for role in () if any(one.text for one in headings) else ("wavelength", "flux"):
        free = [index for index in range(len(headings)) if index not in roles.values()]
        if free and not has_role(roles, role):
            roles[role] = free[0]
    later = range(roles.get("flux", len(headings)) + 1, len(headings))
    after = next((index for index in later if index not in roles.values()), None)
    if after and not headings[after].text and {*roles, *choices}.isdisjoint(ERROR_ROLES):
        roles["error"] = after


def _chosen(headings: Sequence[Heading], role: str, choice: ColumnChoice) -> int | None:
    options = as_list(choice)
    for option in options:
        if isinstance(option, int):
            found = [option - 1] if option <= len(headings) else []
        else:
            found = [index for index, one in enumerate(headings) if one.text == option] or [
                index for index, one in enumerate(headings) if option.casefold() in _spellings(one)
            ]
        if found:
            return found[0]
    # A name cannot be meant for a file that has none.
    if options and (any(one.text for one in headings) or all(isinstance(option, int) for option in options)):
        raise InputError(
            f"SPECTRA_COLUMNS takes the {role} from {choice!r}, but the columns are {listing(headings)}; "
            "correct it, or give a list of the names that your files use"
        )
    return None


def _spellings(heading: Heading) -> tuple[str, str]:
    whole = heading.text.casefold()
    return whole, whole.replace("[", "(").partition("(")[0].strip()


def _best_wavelengths(headings: Sequence[Heading], candidates: list[int]) -> list[int]:
    """The plainest name. The same axis in another frame, medium or quantity is no rival."""

    def cost(index: int) -> tuple[int, ...]:
        one = headings[index]
        is_frequency = one.says(*NO_WAVELENGTHS)
        return len(one.qualifiers), is_at_rest(one), is_frequency, one.says("log"), one.says("air", "awav")

    return [index for index in candidates if cost(index) == min(map(cost, candidates))]


def is_at_rest(heading: Heading) -> bool:
    return heading.says("rest", "restframe", "rf")


def _best_fluxes(headings: Sequence[Heading], candidates: list[int]) -> list[int]:
    """Those that no other beats in both the plainness of its name and its rank."""
    # RF_FLUX is in the rest frame or, from JWST, without its residual fringes. Either way FLUX is the plain one.
    costs = {
        index: (len(headings[index].qualifiers) + headings[index].says("rf"), headings[index].rank)
        for index in candidates
    }
    return [
        index
        for index, cost in costs.items()
        if not any(other != cost and other[0] <= cost[0] and other[1] <= cost[1] for other in costs.values())
    ]


def _belonging_to(flux: Heading | None, headings: Sequence[Heading], candidates: list[int]) -> list[int]:
    """ERR_REDUCED goes with FLUX_REDUCED, and not with FLUX; FNU_ERR goes with FNU, and not with FLAM."""
    if flux is None:
        return [index for index in candidates if not headings[index].qualifiers]

    def shared(index: int) -> int:
        return len(set(headings[index].words) & set(flux.words))

    def is_anothers(index: int) -> bool:
        ours = set(headings[index].words)
        rivals = (set(one.words) for one in headings if one.role == "flux" and one is not flux)
        return any(len(ours & rival) > shared(index) for rival in rivals)

    fitting = [index for index in candidates if headings[index].qualifiers <= flux.qualifiers | {"total"}]
    fitting = [index for index in fitting if not is_anothers(index)]
    return [index for index in fitting if shared(index) == max(map(shared, fitting))]
