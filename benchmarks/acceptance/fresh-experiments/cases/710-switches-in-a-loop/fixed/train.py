import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from options import parse

opt = parse()
table = pd.read_csv(opt.csv)
quality = table.pop("quality")
forest = RandomForestClassifier(
    n_estimators=opt.trees,
    bootstrap=opt.bootstrap,
    class_weight="balanced" if opt.balance else None,
    random_state=0,
)
print(cross_val_score(forest, table, quality, scoring="f1_macro").mean())
