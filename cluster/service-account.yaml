# The identity of every Ray pod in raycluster.yaml and jobs/. Its role needs the S3 rights in docs/s3.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gaedist
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::123456789012:role/gaedist
