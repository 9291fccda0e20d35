import gzip
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known import data_file
from sklearn.metrics import log_loss, roc_auc_score

import shrinkwise as sw

FIT = "fit houses.csv --target price"


def test_the_summary_is_the_result_and_notes_are_not(run):
    ran = run(FIT)
    assert ran.status == 0
    assert ran.out.strip() == sw.fit("houses.csv", "price").summary().partition("\n\nNotes")[0]
    assert "Note: Filled 5 gaps" in ran.err


def test_the_example_is_what_its_script_makes(run):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "make_houses.py"))["write_houses"](Path("again.csv"))
    assert Path("again.csv").read_text() == Path("houses.csv").read_text()


AGE = {"age": sw.Legendre(4)}


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--budget 1e9", {"budget": 1e9}),
        ("--dof 4 --cv gcv", {"dof": 4, "cv": "gcv"}),
        ("--lambdas 3,30 --cv 4 --seed 5 --metric mae", {"lambdas": [3, 30], "cv": 4, "seed": 5, "metric": "mae"}),
        ("--penalty lasso --rule 1se --threads 1 --tol 1e-9", {"penalty": "l1", "rule": "1se", "tol": 1e-9}),
        ("--penalty l1 --relax --group rooms --cv 3", {"penalty": "l1", "relax": True, "groups": "rooms", "cv": 3}),
        ("--penalty elasticnet --l1-ratio 0.2", {"penalty": sw.ElasticNet(0.2)}),
        ("--penalty l0 --keep rooms --time-limit 600 --budget 2", {"penalty": sw.L0(["rooms"], 600), "budget": 2}),
        ("--penalty groupl1 --free age", {"penalty": sw.GroupL1(weights={"age": 0})}),
        (
            "--penalty groupl1 --together area=size --together rooms=size",
            {"penalty": sw.GroupL1({"size": ["area", "rooms"]})},
        ),
        (
            "--free area --penalty-weight district=hills=inf",
            {"penalty": sw.L2({"area": 0, "district=hills": np.inf})},
        ),
        ("--degree age=4 --penalty even --lam 9", {"basis": AGE, "penalty": sw.Symmetry("even"), "lam": 9}),
        ("--degree age=4 --penalty odd --lam 9", {"basis": AGE, "penalty": sw.Symmetry("odd"), "lam": 9}),
        ("--knots 3 --penalty smoothness --order 1", {"basis": sw.Spline(3), "penalty": sw.Smoothness(1)}),
        ("--degree age=4 --knots area=2", {"basis": AGE | {"area": sw.Spline(2)}}),
        ("--degree age=2 --domain -10:200", {"basis": {"age": sw.Legendre(2, (-10, 200))}}),
        ("--degree 2 --basis monomial --interactions", {"basis": sw.Monomial(2, interactions=True)}),
        ("--degree 2 --basis orthonormal", {"basis": sw.Orthonormal(2)}),
        ("--non-negative", {"bounds": (0, None)}),
        ("--bounds area=:1000 --bounds age=-5:5", {"bounds": {"area": (None, 1000), "age": (-5, 5)}}),
        ("--intercept none --no-standardize", {"intercept": False, "standardize": False}),
        ("--intercept penalized --lam 9", {"intercept": "penalized", "lam": 9}),
        ("--drop age --drop area --category rooms", {"drop": ["age", "area"], "categories": ["rooms"]}),
        ("--weight rooms --offset area", {"sample_weight": "rooms", "offset": "area"}),
        ("--family poisson --lam 1", {"family": "poisson", "lam": 1}),
    ],
)
def test_each_option_is_its_argument_in_python(run, options, arguments):
    printed, model = run(f"{FIT} --json {options}").json, sw.fit("houses.csv", "price", **arguments)
    assert printed["coef"] == pytest.approx(dict(zip(model.terms, model.coef, strict=True)), rel=1e-6)
    for name in ("lam", "omega", "dof", "e_in", "e_aug", "e_val", "rows", "intercept"):
        assert printed[name] == pytest.approx(getattr(model, name))
    assert printed["notes"] == list(model.notes)


def test_many_targets_and_classes_give_each_term_a_list(run):
    printed = run(f"{FIT} --target area --lam 1 --json").json
    assert printed["targets"] == ["price", "area"]
    assert printed["coef"]["rooms"][1] == pytest.approx(sw.fit("houses.csv", "area", drop="price", lam=1).coef[0])
    printed = run("fit houses.csv --target district --lam 1 --json").json
    assert printed["classes"] == ["centre", "harbour", "hills", "suburb"]
    assert np.argmax(printed["coef"]["price"]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit houses.csv", "Missing option '--target'"),
        ("fti houses.csv", "Did you mean 'fit'?"),
        ("fit house.csv --target price", "Did you mean 'houses.csv'?"),
        ("fit houses.csv --target prise", "Did you mean 'price'?"),
        ("fit . --target price", "is a folder"),
        (f"{FIT} --penalt l1", "--penalty"),
        (f"{FIT} --penalty elastic", "Did you mean 'elasticnet'?"),
        (f"{FIT} --penalty l1 --penalty l2", "`shrinkwise compare` ranks them"),
        (f"{FIT} --drop age,area", "--drop a --drop b"),
        (f"{FIT} --free aera", "Did you mean 'area'?"),
        (f"{FIT} --lam x", "--lam"),
        (f"{FIT} --lam -1", "--lam must be finite and not negative"),
        (f"{FIT} --lam nan", "--lam must be finite"),
        (f"{FIT} --lam 1 --dof 3", "--lam and --dof each set λ"),
        (f"{FIT} --lambdas 1;2", "--lambdas takes numbers"),
        (f"{FIT} --cv aic --rule 1se", "--cv aic has no standard error, which --rule 1se needs"),
        (f"{FIT} --keep age", "--keep goes with --penalty l0, not l2"),
        (f"{FIT} --penalty l1 --time-limit 0", "--time-limit goes with --penalty l0"),
        (f"{FIT} --degree age=two", "--degree takes [COL=]Q"),
        (f"{FIT} --degree 2 --degree age=3", "Name each column"),
        (f"{FIT} --interactions", "need --degree"),
        (f"{FIT} --penalty even", "such as --degree 10."),
        (f"{FIT} --degree district=2", "--degree or --knots names 'district'"),
        (f"{FIT} --degree 2 --domain 1:0", "--domain must be two finite numbers"),
        (f"{FIT} --degree 2 --interactions --penalty smoothness", "Leave out --interactions."),
        (f"{FIT} --penalty groupl1 --together aeg=a", "--together: there is no column"),
        (f"{FIT} --relax", "needs l1, elasticnet or groupl1, not l2."),
        (f"{FIT} --date-format DD/MM/YYYY", "--date-format must be a strptime format"),
        (f"{FIT} --offset log(age)", "'age' has 0 in row"),
        ("fit L1.csv --target price", "There is no file L1.csv."),
        (f"{FIT} --family poisson --offset area", "as in the offset 'log(area)'"),
        ("fit houses.csv --target district --family poisson", "The target holds text, but --family poisson"),
        (f"{FIT} --bounds 1", "--bounds takes [COL=]LOW:HIGH"),
        (f"{FIT} --bounds age=0: --non-negative", "not both"),
        (f"{FIT} --family binomial", "Use --family multinomial."),
        (f"{FIT} --separator ab", "--separator must be one character"),
        (f"{FIT} --out absent/model.json", "there is no folder"),
        (f"{FIT} --out a --report ./a", "--out and --report both name"),
        (f"{FIT} --out model.json --test absent.csv", "There is no file absent.csv"),
        ("fit - --target price --test -", "only once"),
        ("show houses.csv", "not a shrinkwise model file"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(run, line, message):
    assert message in run(line).refusal
    assert os.listdir() == ["houses.csv"]


def test_a_message_keeps_the_users_text_but_not_its_escapes(run):
    assert r"'cv=3 \x1b[2J'" in run("fit houses.csv --target", "cv=3 \x1b[2J").refusal
    assert r"\x1b]0;x" in run("fit --target y", "\x1b]0;x").refusal


@pytest.mark.parametrize("option", ["--out", "--report"])
def test_no_output_replaces_an_input(run, option):
    before = Path("houses.csv").read_bytes()
    Path("test.csv").write_bytes(before)
    os.symlink("houses.csv", "soft")
    os.link("houses.csv", "hard")
    for name in ("./houses.csv", "soft", "hard", "test.csv"):
        assert (
            "would overwrite an input" in run(f"fit 'hou*.csv' --target price --test test.csv {option} {name}").refusal
        )
    assert Path("houses.csv").read_bytes() == Path("test.csv").read_bytes() == before


def test_every_kind_of_file_gives_the_same_fit(run):
    frame, expected = pd.read_csv("houses.csv"), run(f"{FIT} --json").json["coef"]
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False, engine="xlsxwriter")
    frame.to_csv("colon.txt", sep=":", decimal=",", index=False, encoding="utf-16")
    frame[:70].to_csv("part1.csv", index=False)
    frame[70:].to_csv("part2.csv", index=False)
    Path("a.gz").write_bytes(gzip.compress(Path("houses.csv").read_bytes()))
    odd = "colon.txt --separator : --decimal , --encoding utf-16 --skip-rows 0"
    for data in ("a.parquet", "a.xlsx --sheet Sheet1", "a.gz", "part1.csv part2.csv", "'part*.csv'", odd):
        assert run(f"fit {data} --target price --json").json["coef"] == pytest.approx(expected)


def test_an_ambiguous_file_names_the_option_that_settles_it(run):
    Path("days.csv").write_text("day,y\n01/02/2024,5\n02/02/2024,7\n03/02/2024,8\n")
    message = run("fit days.csv --target y --lam 0").refusal
    assert "--date-format" in message
    assert "Python" not in message
    assert run("fit days.csv --target y --lam 0 --json --date-format %d/%m/%Y").json["coef"]["day"] == pytest.approx(
        1.5
    )


def test_a_target_of_zeros_and_ones_gets_a_hint_and_a_bad_count_its_row(run):
    Path("labels.csv").write_text("x,y\n1,0\n2,1\n3,0\n4,1\n")
    assert "add --family binomial" in run("fit labels.csv --target y").err
    assert run("fit labels.csv --target y --family gaussian").err == ""
    Path("counts.csv").write_text("x,y\n1,2\n2,-3\n3,4\n")
    assert "at row 1 below the header, counting from 0" in run("fit counts.csv --target y --family poisson").refusal


def test_show_repeats_what_fit_printed(run):
    for form in ("--json", "--top 3"):
        assert run(f"{FIT} --out model.json {form}") == run(f"show model.json {form}")


def test_a_report_is_written_by_fit_and_by_show(run):
    assert run(f"{FIT} --lam 1 --out model.json --report fit.html").status == 0
    assert run("show model.json --report show.html").status == 0
    assert "price, from houses.csv" in Path("fit.html").read_text()
    assert "district=centre" in Path("show.html").read_text()


def test_a_test_table_is_scored_with_its_weights(run):
    frame = pd.read_csv("houses.csv").assign(price=lambda frame: np.where(frame.price > 320_000, "dear", "cheap"))
    frame[:100].to_csv("train.csv", index=False)
    test = frame[100:]
    pd.concat([test[:2].assign(price=None), test]).to_csv("test.csv", index=False)
    line = "fit train.csv --target price --weight rooms --lam 1 --test test.csv"
    ran = run(f"{line} --json --out model.json")
    dear, weights = sw.load("model.json").predict_proba(test)[:, 1], {"sample_weight": test.rooms}
    assert ran.json["e_test"] == pytest.approx(log_loss(test.price, dear, **weights))
    error = np.average((dear > 0.5) != (test.price == "dear"), weights=test.rooms)
    assert ran.json["test"] == pytest.approx(
        {"rows": 60, "error": error, "auc": roc_auc_score(test.price, dear, **weights)}
    )
    assert "Left out 2 rows with no target" in ran.err
    assert "Tested on 60 rows" in run(line).out
    test.assign(price="free").to_csv("test.csv", index=False)
    assert "'free' in row 2 of test.csv" in run(line).refusal


def test_compare_ranks_the_candidates_that_repeated_options_name(run):
    line = "compare houses.csv --target price --lam 1"
    printed = run(f"{line} --degree age=1 --degree age=2 --json --out best.json --plot ranks.svg").json
    candidates = {f"age degree {degree}": {"basis": {"age": sw.Legendre(degree)}} for degree in (1, 2)}
    assert printed == sw.compare("houses.csv", "price", candidates, lam=1).to_dict()
    assert printed["best"] == "age degree 2"
    assert "P2(age)" in sw.load("best.json").terms
    assert "<svg" in Path("ranks.svg").read_text()
    crossed = run(f"{line} --penalty l1 --penalty l2 --degree 1 --knots 2 --json").json["ranking"]
    assert {each["name"] for each in crossed} == {"l1, degree 1", "l1, spline 2", "l2, degree 1", "l2, spline 2"}
    assert {"ridge", "lasso"} <= set(run("compare houses.csv --target price").out.split())
    assert "must end in .png" in run(f"{line} --plot ranks.txt").refusal


def test_a_study_gives_a_table_and_a_figure(run):
    study = sw.theory.run_study("geometry", 3)
    assert run("study geometry --seed 3 --plot figure.png").out == study.summary() + "\n"
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    assert run("study geometry --seed 3 --json").json == study.to_dict()
    assert "Did you mean 'noise'?" in run("study nosie").refusal


def test_a_cluster_does_the_work_and_gives_the_same_fit(run):
    distributed = pytest.importorskip("distributed")
    expected = run(f"{FIT} --cv 5 --json").json
    alone = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **alone) as cluster:
        printed = run(f"{FIT} --cv 5 --json --scheduler {cluster.scheduler_address}").json
        assert cluster.scheduler.n_tasks > 0
    assert printed["coef"] == pytest.approx(expected["coef"])
    assert printed["e_val"] == pytest.approx(expected["e_val"])


def test_prostate_least_squares_and_best_subset(run):
    frame = pd.read_csv(data_file("prostate.csv"))
    frame[frame.train == 0].drop(columns="train").to_csv("test.csv", index=False)
    line = "fit --target lpsa --weight train --test test.csv --json"
    printed = run(f"{line} --lam 0", data_file("prostate.csv")).json
    assert (printed["rows"], printed["e_test"]) == (67, pytest.approx(0.521, abs=5e-4))
    printed = run(f"{line} --penalty l0 --budget 2", data_file("prostate.csv")).json
    assert [term for term, value in printed["coef"].items() if value] == ["lcavol", "lweight"]
    assert printed["e_test"] == pytest.approx(0.492, abs=5e-4)


def test_eyedata_leave_one_out_is_that_of_the_hat_matrix(run):
    printed, frame = run("fit --target y --json", data_file("eyedata.csv")).json, pd.read_csv(data_file("eyedata.csv"))
    y = frame.pop("y").to_numpy()
    z = ((frame - frame.mean()) / frame.std(ddof=0)).to_numpy()
    hat = z @ np.linalg.solve(z.T @ z + printed["lam"] * np.eye(200), z.T) + 1 / 120
    assert printed["e_val"] == pytest.approx(np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2))


def test_ames_just_works(run):
    ames = data_file("ames.csv")
    printed = run("fit --target SalePrice --penalty l1 --out model.json --json", ames).json
    price = pd.read_csv(ames).SalePrice
    predicted = np.array([float(row["prediction"]) for row in run("predict model.json", ames).rows])
    assert printed["e_in"] == pytest.approx(np.mean((price - predicted) ** 2))
    assert printed["e_val"] < 0.15 * price.var()


def test_insurance_with_an_offset(run):
    frame = pd.read_csv(shutil.copy(data_file("insurance.csv"), "claims.csv"))
    line = "fit claims.csv --target Claims --family poisson --offset log(Holders) --category District --lam 0"
    printed = run(f"{line} --json --out model.json --test claims.csv").json
    assert [2 * 64 * printed[name] for name in ("e_in", "e_test")] == pytest.approx([51.420033] * 2, rel=1e-6)
    predicted = [float(row["prediction"]) for row in run("predict model.json claims.csv").rows]
    assert sum(predicted) == pytest.approx(frame.Claims.sum(), rel=1e-4)


def test_wine_quality_with_semicolons(run):
    printed = run("fit --target quality --lam 0 --json", data_file("winequality-red.csv")).json
    assert (round(printed["intercept"], 2), round(printed["coef"]["volatile acidity"], 3)) == (21.97, -1.084)
