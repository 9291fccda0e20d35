"""The table of workloads. `WORKLOADS[name].case()` generates one; `contestants.ours.call(case)` is our side of it."""

from dataclasses import dataclass, field
from typing import Any

from case import Case
from generators import Source, ar, drawn, equi, factors, filled, libsvm, real, with_grid, words


@dataclass(frozen=True)
class Workload:
    source: Source
    target: float  # the fastest peer's time over ours
    peers: str  # the likely winner first, since its time caps the others'
    settings: dict[str, Any] = field(default_factory=dict)  # of the Case
    grid: tuple[float, int] | None = None  # the last λ as a share of the first, and their count
    peers_from: str = ""  # the workload whose peer time is the yardstick, where it is another one
    memory: float | None = None  # the most extra memory allowed, as a multiple of X

    def case(self) -> Case:
        case = Case(*self.source(self.settings.get("family", "gaussian")), **self.settings)
        return with_grid(case, *self.grid) if self.grid else case


def loo(source: Source, target: float, count: int = 100, memory: float | None = None) -> Workload:
    return Workload(source, target, "scikit-learn", {"task": "loo", "l1_ratio": 0}, (1e-6, count), memory=memory)


def cv(source: Source, last: float, target: float, peers: str, memory: float | None = None, **case: Any) -> Workload:
    return Workload(source, target, peers, {"task": "cv"} | case, (last, 100), memory=memory)


def path(source: Source, last: float, target: float, peers: str, memory: float | None = None, **case: Any) -> Workload:
    return cv(source, last, target, peers, memory, task="path", **case)


def fit(source: Source, share: float, peers: str, **case: Any) -> Workload:
    return Workload(source, 1, peers, {"task": "fit"} | case, (share, 1))


def subsets(source: Source, size: int, target: float, peers: str, peers_from: str = "", **case: Any) -> Workload:
    return Workload(source, target, peers, {"task": "subsets", "size": size} | case, peers_from=peers_from)


GAS, SGA, AGS = "glmnet adelie scikit-learn", "scikit-learn glmnet adelie", "adelie glmnet scikit-learn"
GA, AG, GS = "glmnet adelie", "adelie glmnet", "scikit-learn glmnet"
LOGISTIC: dict[str, Any] = {"family": "binomial"}
MULTINOMIAL: dict[str, Any] = {"family": "multinomial"}
TALL_MEMORY, WIDE_MEMORY = 0.25, 1.0

SMALL = drawn(400, 60, ar(0.9), 10)
TALL = drawn(200_000, 200, ar(0.7), 20)
SQUARE = drawn(5_000, 1_000, equi(0.5), 50)
WIDE = drawn(500, 20_000, ar(0.5), 25)
SPARSE = drawn(10_000, 50_000, filled(0.002), 100)
CLASSES_TALL = drawn(50_000, 100, ar(0.7), 20)
CLASSES_WIDE = drawn(300, 10_000, ar(0.5), 15)

WORKLOADS = {
    "ridge/loo-small": loo(drawn(200, 20, equi(0), 20), 5),
    "ridge/loo-tall": loo(drawn(200_000, 200, equi(0), 200), 40, memory=TALL_MEMORY),
    "ridge/loo-square": loo(drawn(5_000, 1_000, equi(0), 1_000), 30),
    "ridge/loo-wide": loo(drawn(1_000, 20_000, equi(0), 20_000), 4, memory=WIDE_MEMORY),
    "ridge/loo-targets": loo(drawn(5_000, 500, equi(0), 500, targets=500), 2, count=20),
    "lasso/cv-small": cv(SMALL, 1e-3, 12, GAS),
    "lasso/cv-tall": cv(TALL, 1e-3, 30, SGA, TALL_MEMORY),
    "lasso/cv-square": cv(SQUARE, 1e-3, 12, GAS),
    "lasso/cv-wide": cv(WIDE, 1e-2, 8, AGS, WIDE_MEMORY),
    "lasso/cv-sparse": cv(SPARSE, 5e-2, 4, GAS),
    "lasso/path-small": path(SMALL, 1e-3, 2, GAS),
    "lasso/path-tall": path(TALL, 1e-3, 2, SGA, TALL_MEMORY),
    "lasso/path-square": path(SQUARE, 1e-3, 2, GAS),
    "lasso/path-wide": path(WIDE, 1e-2, 2, AGS, WIDE_MEMORY),
    "lasso/path-sparse": path(SPARSE, 5e-2, 2, AGS),
    "lasso/elasticnet-cv-tall": cv(drawn(20_000, 300, ar(0.7), 30), 1e-3, 1, SGA, l1_ratio=0.5),
    "lasso/elasticnet-cv-wide": cv(drawn(300, 10_000, ar(0.5), 15), 1e-2, 1, AGS, l1_ratio=0.5),
    "lasso/group-cv": cv(drawn(1_000, 2_000, ar(0.5), 50, block=5), 1e-2, 2, "adelie", group_size=5),
    "glm/logistic-cv-tall": cv(CLASSES_TALL, 1e-3, 5, AG, TALL_MEMORY, **LOGISTIC),
    "glm/logistic-cv-wide": cv(CLASSES_WIDE, 1e-2, 4, AG, WIDE_MEMORY, **LOGISTIC),
    "glm/logistic-path-tall": path(CLASSES_TALL, 1e-3, 2, AG, TALL_MEMORY, **LOGISTIC),
    "glm/logistic-path-wide": path(CLASSES_WIDE, 1e-2, 2, AG, WIDE_MEMORY, **LOGISTIC),
    "glm/logistic-cv-sparse": cv(drawn(5_000, 20_000, filled(0.004), 50), 5e-2, 2, GA, **LOGISTIC),
    "glm/logistic-l2-cv": cv(drawn(10_000, 100, ar(0.7), 100), 1e-6, 2, GS, l1_ratio=0, **LOGISTIC),
    "glm/multinomial-cv": cv(drawn(5_000, 50, ar(0.5), 10), 1e-3, 2, "glmnet", **MULTINOMIAL),
    "glm/poisson-cv": cv(drawn(20_000, 100, ar(0.7), 20), 1e-3, 2, GA, family="poisson"),
    "subset/all-40": subsets(drawn(500, 40, ar(0.7), 10, snr=1), 40, 200, "leaps"),
    "subset/all-60": subsets(drawn(500, 60, ar(0.7), 10, snr=1), 60, 1, "", "subset/all-40", time_limit=120),
    "subset/diabetes64": subsets(real("diabetes64.csv"), 8, 1, ""),
    "subset/wide-independent": subsets(drawn(500, 5_000, equi(0), 20), 20, 2, "abess", task="subset"),
    "subset/wide-correlated": subsets(drawn(500, 5_000, ar(0.8), 20), 20, 2, "abess", task="subset"),
    "other/ridge-tall": loo(drawn(50_000, 100, factors(5), 100), 20),
    "other/ridge-square": loo(drawn(3_000, 800, ar(0.9), 800, order="F"), 15),
    "other/ridge-wide": loo(drawn(600, 30_000, factors(10), 30_000, order="F"), 2, memory=WIDE_MEMORY),
    "other/lasso-small": cv(drawn(250, 40, equi(0.5), 8), 1e-3, 6, GAS),
    "other/lasso-tall-fortran": cv(drawn(100_000, 150, ar(0.5), 15, order="F"), 1e-3, 15, SGA, TALL_MEMORY),
    "other/lasso-tall-factors": cv(drawn(60_000, 300, factors(10), 30), 1e-3, 15, SGA),
    "other/lasso-square-factors": cv(drawn(3_000, 700, factors(10), 40), 1e-3, 6, GAS),
    "other/lasso-wide-fortran": cv(drawn(300, 30_000, equi(0), 15, order="F"), 1e-2, 4, AG, WIDE_MEMORY),
    "other/lasso-wide-factors": cv(drawn(400, 10_000, factors(10), 20), 1e-2, 4, AG),
    "other/lasso-sparse": cv(drawn(8_000, 20_000, filled(0.005), 50), 5e-2, 2, GA),
    "other/logistic-tall-factors": cv(drawn(20_000, 80, factors(5), 15, order="F"), 1e-3, 2.5, GA, **LOGISTIC),
    "other/logistic-wide-factors": cv(drawn(200, 8_000, factors(10), 10), 1e-2, 2, GA, **LOGISTIC),
    "other/diabetes64": cv(real("diabetes64.csv"), 1e-3, 6, GAS),
    "other/eyedata": cv(real("eyedata.csv"), 1e-2, 4, GAS),
    "other/prostate": cv(real("prostate.csv", target=-2), 1e-3, 6, GAS),
    "other/winequality": cv(real("winequality-red.csv", separator=";"), 1e-3, 6, GAS),
    "other/spam": cv(real("spam.csv"), 1e-3, 2.5, GA, **LOGISTIC),
    "other/leukemia": cv(real("leukemia.csv"), 1e-2, 2, GA, **LOGISTIC),
    "other/a1a": cv(libsvm("a1a.libsvm"), 1e-2, 1, GA, **LOGISTIC),
    "second/ridge-targets": loo(drawn(3_000, 300, factors(10), 300, targets=200), 1, count=20),
    "second/lasso-path-tall": path(drawn(80_000, 120, factors(5), 15, order="F"), 1e-3, 1, SGA),
    "second/lasso-path-wide": path(drawn(250, 15_000, factors(10), 15), 1e-2, 1, AG),
    "second/lasso-path-sparse": path(drawn(20_000, 10_000, filled(0.003), 50), 1e-2, 1, AG),
    "second/group-tall": cv(drawn(8_000, 240, factors(5), 24, block=4), 1e-3, 1, "adelie", group_size=4),
    "second/group-wide": cv(drawn(300, 6_000, ar(0.7), 30, block=10), 1e-2, 1, "adelie", group_size=10),
    "second/logistic-tiny": cv(drawn(120, 12, ar(0.5), 4), 1e-3, 1, GA, **LOGISTIC),
    "second/logistic-tiny-path": path(drawn(460, 9, ar(0.3), 5), 1e-3, 1, GA, **LOGISTIC),
    "second/logistic-square": cv(drawn(1_500, 600, ar(0.5), 20), 1e-2, 1, GA, **LOGISTIC),
    "second/logistic-path-tall": path(drawn(30_000, 60, factors(5), 10, order="F"), 1e-3, 1, AG, **LOGISTIC),
    "second/logistic-path-wide": path(drawn(150, 20_000, factors(10), 10), 1e-2, 1, AG, **LOGISTIC),
    "second/logistic-sparse": cv(drawn(12_000, 4_000, filled(0.005), 100), 2e-2, 1, GA, **LOGISTIC),
    "second/logistic-elasticnet": cv(drawn(200, 4_000, ar(0.7), 20), 1e-2, 1, GA, l1_ratio=0.3, **LOGISTIC),
    "second/logistic-groups": cv(drawn(2_000, 200, ar(0.5), 20, block=5), 1e-2, 1, "adelie", group_size=5, **LOGISTIC),
    "second/logistic-l2-wide": cv(drawn(300, 2_000, factors(10), 2_000), 1e-4, 1, GS, l1_ratio=0, **LOGISTIC),
    "second/logistic-l2-sparse": cv(drawn(4_000, 6_000, filled(0.005), 600), 1e-4, 1, GS, l1_ratio=0, **LOGISTIC),
    "second/multinomial-tiny": cv(drawn(180, 13, ar(0.5), 6), 1e-3, 1, "glmnet", **MULTINOMIAL),
    "second/multinomial-wide": cv(drawn(150, 3_000, ar(0.5), 10), 1e-2, 1, "glmnet", **MULTINOMIAL),
    "second/multinomial-square": cv(drawn(1_500, 200, ar(0.5), 20), 1e-2, 1, "glmnet", **MULTINOMIAL),
    "second/multinomial-l2": cv(drawn(2_000, 300, ar(0.5), 300), 1e-5, 1, GS, l1_ratio=0, **MULTINOMIAL),
    "second/poisson-tiny": cv(drawn(300, 15, ar(0.5), 5), 1e-3, 1, GA, family="poisson"),
    "second/poisson-wide": cv(drawn(300, 4_000, ar(0.5), 10), 1e-2, 1, GA, family="poisson"),
    "second/lasso-sparse-small": cv(drawn(400, 2_000, filled(0.03), 30), 1e-2, 1, GA),
    "second/elasticnet-tiny": cv(drawn(150, 12, ar(0.5), 5), 1e-3, 1, GA, l1_ratio=0.5),
    "second/group-path-wide": path(drawn(200, 4_000, ar(0.5), 20, block=4), 1e-2, 1, "adelie", group_size=4),
    "second/logistic-groups-tiny": cv(drawn(150, 12, ar(0.5), 6, block=3), 1e-3, 1, "adelie", group_size=3, **LOGISTIC),
    "second/logistic-l2-tiny": cv(drawn(150, 12, ar(0.5), 12), 1e-5, 1, "glmnet", l1_ratio=0, **LOGISTIC),
    "second/logistic-path-small-wide": path(drawn(50, 400, ar(0.5), 5), 1e-2, 1, GA, **LOGISTIC),
    "second/logistic-path-sparse": path(drawn(3_000, 10_000, filled(0.005), 50), 5e-2, 1, GA, **LOGISTIC),
    "second/logistic-sparse-small": cv(drawn(400, 2_000, filled(0.03), 30), 5e-2, 1, GA, **LOGISTIC),
    "second/subsets": subsets(drawn(300, 34, factors(5), 8, snr=1), 34, 100, "leaps"),
    "second/subset-wide": subsets(drawn(300, 10_000, factors(10), 10), 10, 1, "abess", task="subset"),
    "one/ridge-tiny": fit(drawn(300, 15, ar(0.5), 15), 1e-4, GS, l1_ratio=0),
    "one/ridge-tall": fit(drawn(8_000, 150, ar(0.5), 150), 1e-5, GS, l1_ratio=0),
    "one/ridge-square": fit(drawn(600, 600, ar(0.5), 600), 1e-3, GS, l1_ratio=0),
    "one/ridge-wide": fit(drawn(300, 4_000, ar(0.5), 4_000), 1e-2, GS, l1_ratio=0),
    "one/ridge-words": fit(drawn(6_000, 20_000, words(60), 2_000), 1e-2, GS, l1_ratio=0),
    "one/lasso-tiny": fit(drawn(300, 15, ar(0.5), 5), 5e-2, SGA),
    "one/lasso-tall": fit(drawn(8_000, 150, ar(0.5), 15), 1e-2, SGA),
    "one/lasso-wide": fit(drawn(300, 4_000, ar(0.5), 15), 5e-2, SGA),
    "one/lasso-words": fit(drawn(6_000, 20_000, words(60), 100), 5e-2, SGA),
    "one/logistic-tall": fit(drawn(8_000, 150, ar(0.5), 15), 1e-2, SGA, **LOGISTIC),
    "one/logistic-words": fit(drawn(6_000, 20_000, words(60), 100), 0.2, SGA, **LOGISTIC),
    "one/logistic-l2-tall": fit(drawn(8_000, 150, ar(0.5), 150), 1e-5, GS, l1_ratio=0, **LOGISTIC),
    "one/logistic-l2-wide": fit(drawn(300, 4_000, ar(0.5), 4_000), 1e-3, GS, l1_ratio=0, **LOGISTIC),
    "one/logistic-l2-words": fit(drawn(6_000, 20_000, words(60), 2_000), 1e-3, GS, l1_ratio=0, **LOGISTIC),
    # glmnet's answers for ten classes at a lone λ are far from the optimum.
    "one/ten-classes": fit(
        drawn(8_000, 100, ar(0.5), 100, classes=10), 1e-5, "scikit-learn", l1_ratio=0, **MULTINOMIAL
    ),
    "one/ten-classes-words": fit(
        drawn(3_000, 8_000, words(60), 800, classes=10), 1e-3, "scikit-learn", l1_ratio=0, **MULTINOMIAL
    ),
    "classes/ten": cv(drawn(1_500, 50, ar(0.5), 15, classes=10), 1e-2, 1, "glmnet", **MULTINOMIAL),
    "classes/ten-wide": cv(drawn(200, 1_500, ar(0.5), 15, classes=10), 5e-2, 1, "glmnet", **MULTINOMIAL),
    "classes/ten-l2": cv(drawn(1_500, 50, ar(0.5), 50, classes=10), 1e-5, 1, GS, l1_ratio=0, **MULTINOMIAL),
    "classes/ten-words": cv(drawn(1_500, 3_000, words(40), 60, classes=10), 0.1, 1, "glmnet", **MULTINOMIAL),
    "classes/ten-l2-words": cv(drawn(1_000, 2_000, words(40), 200, classes=10), 1e-4, 1, GS, l1_ratio=0, **MULTINOMIAL),
    "third/lasso-wide": cv(drawn(350, 25_000, equi(0.3), 18), 1e-2, 4, AG),
    "third/group-path": path(drawn(400, 3_000, factors(6), 30, block=6), 1e-2, 1, "adelie", group_size=6),
    "third/logistic-groups": cv(drawn(250, 3_000, ar(0.4), 16, block=4), 2e-2, 1, "adelie", group_size=4, **LOGISTIC),
    "third/logistic-path-words": path(drawn(5_000, 9_000, words(40), 80), 5e-2, 1, GA, **LOGISTIC),
    "third/logistic-tall": cv(drawn(35_000, 70, equi(0.4), 12, order="F"), 1e-3, 2.5, GA, **LOGISTIC),
    "third/multinomial-square": cv(drawn(500, 350, ar(0.4), 15, classes=3), 2e-2, 1, "glmnet", **MULTINOMIAL),
    "third/poisson-sparse": cv(drawn(20_000, 400, filled(0.02), 40), 1e-3, 1, GA, family="poisson"),
    "large/ridge-cv-words": cv(drawn(4_000, 9_000, words(40), 900), 1e-4, 1, "glmnet", l1_ratio=0),
    "large/ridge-path-words": path(drawn(3_000, 9_000, words(40), 900), 1e-4, 1, "glmnet", l1_ratio=0),
    "large/ridge-cv-square": cv(drawn(1_500, 1_400, ar(0.5), 1_400), 1e-3, 1, "glmnet", l1_ratio=0),
    "large/lasso-square": fit(drawn(3_000, 2_500, ar(0.5), 30), 5e-2, AGS),
    "large/lasso-tall": fit(drawn(30_000, 900, ar(0.5), 30), 5e-2, AGS),
    "large/groups": fit(drawn(3_000, 1_500, ar(0.5), 30, block=5), 0.1, "adelie", group_size=5),
    "large/logistic-tall": fit(drawn(30_000, 600, ar(0.5), 30), 5e-2, AG, **LOGISTIC),
    "large/logistic-l2-wide": fit(drawn(2_500, 6_000, ar(0.5), 3_000), 1e-3, "scikit-learn", l1_ratio=0, **LOGISTIC),
    "large/ridge-sparse": fit(drawn(60_000, 1_200, words(10), 1_000), 1e-5, "glmnet scikit-learn", l1_ratio=0),
    "large/lasso-path-crowded": path(drawn(2_000, 6_000, ar(0.3), 300), 1e-2, 1, AG),
    "large/logistic-path": path(drawn(3_000, 250, ar(0.5), 20), 1e-3, 1, AG, **LOGISTIC),
    "fresh/ridge-cv-words": cv(drawn(2_500, 14_000, words(70), 500), 1e-3, 1, "glmnet", l1_ratio=0),
    "fresh/lasso": fit(drawn(9_000, 1_800, ar(0.7), 40, order="F"), 0.1, AGS),
    "fresh/lasso-path": path(drawn(12_000, 1_300, ar(0.2), 25), 0.1, 1, AG),
    "fresh/logistic-words": cv(drawn(18_000, 550, words(8), 40), 3e-3, 1, AG, **LOGISTIC),
    "fresh/poisson-path": path(drawn(5_000, 330, ar(0.3), 25), 2e-3, 1, AG, family="poisson"),
    "fresh/group-path": path(drawn(320, 5_000, ar(0.3), 25, block=5), 2e-2, 1, "adelie", group_size=5),
    "frame/pandas": cv(drawn(200_000, 100, ar(0.7), 20), 1e-3, 1 / 1.5, "array", frame="pandas"),
    "frame/polars": cv(drawn(200_000, 100, ar(0.7), 20), 1e-3, 1 / 1.5, "array", frame="polars"),
}
