"""A λ for each term.

Ridge is the posterior mean when weight i has variance σ²/λᵢ. Here −log λᵢ is a sum of effects, one for each
of the term's traits: its kind, its columns, how fast it wiggles. The effects maximise the evidence (the
marginal likelihood) under a normal prior, which draws like terms towards a common λ.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.map import FeatureMap

# Each trait's name, and how much of it a term has. The first is the term's kind.
Traits = dict[str, float]

# The mean and standard deviation of an effect, by its trait's name up to any colon.
PRIORS = {
    "all": (0.0, 3.0),
    "lines": (-3.0, 1.5),
    "curves": (-5.0, 1.5),
    "seasons": (-4.0, 1.5),
    "contrasts": (-5.5, 1.5),
    "flags": (-3.5, 1.5),
    "levels": (-3.0, 1.5),
    "pairs": (-6.5, 1.5),
    "triples": (-8.5, 1.5),
    "surface": (-2.0, 1.5),
    "local slopes": (-5.0, 1.5),
    "wiggle": (-2.0, 0.5),
    "column": (0.0, 0.8),
    "own": (0.0, 0.7),
    "mixing": (0.0, 0.5),
    "depth": (0.0, 1.0),
}


class Penalty(msgspec.Struct, frozen=True):
    names: list[str]
    effects: Floats
    traits: Ints  # (terms, ·): places in `names`
    amounts: Floats  # (terms, ·)
    multiplier: float = 1.0  # of every λ: validation's correction to the evidence

    @classmethod
    def of(cls, terms: Sequence[Traits], earlier: Penalty | None = None) -> Penalty:
        """Effects start from an earlier penalty's, where it has them."""
        places = {"all": 0}
        traits = np.zeros((len(terms), max(map(len, terms), default=0) + 1), np.intp)
        amounts = np.zeros(traits.shape)
        amounts[:, -1] = 1
        for at, term in enumerate(terms):
            traits[at, : len(term)] = [places.setdefault(name, len(places)) for name in term]
            amounts[at, : len(term)] = list(term.values())
        known = dict(zip(earlier.names, earlier.effects, strict=True)) if earlier else {}
        effects = np.array([known.get(name, prior_of(name)[0]) for name in places])
        return cls(list(places), effects, traits, amounts)

    def with_new_levels(self, old: FeatureMap, new: FeatureMap) -> Penalty:
        """For a map whose first block has gained levels: each is penalised as its column's others are."""
        known, added = old.spans[0].stop, new.size - old.size
        like = {owners: term for term, owners in enumerate(old.blocks[0].owners())}
        models = [like.get(owners, known - 1) for owners in new.blocks[0].owners()[known : known + added]]
        terms = np.insert(np.arange(old.size), known, models)
        return msgspec.structs.replace(self, traits=self.traits[terms], amounts=self.amounts[terms])

    def lambdas(self) -> Floats:
        logs: Floats = -(self.effects[self.traits] * self.amounts).sum(axis=1)
        return np.asarray(np.exp(logs.clip(-30, 30)))

    def untuned(self) -> Penalty:
        return msgspec.structs.replace(self, effects=np.array([prior_of(name)[0] for name in self.names]))

    def by_kind(self) -> dict[str, float]:
        """The geometric mean of λ over each kind of term."""
        kinds, logs = self.traits[:, 0], np.log(self.multiplier * self.lambdas())
        return {self.names[kind]: float(np.exp(logs[kinds == kind].mean())) for kind in np.unique(kinds)}


def prior_of(name: str) -> tuple[float, float]:
    return PRIORS[name.partition(":")[0]]
