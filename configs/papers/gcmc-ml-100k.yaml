# GC-MC's protocol on MovieLens 100K: the first split, with all of u1.base for training.
#   gaedist train ml-100k/u1.base --test ml-100k/u1.test --config configs/papers/gcmc-ml-100k.yaml --out RUN
# For features, add --item-features ml-100k/u.item --user-features ml-100k/u.user.
model:
  name: gcmc
train:
  epochs: 400
split:
  valid_share: 0
