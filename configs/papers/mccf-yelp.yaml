# MCCF's protocol on its Yelp subset: a random 80/20 split. Another split.seed gives another split.
#   gaedist train mccf-yelp/business_user.txt --columns item=1,user=2,rating=3 \
#     --config configs/papers/mccf-yelp.yaml --out RUN
model:
  name: mccf
train:
  epochs: 40 # 93% of the ratings are 1, so there is little to learn
split:
  test_share: 0.2
