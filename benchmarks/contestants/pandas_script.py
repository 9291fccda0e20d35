"""`shrinkwise fit FILE --penalty l1` in pandas and scikit-learn: pandas_script.py FILE TARGET FAMILY [DROP ...]"""

import sys

import pandas as pd
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.preprocessing import StandardScaler

file, target, family, *drop = sys.argv[1:]
table = pd.read_csv(file, keep_default_na=False, na_values=["", "NA"]).drop(columns=drop)
y = table.pop(target)
numbers = table.select_dtypes("number")
gaps = numbers.isna()
table[numbers.columns[gaps.any()]] = numbers.loc[:, gaps.any()].fillna(numbers.mean())
terms = pd.concat([pd.get_dummies(table, dummy_na=True), gaps.loc[:, gaps.any()].add_suffix(" is missing")], axis=1)
if family == "gaussian":
    model = LassoCV(cv=10, n_jobs=2)
else:
    model = LogisticRegressionCV(
        Cs=100, l1_ratios=(1,), solver="liblinear", cv=10, scoring="neg_log_loss", use_legacy_attributes=False
    )
model.fit(StandardScaler().fit_transform(terms.to_numpy(float)), y)
print(pd.Series(model.coef_.ravel(), terms.columns).loc[lambda coef: coef != 0])
