"""Says why a download failed. The hub's client wraps most causes in "check your connection"."""

from collections.abc import Iterator
from http.client import responses

from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

_ADVICE = {
    401: "the repository is private or does not exist, or HF_TOKEN is wrong",
    403: "a firewall may block it, or the repository needs an HF_TOKEN with access",
    404: "the repository, the revision or the file is not there",
    407: "the proxy wants a user name and a password, which go in HTTPS_PROXY",
    429: "try again later, or set HF_TOKEN",
}


def explain(error: BaseException) -> str:
    """Return the cause of an `error` of the hub's client in one line, with what to do if known."""
    chain = list(_causes(error))
    for cause in chain:
        if isinstance(cause, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, which forbids downloads"
        if isinstance(cause, HfHubHTTPError):
            return _answer(cause.response.url.host, cause.response.status_code)
        # The client has changed its HTTP library, so the class goes by its name.
        if type(cause).__name__ == "ProxyError" and (status := str(cause)[:3]).isdecimal():
            return _answer("the proxy", int(status))
    root = chain[-1]
    return str(root).strip().partition("\n")[0] or type(root).__name__


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _answer(server: str, status: int) -> str:
    answer = f"{server} answered {status} {responses.get(status, '')}".rstrip()
    return f"{answer}; {_ADVICE[status]}" if status in _ADVICE else answer
