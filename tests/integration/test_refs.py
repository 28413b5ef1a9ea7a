"""Tags and branches, wherever a commit works."""

import json

from support.gated import HOST, times


def serve_project(serve, repo):
    return serve(config={"devices": HOST, "projects": [repo.project(bisect=False)]})


def commits_at(service, ref, **query):
    return {run["commit"] for run in service.items("runs", commit=ref, **query)}


def load(service, project, commit, **fields):
    result = {"operator": "a", "median_ns": 5, "project": project, "commit": commit, **fields}
    service.request("POST", "imports", json.dumps(result)).expect(200, 201)


def test_tags_and_branches_stand_for_their_commits_as_soon_as_they_are_pushed(serve, repo):
    first = repo.git("rev-parse", "HEAD")
    second = repo.commit("Slow down", times(a=3000))
    service = serve_project(serve, repo)
    for commit in (first, second):
        service.run("s", project="lib", commit=commit)
    repo.git("tag", "-a", "-m", "annotated", "v0.2.0", first)
    repo.git("tag", "v0.3.0", second)
    report = json.loads(service.client("compare", "v0.2.0", "v0.3.0", "--json", status=1).stdout)
    assert (report["base"]["commit"], report["head"]["commit"]) == (first, second)

    repo.git("branch", "release/0.2", first)
    service.client("compare", "release/0.2", "main", status=1)
    assert commits_at(service, "v0.2.0") == {first}
    assert {r["commit"] for r in service.items("results", commit="main")} == {second}
    assert service.post("notes", {"text": "released", "commit": "v0.2.0"})["commit"] == first

    repo.git("tag", "-f", "v0.2.0", second)
    repo.git("tag", "-d", "v0.3.0")
    service.run("s", project="lib")
    assert commits_at(service, "v0.2.0") == {second}
    service.request("GET", "runs?commit=v0.3.0").expect(404)


def test_an_unknown_ref_is_an_error_and_an_unmeasured_one_is_never_an_older_commit(serve, repo):
    service = serve_project(serve, repo)
    service.run("s", project="lib")
    unmeasured = repo.commit("Later")
    repo.git("tag", "tree", "HEAD^{tree}")
    for path in ("runs", "results", "alerts", "speedups"):
        assert "v9" in service.request("GET", f"{path}?commit=v9").expect(404).text
    service.request("GET", "runs?commit=tree", signed_in=False).expect(404)
    assert "v9" in service.client("export", "--commit", "v9", status=2).stderr
    assert commits_at(service, unmeasured) == commits_at(service, "main") == set()
    assert unmeasured[:12] in service.client("compare", "1", "main", status=2).stderr


def test_a_whole_hash_is_its_commit_and_a_tag_of_a_tag_is_followed(serve, repo):
    first = repo.git("rev-parse", "HEAD")
    repo.git("tag", "-a", "-m", "candidate", "rc")
    repo.git("-c", "advice.nestedTag=false", "tag", "-a", "-m", "final", "v1", "rc")
    repo.commit("Later")
    repo.git("branch", first)
    service = serve_project(serve, repo)
    service.run("s", project="lib")
    assert commits_at(service, first) == set()
    assert service.run("s", project="lib", commit=first)["commit"] == first
    assert commits_at(service, "v1") == {first}


def test_refs_reach_imported_results(serve, repo):
    short = repo.git("rev-parse", "--short", "HEAD")
    repo.git("tag", "v1")
    service = serve_project(serve, repo)
    load(service, "lib", short)
    assert commits_at(service, "v1") == {short}

    for project in ("one", "two"):
        load(service, project, f"{project}-new", branch="dev", commit_time="2024-02-01T00:00:00Z")
        load(service, project, f"{project}-old", branch="dev", commit_time="2024-01-01T00:00:00Z")
    assert commits_at(service, "dev", project="two") == {"two-new"}
    assert "give a project" in service.request("GET", "runs?commit=dev").expect(400).text


def test_a_trend_is_marked_with_the_tags_of_its_branch_and_period(serve, repo):
    old = repo.commit("Old", date="2020-01-01T00:00:00Z")
    repo.git("tag", "measured")
    repo.commit("Skipped", date="2020-02-01T00:00:00Z")
    repo.git("tag", "skipped")
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("Unmerged")
    repo.git("tag", "unmerged")
    service = serve_project(serve, repo)
    service.run("s", project="lib", commit=old)
    timeline = f"series/{service.items('series')[0]['id']}/timeline"

    def names(**period):
        return {tag["name"] for tag in service.get(timeline, **period)["tags"]}

    assert names() == {"measured", "skipped"}
    assert names(since="2021-01-01") == {"measured"}
    assert names(to="2019-01-01") == set()


def test_a_tag_goes_before_a_branch_of_its_name_as_in_git(serve, repo):
    tagged = repo.git("rev-parse", "HEAD")
    tip = repo.commit("Later")
    repo.git("tag", "main", tagged)
    service = serve_project(serve, repo)
    for asked in ({}, {"branch": "main"}):
        run = service.run("s", project="lib", **asked)
        assert (run["commit"], run["branch"]) == (tip, "main")
    for ref in ("main", "tags/main", "refs/tags/main", "heads/main", "refs/heads/main"):
        commit = tip if "heads" in ref else tagged
        assert service.run("s", project="lib", commit=ref)["commit"] == commit
        assert commits_at(service, ref) == {commit}
