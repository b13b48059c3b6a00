# resgae's ratings on MovieLens 100K. `tune` chose the model with searches/wide.yaml, on validation edges.
model: {heads: rating, audience: 32}
train: {refit: true}
