import sys

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

SPEND = ["grocery", "fashion", "travel", "dining", "electronics"]


def segment(path, k=6):
    accounts = pd.read_csv(path)
    active = accounts[accounts["orders_last_year"] > 0]
    active = active.reset_index(drop=True)

    scaled = StandardScaler().fit_transform(active[SPEND])
    coords = PCA(n_components=2).fit_transform(scaled)
    kmeans = KMeans(n_clusters=k, random_state=0).fit(scaled)

    extra = pd.DataFrame(coords, columns=["pc1", "pc2"])
    extra["segment"] = kmeans.labels_
    return pd.concat([active, extra], axis=1)


def main():
    result = segment(sys.argv[1])
    print(result.groupby("segment")[SPEND].median().round(0))
    result.to_parquet("segments.parquet")


if __name__ == "__main__":
    main()
