"""Error measures. A family is one file here, and one entry in `FAMILIES`."""

from shrinkwise.problem.families.binomial import Binomial
from shrinkwise.problem.families.family import Family
from shrinkwise.problem.families.gaussian import Gaussian
from shrinkwise.problem.families.multinomial import Multinomial
from shrinkwise.problem.families.poisson import Poisson

FAMILIES: dict[str, Family] = {family.name: family for family in (Gaussian(), Binomial(), Multinomial(), Poisson())}
