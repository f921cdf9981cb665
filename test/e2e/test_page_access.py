"""Signing in and out of the page. Nothing of one tenant or token stays for the next."""

import pytest

from browser import forgive
from harness import SAMPLE, run
from page_support import SECOND, STATUS

pytest_plugins = ["browser"]
pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def guarded(module_serve, tmp_path_factory):
    """`tokens` has one for each of the tenants, and "both". Tenant c has no profiles."""
    grants = {"a": "a", "b": "b", "both": "a,b,c"}
    made = {
        name: run("token", name, "--scopes", "read,write", "--tenants", tenants)
        for name, tenants in grants.items()
    }
    credentials = tmp_path_factory.mktemp("access") / "credentials"
    credentials.write_text("".join(one.stdout for one in made.values()))
    server = module_serve("--auth-file", credentials, "--multi-tenant")
    server.tokens = {name: max(one.stderr.split(), key=len) for name, one in made.items()}
    for seconds, tenant in enumerate("ab", 1):
        client = server.with_headers({"Authorization": f"Bearer {server.tokens[tenant]}"})
        client.tenant(tenant).push({f"main;secret_{tenant}": seconds * SECOND}, f"service_{tenant}")
    return server


@pytest.fixture
def sign_in(browser, guarded):
    def submit(tenant, token):
        browser.click("#access")
        browser.type("[aria-label=Tenant]", "BACKSPACE", tenant)
        browser.type("[aria-label=Token]", guarded.tokens[token])
        with browser.reloading():
            browser.find("dialog button").click()

    yield submit
    browser.script("sessionStorage.clear()")


def everything(browser):
    """Also what is hidden."""
    return browser.driver.page_source + browser.driver.current_url


def test_a_link_survives_signing_in(browser, guarded, sign_in):
    browser.open(guarded.url, service="service_a", function="secret_a")
    browser.expect("#problem", "The server needs to know who is asking")
    sign_in("a", "b")
    browser.expect("#problem", "This is not allowed")
    sign_in("a", "a")
    assert browser.text("#panel .cost") == "Total 1.00 s 100% Self 1.00 s 100%"
    assert guarded.tokens["a"] not in everything(browser)
    forgive(browser, 401, 403)


def test_another_tenant_or_token_starts_afresh(browser, guarded, sign_in):
    browser.open(guarded.url, function="secret_a", search="secret_a")
    sign_in("a", "both")
    browser.press("2", "3", "4", "1")
    sign_in("b", "both")
    assert browser.text(STATUS) == "Total 2.00 s 2 nodes" and "_a" not in everything(browser)
    with browser.reloading():
        browser.driver.back()
    assert browser.state["tenant"] == "a" and "_b" not in everything(browser)
    sign_in("a", "b")
    browser.expect("#problem", "This is not allowed")
    assert "_a" not in everything(browser)
    forgive(browser, 401, 403)


def test_signing_out_forgets_the_token(browser, guarded, sign_in):
    browser.open(guarded.url)
    sign_in("a", "a")
    browser.press("3")
    browser.click("#access")
    with browser.reloading():
        browser.all("dialog button")[-1].click()
    assert "_a" not in everything(browser) and browser.state == {}
    with browser.reloading():
        browser.driver.back()
    browser.expect("#problem", "The server needs to know who is asking")
    assert "secret" not in everything(browser)
    forgive(browser, 401)


def test_files_and_the_logo_keep_the_tenant(browser, guarded, sign_in):
    browser.open(guarded.url)
    sign_in("c", "both")
    browser.expect("#problem", "There are no profiles here yet")
    browser.drop(SAMPLE)
    browser.expect(STATUS, "Total 15.0 s")
    with browser.reloading():
        browser.find(".brand").click()
    assert browser.state["tenant"] == "c" and browser.text(STATUS).startswith("Total 15.0 s")
    forgive(browser, 401)


def test_several_tenants_open_on_their_newest_data(browser, guarded, sign_in):
    browser.open(guarded.url, service="*")
    sign_in("c|a|b", "both")
    assert browser.text(STATUS) == "Total 3.00 s 3 nodes"
    forgive(browser, 401)
