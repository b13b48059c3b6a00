# MCCF's protocol on its Amazon subset: a random 80/20 split. Another split.seed gives another split.
#   gaedist train mccf-amazon/user_item.dat --config configs/papers/mccf-amazon.yaml --out RUN
model:
  name: mccf
  dropout: 0.1
train:
  epochs: 120
split:
  test_share: 0.2
