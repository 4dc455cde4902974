"""Images with Python packages of their own. The interpreter and pip are this machine's."""

import subprocess
import sys
import tarfile
from pathlib import Path

from uv import find_uv_bin


def add_index_pages(index):
    """Make a folder, with a folder of wheels for each package, an index for `file://`."""
    for folder in index.iterdir():
        links = (f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in folder.glob("*.whl"))
        (folder / "index.html").write_text("\n".join(links))


def venv_layer(folder, index, requirements):
    """Return a tar file that holds /opt/venv."""
    venv, uv = folder / "venv", find_uv_bin()
    python = Path(sys.executable).resolve()
    subprocess.run([uv, "venv", "-q", "--system-site-packages", "-p", python, venv], check=True)
    install = [uv, "pip", "install", "-q", "-p", venv, "--default-index", index.as_uri()]
    subprocess.run([*install, "--link-mode=copy", *requirements], check=True)
    with tarfile.open(folder / "layer.tar", "w") as layer:
        layer.add(venv, "opt/venv")
    return folder / "layer.tar"


def host_python_pod(*also):
    """Return a target's `pod` that mounts this machine's Python, and these folders."""
    paths = dict.fromkeys(map(str, ("/usr", "/lib", "/lib64", sys.base_prefix, *also)))
    names = {f"host-{number}": path for number, path in enumerate(paths)}
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, path in names.items()]
    return {
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in names.items()],
        "containers": [{"name": "workload", "volumeMounts": mounts}],
    }
