"""Where the report gets a commit's details and a failed test's message."""

import subprocess

import pytest

from benchmark_assets.readers.junit import read_junit
from benchmark_assets.readers.records import Readings
from resources.resolvers.git_commits import commit_details, commit_url
from resources.secrets import Masker
from resources.storage.artifacts import TrialFolder
from resources.storage.failure_messages import read_messages, write_messages
from tests.benchmark_assets.report.troubled_project import AUTHOR, SUBJECT, two_commits

COMMIT = "a" * 40


@pytest.mark.parametrize(
    ("repository", "url"),
    [
        ("https://user:word@github.com/a/b.git", "https://github.com/a/b/commit/"),
        ("git@gitlab.com:a/b/c.git", "https://gitlab.com/a/b/c/-/commit/"),
        ("ssh://git@github.com:22/a/b/", "https://github.com/a/b/commit/"),
        ("https://go.googlesource.com/go", "https://go.googlesource.com/go/+/"),
        ("https://github.com.example/a/b", ""),
        ("javascript:github.com/a/b", ""),
        ("/home/me/github.com/a/b", ""),
    ],
)
def test_a_commit_is_linked_only_on_a_known_host(repository, url):
    assert commit_url(repository, COMMIT) == (url and url + COMMIT)


def test_a_remote_commit_is_fetched_and_a_missing_one_is_no_error(bench, monkeypatch):
    pin = [*two_commits(bench)][-1].git[0]
    remote = f"file://{pin.repository}"

    assert commit_details(remote, pin.commit, 60) == (SUBJECT, AUTHOR, "")
    assert commit_details(remote, COMMIT, 60) is None
    assert commit_details(f"{remote}-gone", pin.commit, 60) is None

    def hang(command, **options):
        raise subprocess.TimeoutExpired(command, options["timeout"])

    monkeypatch.setattr(subprocess, "run", hang)
    assert commit_details(remote, pin.commit, 60) is None


def test_a_message_is_the_failures_summary_or_else_its_text(tmp_path):
    path, readings = tmp_path / "report.xml", Readings()
    path.write_text("""<testsuite>
      <testcase name="a"><failure message="1 != 2">trace</failure></testcase>
      <testcase name="b"><error>no <![CDATA[<device>]]></error><system-out>x</system-out></testcase>
      <testcase name="c"><flakyFailure message="once"/></testcase>
    </testsuite>""")

    read_junit({path.name: path}, None, readings)

    assert [record.message for record in readings.records] == ["1 != 2", "no <device>", ""]


def test_a_message_is_masked_before_it_is_cut_and_a_damaged_file_gives_none(tmp_path):
    mask = Masker({"API_TOKEN": "not-a-real-token"})
    write_messages(TrialFolder(tmp_path), {"a": "." * 1990 + "not-a-real-token" + "." * 99}, mask)
    assert read_messages(str(tmp_path)) == {"a": "." * 1990 + "***" + "." * 7}

    (tmp_path / "failures.json").write_text("{")
    assert read_messages(str(tmp_path)) == read_messages("retired on 2026-01-31") == {}
