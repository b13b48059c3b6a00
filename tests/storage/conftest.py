import io

import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from gaedist.storage import place
from gaedist.storage.s3.connection import connect


@pytest.fixture
def bucket_folder(s3_url):
    return place(s3_url)


@pytest.fixture
def before_request(s3_url):
    """Call a function before each request of one kind. If it returns (status, code), that is S3's reply."""
    hooks = []

    def register(operation, function):
        def hook(request, **_):
            if not (error := function()):
                return None
            status, code = error
            body = f"<Error><Code>{code}</Code><Message>quotes test-secret-key</Message></Error>"
            return AWSResponse(
                request.url, status, {}, HTTPResponse(io.BytesIO(body.encode()), preload_content=False)
            )

        for client in (connect().client, connect().transfer_client):
            client.meta.events.register(f"before-send.s3.{operation}", hook)
            hooks.append((client, f"before-send.s3.{operation}", hook))

    yield register
    for client, event, hook in hooks:
        client.meta.events.unregister(event, hook)
