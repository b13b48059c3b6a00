# resgae's ratings on MovieLens 1M. `tune` chose the model with searches/wide.yaml, on validation edges.
model: {heads: rating, l2: 1.15, side_l2: 0.096, audience: 128, hops: 4, asked_share: 0.42}
train: {lr: 0.013, refit: true}
