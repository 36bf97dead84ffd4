"""Says how to install an optional part. Retick is installed from its checkout, not by name."""

import importlib.metadata
import importlib.util
import json
import shlex
import sys

from retick._errors import RetickError


def install_command(extra: str) -> str:
    """The command that adds an extra to this installation."""
    try:
        origin = importlib.metadata.distribution("retick").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        origin = None
    found = json.loads(origin or "{}")
    url, words = found.get("url", ""), [sys.executable, "-m", "pip", "install"]
    if url.startswith("file:") and "vcs_info" not in found:
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        words += ["--editable"] * bool(found.get("dir_info", {}).get("editable"))
        return shlex.join([*words, f"{url2pathname(urlsplit(url).path)}[{extra}]"])
    if vcs := found.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a URL with no host in this form.
        url = url.replace("file:///", "file://localhost/", 1)
        return shlex.join([*words, f"retick[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"])
    return shlex.join([*words, f"PATH_OF_THE_CHECKOUT[{extra}]"])


def require(extra: str, *modules: str) -> None:
    """Raise unless the modules, which the extra brings, are installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise RetickError(f"this needs {module}; install it with: {install_command(extra)}")
