# resgae's ratings on MovieLens 100K. `tune` chose the model with searches/wide.yaml, on validation edges of u1.base.
model: {heads: rating, k: 30, l2: 0.91, side_l2: 0.43, audience: 32, hops: 4, asked_share: 0.51}
train: {lr: 0.0062, refit: true}
