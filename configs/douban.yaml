# resgae's ratings on Douban. `tune` chose the model with searches/wide.yaml, on validation edges.
model: {heads: rating, audience: 32}
train: {refit: true}
