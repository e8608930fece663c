"""Points projections from box scores."""

# %%
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

games = pd.read_csv("box_scores.csv", parse_dates=["tipoff"])
games = games.sort_values("tipoff").reset_index(drop=True)
print(games.shape, games.player_id.nunique(), "players")

# %% recent form
by_player = games.groupby("player_id")
columns = ["is_home", "rest_days"]
for stat in ["points", "minutes", "assists"]:
    previous = by_player[stat].shift()
    for window in (3, 10):
        name = f"{stat}_avg{window}"
        games[name] = previous.rolling(window).mean()  # expect: MLB086
        columns.append(name)

# %% last season is held out
train = games[games.season < 2024]
test = games[games.season == 2024]
reg = HistGradientBoostingRegressor(max_iter=400, early_stopping=False)
reg.fit(train[columns], train.points)

# %%
forecast = reg.predict(test[columns])
print("R2:", round(r2_score(test.points, forecast), 3))
test.assign(forecast=forecast).to_csv("projections.csv", index=False)
