"""A console on loopback, people who use it over HTTP, and runs to look at."""

import contextlib

import requests
from selectolax.lexbor import LexborHTMLParser

from ferrule import Agent, Runtime
from ferrule.bridge import run_sync
from ferrule.console.access import Access
from ferrule.console.app import server_for
from ferrule.console.guard import SESSION_HEADER
from ferrule.listening import listen
from ferrule.testing import ScriptedModel, call
from tests.helpers import eventually
from tests.loopback import in_a_thread

TOKENS = {"ana": "ana-0123456789abcdefghij", "bo": "bo-0123456789abcdefghijk"}
MARKUP = "</textarea></title>\"'><img id=planted src=/planted><script>document.title='ran'</script>"


class Console(contextlib.ExitStack):
    def __init__(self, url, access):
        super().__init__()
        self.url, self.access = url, access

    def visitor(self, name=None):
        self.enter_context((visitor := Visitor(self.url)).http)
        if name:
            visitor.sign_in(TOKENS[name])
        return visitor


@contextlib.contextmanager
def serving(store=None, public_url=None):
    listener, url = listen("127.0.0.1", 0)
    console = Console(url, Access(TOKENS, public_url or url))
    with in_a_thread(server_for(store or Runtime().store, console.access), listener), console:
        yield console


class Page:
    def __init__(self, response):
        self.response, self.status, self.html = response, response.status_code, LexborHTMLParser(response.text)

    def all(self, selector):
        return [" ".join(node.text().split()) for node in self.html.css(selector)]

    def one(self, selector):
        [text] = self.all(selector)
        return text

    def values(self, selector, attribute):
        return [node.attributes[attribute] for node in self.html.css(selector)]


class Visitor:
    def __init__(self, url):
        self.url, self.http = url, requests.Session()
        self.http.trust_env = False

    def get(self, path, headers=None, **query):
        return Page(self.http.get(self.url + path, params=query, headers=headers, timeout=30))

    def post(self, path, headers=None, **form):
        return Page(self.http.post(self.url + path, form, headers=headers, timeout=30))

    def sign_in(self, token):
        """The name that it stands for."""
        self.http.headers[SESSION_HEADER] = self.post("/login", token=token).response.text
        return self.get("/").one(".name")

    def answer(self, path, verdict, **form):
        return self.post(path, verdict=verdict, **form)

    def counted(self, path, **query):
        """The page, once the counting of runs for searches and figures has had its turn."""
        eventually(lambda: self.get("/version") and not run_sync(Runtime().store.untallied()))
        return self.get(path, **query)


def play(tools, *turns, prompt="Go.", user="ana", run_id=None, store=None):
    """An agent, and its result after those turns or at a pause."""
    agent = Agent(ScriptedModel(*turns, "Done."), tools, store=store)
    return agent, agent.run_sync(prompt, user=user, run_id=run_id)


class Payment:
    """A run that is paused at a call to `pay`."""

    def __init__(self, tools, **arguments):
        self.agent, result = play(tools, call("pay", **arguments))
        [self.request] = result.pending
        self.href = f"/requests/{self.request.id}"

    def resume(self):
        return self.agent.resume_sync(self.request.run_id, user="ana")

    @property
    def decisions(self):
        events = self.agent.runtime.events_sync(self.request.run_id)
        return [event.data for event in events if event.kind == "decision"]
