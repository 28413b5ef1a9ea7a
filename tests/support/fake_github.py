"""The part of GitHub's REST API that kbenchd uses, with its documented limits."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from .loopback import Answer, Loopback, Request

TOKEN = "ghp_NeverToBeShown"
ROOT = "/api/v3"
PAGE_ITEMS = 2  # fewer than was asked for, so that every list has pages


def stamp(seconds_ahead: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")


class FakeGithub(Loopback):
    def __init__(self) -> None:
        super().__init__()
        self.pulls: dict[int, Any] = {}
        self.queue: dict[str, str] | None = {}  # branches and their commits; None refuses them
        self.comments: list[Any] = []
        self.statuses: dict[str, list[Any]] = {}
        self.permissions = {"maintainer": "write", "reader": "read"}
        self.lose_next_post_reply = False
        self.name = "team/lib"
        self._ids = iter(range(2**33, 2**34))

    def set_pull(self, number: int, head: str, fork: bool = False, **more: object) -> None:
        source = {"sha": head, "ref": "main", "repo": {"id": 2 if fork else 1}}
        target = {"ref": "main", "repo": {"id": 1}}
        pull = {"number": number, "draft": False, "updated_at": stamp()}
        self.pulls[number] = pull | {"head": source, "base": target} | more

    def comment(self, number: int, login: str, body: str, at: str = "", **more: object) -> Any:
        at = at or stamp()
        made = {"id": next(self._ids), "body": body, "user": {"login": login, "type": "User"}}
        issue = f"{self.url}{ROOT}/repos/{self.name}/issues/{number}"
        self.comments.append(made | {"issue_url": issue, "created_at": at, "updated_at": at} | more)
        return self.comments[-1]

    def own_comments(self) -> list[Any]:
        return [each for each in self.comments if each["user"]["login"] == "bench-bot"]

    def state(self, commit: str) -> str | None:
        return self.statuses[commit][-1]["state"] if commit in self.statuses else None

    def _page(self, request: Request, items: list[Any]) -> Answer:
        address = urlsplit(request.path)
        query = dict(parse_qsl(address.query))
        items = [each for each in items if each["updated_at"] >= query.get("since", "")]
        page = int(query.get("page", 1))
        links = [f'<{self.url}{address.path}>; rel="first"']
        if page * PAGE_ITEMS < len(items):
            following = urlencode(query | {"page": str(page + 1)})
            links.append(f'<{self.url}{address.path}?{following}>; rel="next"')
        shown = items[(page - 1) * PAGE_ITEMS : page * PAGE_ITEMS]
        return Answer(200, shown, {"Link": ", ".join(links)})

    def _add_status(self, commit: str, status: Any) -> Answer:
        description = status["description"]
        valid = status["state"] in ("pending", "success", "failure", "error")
        if not valid or len(description) > 140 or max(description) > "\uffff":
            return Answer(422, {"message": "Validation Failed"})
        self.statuses.setdefault(commit, []).append(status)
        return Answer(201, status)

    def _write_comment(self, method: str, target: int, body: str) -> Answer:
        if len(body) > 65536:
            return Answer(422, {"message": "Validation Failed"})
        if method == "POST":
            made = self.comment(target, "bench-bot", body)
            lost, self.lose_next_post_reply = self.lose_next_post_reply, False
            return Answer(502, "") if lost else Answer(201, made)
        for each in self.comments:
            if each["id"] == target:
                each |= {"body": body, "updated_at": stamp()}
                return Answer(200, each)
        return Answer(404, {"message": "Not Found"})

    def _in_repository(self, request: Request, path: str) -> Answer:
        if path == "pulls":
            return self._page(request, list(self.pulls.values()))
        if found := re.fullmatch(r"git/matching-refs/heads/(.*)", path):
            if self.queue is None:
                return Answer(403, {"message": "Resource not accessible by personal access token"})
            refs = [
                {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": commit}}
                for branch, commit in dict(self.queue).items()
                if branch.startswith(found[1])
            ]
            return Answer(200, refs)
        if path == "issues/comments":
            return self._page(request, list(self.comments))
        if found := re.fullmatch(r"statuses/(\w+)", path):
            return self._add_status(found[1], request.json)
        if found := re.fullmatch(r"collaborators/(\w+)/permission", path):
            return Answer(200, {"permission": self.permissions.get(found[1], "none")})
        number = int(re.findall(r"\d+", path)[0])
        if request.method != "GET":
            return self._write_comment(request.method, number, request.json["body"])
        thread = [each for each in self.comments if each["issue_url"].endswith(f"/{number}")]
        return self._page(request, thread)

    def answer(self, request: Request) -> Answer:
        if not request.headers["User-Agent"] or not request.headers["X-GitHub-Api-Version"]:
            return Answer(403, {"message": "Request forbidden by administrative rules"})
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials"})
        path = urlsplit(request.path).path
        if path == f"{ROOT}/user":
            return Answer(200, {"login": "bench-bot"})
        if path.startswith(prefix := f"{ROOT}/repos/{self.name}/"):
            return self._in_repository(request, path.removeprefix(prefix))
        renamed = request.path.replace("team/lib", self.name)
        return Answer(301, {"message": "Moved Permanently"}, {"Location": self.url + renamed})
