"""A client of the HTTP API that holds every exchange against the server's OpenAPI document."""

import http.client
import json
import re
import urllib.parse
from dataclasses import dataclass

import jsonschema

from harness.waiting import PATIENCE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def message(self):
        return self.json["error"]["message"]


def begin(url, method="GET", body=None, headers=None, context=None):
    """Send one request, and return its response with the body unread."""
    parts = urllib.parse.urlsplit(url)
    if parts.scheme == "https":
        connection = http.client.HTTPSConnection(parts.netloc, timeout=PATIENCE, context=context)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE)
    target = parts.path + ("?" + parts.query if parts.query else "")
    connection.request(method, target, body, {"Connection": "close", **(headers or {})})
    return connection.getresponse()


def fetch(url, *arguments, **options):
    with begin(url, *arguments, **options) as response:
        return Reply(response.status, response.headers, response.read())


def events(response):
    """Yield each server-sent event as (name, id, data)."""
    fields = {}
    while line := response.readline():
        name, _, value = line.decode().rstrip("\n").partition(": ")
        fields[name] = value
        if line == b"\n":
            if "event" in fields:
                yield fields["event"], fields.get("id"), json.loads(fields["data"])
            fields = {}


class Contract:
    """The document, made strict: a member that it does not describe is an error."""

    def __init__(self, document):
        self.document = document
        for schema in document["components"]["schemas"].values():
            jsonschema.Draft202012Validator.check_schema(schema)
            schema.setdefault("additionalProperties", False)
        self.operations = [
            (method.upper(), re.compile(re.sub(r"\{\w+\}", "[^/]+", path)), operation)
            for path, methods in document["paths"].items() for method, operation in methods.items()]
        self.unmet = {operation["operationId"] for *_, operation in self.operations}

    def validate(self, value, schema):
        if isinstance(schema, str):
            schema = {"$ref": f"#/components/schemas/{schema}"}
        whole = {**schema, "components": self.document["components"]}
        jsonschema.Draft202012Validator(whole).validate(value)

    def check(self, method, target, body, reply):
        path, _, query = target.partition("?")
        operation = next((operation for its_method, pattern, operation in self.operations
                          if its_method == method and pattern.fullmatch(path)), None)
        if reply.status >= 400:
            return self.validate(reply.json, "failure")
        self.unmet.discard(operation["operationId"])
        named = {parameter["name"] for parameter in operation["parameters"]}
        assert set(urllib.parse.parse_qs(query, keep_blank_values=True)) <= named
        if body is not None:
            self.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        kind = reply.headers["Content-Type"].split(";")[0]
        schema = operation["responses"][str(reply.status)]["content"][kind]["schema"]
        return self.validate(reply.json if kind == "application/json" else "", schema)


class Api:
    def __init__(self, url, token=None, contract=None, **headers):
        self.url, self.token, self.headers = url, token, headers
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.contract = contract or Contract(
            fetch(url + "/v1/openapi.json", headers=self.headers).json)

    @classmethod
    def of(cls, cluster, replica="r1", *flags, contract=None, **options):
        """With a new token, by default the administrator's."""
        token = cluster.allot("token", "create", *flags, **options).stdout.strip()
        return cls(cluster.members()[replica]["http"], token, contract)

    @staticmethod
    def sign_in(link):
        """Open a link, and return its cookie as a request would send it; or None if refused."""
        reply = fetch(link)
        assert reply.status in (303, 401), reply
        return reply.headers["Set-Cookie"].split(";")[0] if reply.status == 303 else None

    def at(self, url):
        return Api(url, self.token, self.contract, **self.headers)

    def ask(self, method, target, body=None, status=(200, 201), headers=None):
        """Fail unless the reply has that status, or one of those. None takes any."""
        __tracebackhide__ = True
        headers = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        encoded = None if body is None else json.dumps(body)
        reply = fetch(self.url + target, method, encoded, headers)
        wanted = (status,) if isinstance(status, int) else status
        assert wanted is None or reply.status in wanted, (
            f"{method} {target}: {reply.status} {reply.body[:2000]}")
        self.contract.check(method, target, body, reply)
        return reply

    def get(self, target):
        __tracebackhide__ = True
        return self.ask("GET", target).json

    def post(self, target, **body):
        __tracebackhide__ = True
        return self.ask("POST", target, body or None).json

    def stream(self, target, **headers):
        """The open response of a stream."""
        response = begin(self.url + target, headers=self.headers | headers)
        assert response.status == 200, response.read()
        self.contract.check("GET", target, None, Reply(200, response.headers, b""))
        return response


def job(*command, **changes):
    """The body of a submission."""
    return {"budget": "team", "gpus": 1, "min_runtime_ms": 0, "directory": "/",
            "command": list(command or ["true"]), **changes}
