# MCCF's protocol on MovieLens 100K: a random 80/20 split. Another split.seed gives another split.
#   gaedist train ml-100k/u.data --config configs/papers/mccf-ml-100k.yaml --out RUN
model:
  name: mccf
train:
  epochs: 120
split:
  test_share: 0.2
