"""The .deb and `cmake --install`, away from the checkout."""

import shutil
import subprocess

import pytest

from harness import FORNAX, SAMPLE, need, run
from transport import make_certificate

pytestmark = pytest.mark.outside

BUILD = FORNAX.parent


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need("dpkg-shlibdeps")
    directory = tmp_path_factory.mktemp("package")
    output(need("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    (deb,) = directory.glob("*.deb")
    return deb


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    directory = tmp_path_factory.mktemp("root")
    output("dpkg-deb", "-x", package, directory)
    return directory


def test_it_names_the_libraries_that_it_needs(package):
    depends = output("dpkg-deb", "-f", package, "Depends").stdout
    assert "libgrpc" in depends and "-dev" not in depends


def test_it_does_the_main_job_as_the_unit_starts_it(root, serve, tmp_path):
    unit = (root / "usr/lib/systemd/system/fornax.service").read_text()
    assert "\nExecStart=fornax serve\n" in unit
    installed = root / "usr/bin/fornax"
    # The variables that the settings file suggests, but for the ports and the credentials.
    lines = (root / "etc/default/fornax").read_text().splitlines()
    settings = dict(line[1:].split("=") for line in lines if line.startswith("#FORNAX_"))
    help_text = run("serve", "--help").stdout
    assert all(f"--{name[7:].lower().replace('_', '-')} " in help_text for name in settings)
    for name in "FORNAX_HTTP", "FORNAX_GRPC", "FORNAX_AUTH_FILE":
        del settings[name]
    assert {"FORNAX_TLS_CERT", "FORNAX_TLS_KEY"} <= settings.keys()
    cert, key = make_certificate(tmp_path / "tls")
    settings.update(FORNAX_TLS_CERT=str(cert), FORNAX_TLS_KEY=str(key))
    remote = ["--url", serve(program=installed, env=settings).url, "--tls-ca", cert]
    shutil.copy(SAMPLE, tmp_path)
    output(installed, "push", SAMPLE.name, *remote, cwd=tmp_path)
    graph = output(installed, "query", "{}", *remote, "--to", "callgraph", cwd=tmp_path)
    assert graph.stdout == run("convert", SAMPLE, "--to", "callgraph").stdout


def test_it_has_the_manual_and_the_upgrade_steps(root):
    docs = root / "usr/share/doc/fornax"
    pages = "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/api.md"
    assert all((docs / name).is_file() for name in pages)


def test_the_man_page_is_clean(root):
    source = output("zcat", root / "usr/share/man/man1/fornax.1.gz").stdout
    page = output(need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", input=source)
    assert not page.stderr
    assert "--memory-limit SIZE" in page.stdout and "fornax diff LEFT [RIGHT]" in page.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("con", "convert"),
        ("generate ", "man bash"),
        ("convert x --max-n", "--max-nodes"),
        ("convert --to f", "folded flamebearer"),
        ("serve --role = q", "querier"),
        ("serve --retention ", ""),
    ],
)
def test_completion(root, line, expected):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _fornax fornax "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}"
    """
    completion = root / "usr/share/bash-completion/completions/fornax"
    done = output("bash", "-c", script, completion, "fornax", *line.split(" "))
    assert done.stdout.strip() == expected


def test_cmake_install_stays_within_its_prefix(tmp_path):
    log = output(need("cmake"), "--install", BUILD, "--prefix", tmp_path).stdout
    assert all(str(tmp_path) in line for line in log.splitlines() if "Installing" in line)
    assert output(tmp_path / "bin/fornax", "--version").stdout == run("--version").stdout
