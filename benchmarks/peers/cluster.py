"""Cluster a table with scikit-learn, as a user would without `neurosep cluster`.

The arguments are TABLE K STARTS: a CSV file, and the numbers of clusters and of starts.
"""

import sys

import pandas as pd
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

table = pd.read_csv(sys.argv[1])
mixture = GaussianMixture(int(sys.argv[2]), n_init=int(sys.argv[3]), random_state=0)
table["cluster"] = mixture.fit_predict(scale(table.select_dtypes("number")))
table.to_csv("clusters.csv", index=False)
