"""Domain adaptation, unsupervised or with a few labelled target rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Selection, Split, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common
from benchkit.scenarios.common import join_names, spell_scenario

Classes = Mapping[Label, NDArray]
Pair = tuple[list[str], str]  # the source domains, and the target

_REST = "rest"


@dataclass(frozen=True)
class Domains:
    """From a labelled source domain to a target domain with few labels or none."""

    source: tuple[str, ...] = ()  # by default every domain in turn; "rest" pools all but the target
    target: tuple[str, ...] = ()
    design: Literal["held-out", "full"] = "held-out"
    standardise: Literal["source", "each"] = "source"

    name = "domains"
    like = ("adaptation",)
    shots = (0,)
    metrics = ("accuracy",)

    def describe(self) -> str:
        rows = (
            "Methods had the source domain's training rows and, without their labels, the target's. "
            "They were tested on other target rows, which they never saw."
        )
        if self.design == "full":
            rows = "Methods had all source rows."
        scaling = "Each domain was scaled by its own statistics"
        if self.standardise == "source":
            scaling = "Both domains were scaled by the source's statistics"
        return f"{rows} A shot is one labelled target row of every class. {scaling}, for all methods alike."

    def describe_data(self, data: Data, split: Split) -> list[str]:
        domain, labels = _read_domains(data), np.unique(data.y)
        pairs = list(self._list_pairs(domain).values())
        notes = ["The design is transductive: the test rows are the unlabelled rows that methods adapt to."]
        if self.design != "full":
            notes = _describe_divisions(data, domain, dict.fromkeys(target for _, target in pairs))
        if (subject := data.columns.get("subject")) is not None:
            subjects = {name: set(subject[domain == name].tolist()) for name in set(domain.tolist())}
            if any(subjects[source] & subjects[target] for sources, target in pairs for source in sources):
                notes.append("Some subjects are in two domains. A tested subject's rows leave the source.")
        if any(len(sources) > 1 for sources, _ in pairs):
            notes.append(f"The source '{_REST}' pools all domains but the target.")
        used = dict.fromkeys(name for sources, target in pairs for name in (*sources, target))
        lacking = {name: np.setdiff1d(labels, data.y[domain == name]).tolist() for name in used}
        gaps = [
            f"{name} lacks {'class' if len(absent) == 1 else 'the classes'} {join_names(absent)}"
            for name, absent in lacking.items()
            if absent
        ]
        if gaps:
            notes.append(
                f"Domain {'; domain '.join(gaps)}. "
                "A source keeps the classes that its target lacks, "
                "and a target is also tested on those that its source lacks."
            )
        return notes

    def _list_pairs(self, domain: NDArray) -> dict[str, Pair]:
        """Return the source domains and the target of each trial, by its name."""
        names = np.unique(domain).tolist()
        names.sort(key=lambda name: (not name.isdecimal(), int(name) if name.isdecimal() else name))
        choices = names if _names_rest(names) else [*names, _REST]  # a domain of that name comes first
        sources = dict.fromkeys(_find_domain(name, choices) for name in self.source or names)
        targets = dict.fromkeys(_find_domain(name, names) for name in self.target or names)
        if pairs := {
            f"{source} → {target}": (
                [source] if source in names else [name for name in names if name != target],
                target,
            )
            for source in sources
            for target in targets
            if source != target
        }:
            return pairs
        raise BadInput(f"the source and the target are one domain. Name two of {join_names(names)}.")

    def _check_scaling(self, data: Data) -> None:
        if self.standardise == "each" and data.scaling != "standard":
            raise BadInput(
                f"standardise=each needs scaling=standard, and this set has scaling={data.scaling}. "
                "Change one of the two."
            )

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.require_classes(data)
        self._check_scaling(data)
        if pool.source is None and not self.target and pool.unlabelled is None:
            raise BadInput(
                "it needs two domains. Give the source's rows as --dataset, "
                "and the target's as --unlabelled; "
                "or the source's as --source, and the target's labelled rows as --dataset; "
                'or name one of the set\'s domains, as in --scenario "domains[target=NAME]".'
            )
        has_target = pool.source is not None or self.target
        target = _keep_domains(data, pool.rows, self.target) if has_target else pool.rows[:0]
        source = np.setdiff1d(pool.rows, target) if pool.source is None else pool.source
        known = np.unique(data.columns.get("domain", ())).astype(str).tolist()
        if _names_rest(known) or not _names_rest(self.source):
            source = _keep_domains(data, source, self.source)
        if len(np.unique(data.y[source])) < 2:
            raise BadInput("the source has fewer than two classes. Give more with --source or source=.")
        rows = np.r_[source, target]
        return common.make_final(
            Selection(rows, data.y[rows], is_target=np.arange(len(rows)) >= len(source)),
            unlabelled=rows[:0] if pool.unlabelled is None else pool.unlabelled,
            scale_apart=self.standardise == "each",
        )

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes, domain = sampling.shuffle_classes(data, split, copies=True), _read_domains(data)
        self._check_scaling(data)
        pairs = self._list_pairs(domain)
        for name in map(str, sampling.choose_targets(pairs, split)):
            source = [_keep_rows(classes, domain == side) for side in pairs[name][0]]
            target = _keep_rows(classes, domain == pairs[name][1])
            try:
                yield from self._adapt(name, data, split, source, target)
            except BadInput as error:
                raise BadInput(f"in {name}, {error}") from error

    def _adapt(
        self, name: str, data: Data, split: Split, sources: Sequence[Classes], target: Classes
    ) -> Iterator[Trial]:
        is_full, spelling = self.design == "full", spell_scenario(self)
        subject, distinct = data.columns.get("subject"), sampling.drop_copies(data, target)
        if not is_full:
            # The source is not tested, so it needs no subjects of its own held out.
            columns = {key: values for key, values in data.columns.items() if key != "subject"}
            plain, untested = replace(data, columns=columns), replace(split, shots=(0,))
            sources = [sampling.divide_classes(plain, untested, source, spelling)[0] for source in sources]
        pooled = np.sort(np.concatenate([rows for source in sources for rows in source.values()]))
        for shots in map(int, split.shots):
            if not is_full:
                learning, testing = sampling.divide_classes(data, split, target, spelling)
            elif shots and (held := sampling.hold_out(data, split, distinct, spelling)) is not None:
                learning, testing = _keep_rows(distinct, ~held), _keep_rows(distinct, held)
            else:
                learning = distinct if shots else target
                testing = {label: rows[shots:] for label, rows in learning.items()}
            # Sorted first, so that their order owes nothing to their labels.
            tested = np.sort(np.concatenate(list(testing.values())))
            test = sampling.shuffle_test(common.select(data, tested), split)
            if not len(test.rows):
                raise BadInput(f"--shots {shots} leaves no target row to test on. Lower it.")
            labelled = sampling.interleave(rows[:shots] for rows in learning.values())
            known = pooled[sampling.is_apart(data, pooled, test.rows)]
            if len(np.unique(data.y[known])) < 2:
                cause = ", once the tested subjects and copies of tested rows are set aside"
                cause = cause if len(known) < len(pooled) else ""
                hint = ", or use design=held-out" if is_full and subject is not None else ""
                raise BadInput(
                    f"the source has fewer than two classes{cause}. Name another with source={hint}."
                )
            rows = np.r_[known, labelled]
            rest = np.sort(np.concatenate([part[shots:] for part in learning.values()]))
            yield Trial(
                name,
                shots,
                Selection(rows, data.y[rows], is_target=np.arange(len(rows)) >= len(known)),
                test,
                # Shuffled, since a file's order often follows the labels.
                unlabelled=test.rows if is_full else sampling.make_rng(split, "unlabelled").permutation(rest),
                transductive=is_full,
                scale_apart=self.standardise == "each",
            )


def _describe_divisions(data: Data, domain: NDArray, targets: Iterable[str]) -> list[str]:
    """Say which rows each target is tested on. One may have official parts that another lacks."""
    by_note: dict[str, list[str]] = {}
    for name in targets:
        by_note.setdefault(sampling.describe_division(data.take(domain == name)), []).append(name)
    if len(by_note) == 1:
        return list(by_note)
    return [f"For the target {join_names(names)}: {note}" for note, names in by_note.items()]


def _read_domains(data: Data) -> NDArray:
    if "domain" not in data.columns:
        raise BadInput("the scenario needs domains, and this set has none. Name their column with domain=.")
    domain = data.columns["domain"].astype(str)
    if (domain == domain[0]).all():
        raise BadInput(
            f"there is only the domain '{domain[0]}'. Add rows of another, or use --scenario holdout."
        )
    return domain


def _names_rest(names: Iterable[str]) -> bool:
    return any(name.lower() == _REST for name in names)


def _find_domain(typed: str, names: list[str]) -> str:
    matches = [typed] if typed in names else [name for name in names if name.lower() == typed.lower()]
    if len(matches) != 1:
        raise BadInput(f"there is no domain called '{typed}'. Choose from {join_names(names)}.")
    return matches[0]


def _keep_domains(data: Data, rows: NDArray, wanted: tuple[str, ...]) -> NDArray:
    """Return the rows of the named domains, or all rows if none is named."""
    if not wanted:
        return rows
    domain = data.columns["domain"][rows].astype(str) if "domain" in data.columns else np.array([""])
    if not (names := [name for name in np.unique(domain).tolist() if name]):
        raise BadInput(
            f"'{wanted[0]}' is named, and its rows have no domains. Name their column with domain=."
        )
    return rows[np.isin(domain, [_find_domain(name, names) for name in wanted])]


def _keep_rows(classes: Classes, is_kept: NDArray) -> Classes:
    return {label: rows[is_kept[rows]] for label, rows in classes.items() if is_kept[rows].any()}
