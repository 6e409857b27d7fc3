"""A loopback server with the Hub routes that the real client needs to push one repository and load it again."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

TOKEN = "loopback-token"
USER = "tester"


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    """A running `LoopbackHub` that `huggingface_hub` is logged in to, with an empty download cache."""
    with LoopbackHub() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub_cache")))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server
        server.shutdown()


class LoopbackHub(ThreadingHTTPServer):
    """`private` is None until the repository exists. `fault` is None, "token", "5xx" or "drop"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.branches = {"main": self.files}
        self.blobs = {}
        self.private = None
        self.commits = 0
        self.fault = None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def get_sha(self, branch):
        return hashlib.sha1(f"{branch} {self.commits}".encode()).hexdigest()

    def find_branch(self, revision):
        return next((branch for branch in self.branches if revision in (branch, self.get_sha(branch))), None)

    def download(self, directory):
        directory.mkdir(parents=True)
        for name, content in self.files.items():
            (directory / name).write_bytes(content)
        return directory


class _Handler(BaseHTTPRequestHandler):
    def route_request(self):
        hub, path = self.server, urlsplit(self.path).path
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = self.body
            return self.respond({})
        if hub.fault == "token" or self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.respond({"error": "Invalid credentials"}, 401)
        routes = {
            r"/api/whoami-v2": lambda: self.respond({"name": USER}),
            r"/api/validate-yaml": lambda: self.respond({}),
            r"/api/repos/create": self.create_repository,
            r"/api/models/.+/branch/(\w+)": self.create_branch,
            r"/api/models/.+/preupload/\w+": self.select_upload_modes,
            r"/api/models/.+/commit/(\w+)": self.create_commit,
            r"/api/models/([^/]+/[^/]+)(?:/revision/(\w+))?": self.describe_repository,
            r".+/objects/batch": self.accept_large_files,
            r"/[^/]+/[^/]+/resolve/(\w+)/(.+)": self.send_file,
        }
        for pattern, handle in routes.items():
            if match := re.fullmatch(pattern, path):
                return handle(*match.groups())
        return self.respond_not_found("EntryNotFound")

    do_GET = do_HEAD = do_POST = do_PUT = route_request

    def create_repository(self):
        hub, request = self.server, json.loads(self.body)
        if hub.private is None:
            hub.private = request.get("private") or request.get("visibility") == "private"
        self.respond({"url": f"{hub.url}/{request.get('organization') or USER}/{request['name']}"})

    def create_branch(self, branch):
        self.server.branches.setdefault(branch, dict(self.server.files))
        self.respond({})

    def describe_repository(self, repo_id, revision):
        hub, branch = self.server, self.server.find_branch(revision or "main")
        if hub.private is None or branch is None:
            return self.respond_not_found("RepoNotFound" if hub.private is None else "RevisionNotFound")
        siblings = [{"rfilename": name} for name in hub.branches[branch]]
        return self.respond({"id": repo_id, "sha": hub.get_sha(branch), "private": hub.private, "siblings": siblings})

    def select_upload_modes(self):
        names = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {name: "lfs" if name.endswith(".safetensors") else "regular" for name in names}
        self.respond({"files": [{"path": name, "uploadMode": modes[name], "shouldIgnore": False} for name in names]})

    def accept_large_files(self):
        blobs = json.loads(self.body)["objects"]
        for blob in blobs:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.respond({"objects": blobs})

    def create_commit(self, branch):
        hub, files = self.server, self.server.branches[branch]
        if hub.fault == "drop":
            return None
        if hub.fault == "5xx":
            return self.respond({"error": "Service unavailable"}, 503)
        for operation in map(json.loads, self.body.splitlines()[1:]):
            kind, value = operation["key"], operation["value"]
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind == "lfsFile":
                files[value["path"]] = hub.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        hub.commits += 1
        sha = hub.get_sha(branch)
        return self.respond({"commitUrl": f"{hub.url}/{USER}/model/commit/{sha}", "commitOid": sha})

    def send_file(self, revision, name):
        hub, branch = self.server, self.server.find_branch(revision)
        if branch is None:
            return self.respond_not_found("RevisionNotFound")
        if name not in hub.branches[branch]:
            return self.respond_not_found("EntryNotFound")
        return self.respond(hub.branches[branch][name], headers={"X-Repo-Commit": hub.get_sha(branch)})

    def respond_not_found(self, error_code):
        self.respond({"error": "Not found"}, 404, {"X-Error-Code": error_code})

    def respond(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", f'"{hashlib.sha1(data).hexdigest()}"')
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *args):
        pass
