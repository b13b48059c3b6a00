# S-SmDAERS on ML-1M, with the settings that were best on validation data. The paper states no split.
# Give movies.dat as --item-features. The paper's own values are the preset's defaults, and overfit.
model:
  name: ssmdae
  biases: true
  lambda_u: 20
  lambda_v: 25
  lambda_w: 1
train:
  lr: 0.025
split:
  test_share: 0.1
