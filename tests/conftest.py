import json
import os
import shutil
import tempfile

import pytest
from click.testing import CliRunner
from filelock import FileLock

from lfrig.cli import main
from lfrig.decode.support.process import tune_process

tune_process()

# libgphoto2 saves its settings under this folder, for every camera and every later process.
os.environ["XDG_CONFIG_HOME"] = tempfile.mkdtemp()
os.environ["LFRIG_LPIPS"] = "none"  # the default would download AlexNet


def run_rig(*arguments, status=0, keys=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=keys, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture(scope="session")
def rig():
    """Runs a command, checks its exit status, and returns its JSON or all its text."""
    return run_rig


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Calls `make(path)` in whichever of the run's processes asks first, and gives them all that path."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def path_of(name, make):
        path, done = shared / name / "rig", shared / f"{name}.done"
        with FileLock(shared / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(path.parent, ignore_errors=True)
                path.parent.mkdir()
                make(path)
                done.touch()
        return path

    return path_of


@pytest.fixture(scope="session")
def calibrated():
    """A small simulated rig, the inputs of its calibration, and the outcome."""
    from lfrig.calibration.procedure import calibrate_rig
    from simulated import calibration_inputs, varied_rig

    model = varied_rig(0)
    inputs = calibration_inputs(model, boards=8)
    return model, inputs, calibrate_rig(inputs)


@pytest.fixture(scope="session")
def finished_workspace(made_once):
    """A workspace taken through the whole story. Tests that write use `workspace`, which is a copy."""
    from lfrig.rig.workspace import Workspace

    def make(root):
        Workspace.create(root, simulated=True).configure(simulator={"width": 1800, "height": 1200})
        run_rig("demo", root)

    return made_once("finished", make)


@pytest.fixture
def workspace(finished_workspace, tmp_path):
    from lfrig.rig.workspace import Workspace

    return Workspace(shutil.copytree(finished_workspace, tmp_path / "moved héré 光"))


@pytest.fixture(scope="session")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking", "--disable-quic"]
        )


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1360, "height": 850}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
