"""Places on S3. boto3 and pyarrow are imported on first use, so that local work needs neither."""

from gaedist.storage.s3.connection import s3_environment
from gaedist.storage.s3.place import S3Place

__all__ = ["S3Place", "s3_environment"]
