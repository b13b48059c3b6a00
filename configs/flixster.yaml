# resgae's ratings on Flixster. `tune` chose the model with searches/wide.yaml, on validation edges.
model: {heads: rating, l2: 0.68, side_l2: 0.12, audience: 128, hops: 4, asked_share: 0.62}
train: {lr: 0.009, refit: true}
