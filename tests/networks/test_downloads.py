"""A failed download names its cause. The hub and the proxy are mocks on this machine."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

# The hub's client reads its settings once, so each case has a process. It waits between retries.
FETCH = """
import time
from medsys_plugins.networks.catalogue import WHISPER
from medsys_plugins.networks.store import DownloadError, download
time.sleep = lambda seconds: None
try:
    download(WHISPER["tiny"], "model.safetensors")
except DownloadError as error:
    print(error)
"""


class Refusal(BaseHTTPRequestHandler):
    def answer(self):
        if self.server.status:
            self.send_response(self.server.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    do_HEAD = do_GET = do_CONNECT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "settings", "cause"),
    [
        (403, {}, "127.0.0.1 answered 403 Forbidden; a firewall"),
        (503, {}, "127.0.0.1 answered 503 Service Unavailable"),
        (200, {}, "does not seem to be"),
        (None, {}, "disconnected without sending a response"),
        (403, {"HF_HUB_OFFLINE": "1"}, "HF_HUB_OFFLINE"),
        (
            407,
            {"HF_ENDPOINT": "https://{}", "HTTPS_PROXY": "http://{}"},
            "the proxy answered 407 Proxy Authentication Required; the proxy wants",
        ),
    ],
)
def test_the_cause_is_named(server, tmp_path, status, settings, cause):
    server.status, address = status, f"127.0.0.1:{server.server_port}"
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HF_") and not name.upper().endswith(("_PROXY", "_OFFLINE"))
    }
    own = {name: value.format(address) for name, value in settings.items()}
    environment = inherited | {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://{address}"} | own
    message = subprocess.check_output([sys.executable, "-c", FETCH], env=environment, text=True)
    assert cause in message
    assert "check your connection" not in message
    assert "--config offline" in message
