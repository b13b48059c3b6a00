# For `ray job submit --runtime-env`, from the repository's root. No credentials belong here: Ray shows a
# job's environment in the dashboard, and each node has a role or a service account.
py_modules: [gaedist] # this checkout, in place of the image's copy
excludes: [__pycache__]
env_vars:
  GAEDIST_WAIT_SECONDS: "1200" # a new GPU node has to boot and pull the image
