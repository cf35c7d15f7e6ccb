"""Every request, sent as every role through a replica that must forward it."""

import contextlib
import getpass
import itertools
import re

import msgpack

from harness import wait_until, wire
from harness.kinds import REQUESTS

# The owner of the jobs is a member of lab/x, as is the colleague. The manager has lab, and the
# outsider manages another budget.
LEADER = set()
NO_ROLE = set()  # It takes a proof, or the leader's invitation, and these askers have neither.
NODE = {"node"}
ADMINISTRATOR = {"administrator"}
AUDITOR = ADMINISTRATOR | {"auditor"}
OWNER = ADMINISTRATOR | {"owner"}
ITS_MANAGER = ADMINISTRATOR | {"manager"}
ANY_MANAGER = ITS_MANAGER | {"outsider"}
ITS_MEMBERS = ITS_MANAGER | {"owner", "colleague"}
ANY_MEMBER = ITS_MEMBERS | ANY_MANAGER
ANY_USER = ANY_MEMBER | AUDITOR
KEY_HOLDER = ANY_USER | NODE
ROLES = KEY_HOLDER | {"revoked"}

BUSY = 6
ENDED, HELD = 1, 2
JOB = {2: "lab/x", 4: 1000, 14: {1: ["true"], 2: "/"}, 18: True}
WEIGHT = {1: [{1: "lab/x", 2: 2000000}]}
MACHINE = {1: 1, 2: 1000, 3: 1024}
BLOCK = {2: "lab/x", 4: 1000, 7: 86400000, 8: True, 9: 60000}

# Who may send each request, and its body by field number, which may depend on the role. With a
# body, those who may must succeed. Without one, they must be refused for some other reason than
# their role, if at all. The rows run in this order.
TABLE = {
    "COMMAND_CLUSTER_INIT": (LEADER, None),
    "COMMAND_NODE_LOST": (LEADER, None),
    "COMMAND_NODE_CHECKUP": (LEADER, None),
    "COMMAND_NODE_TEND": (LEADER, None),
    "COMMAND_UPKEEP_STEP": (LEADER, None),
    "COMMAND_RECONCILE": (LEADER, None),
    "COMMAND_REFUSE": (LEADER, None),
    "COMMAND_EXPIRE": (LEADER, None),
    "COMMAND_RENT": (LEADER, None),
    "COMMAND_RENTAL_STEP": (LEADER, None),
    "COMMAND_PLACE": (LEADER, None),
    "COMMAND_STOP": (LEADER, None),
    "COMMAND_PROMISE": (LEADER, None),
    "COMMAND_BOOKINGS_TEND": (LEADER, None),
    "COMMAND_REPLICA_NOTE": (LEADER, None),

    "MESSAGE_EPOCH": (NO_ROLE, {1: 5}),
    "MESSAGE_CENSUS": (NO_ROLE, {}),

    "MESSAGE_HELLO": (NODE, MACHINE),
    "MESSAGE_HEARTBEAT": (NODE, {}),
    "COMMAND_NODE_JOIN": (NODE, MACHINE),
    "COMMAND_NODE_REPORT": (NODE, {}),

    "COMMAND_CLUSTER_SET": (ADMINISTRATOR, {2: 3600000}),
    "COMMAND_POOL_SET": (ADMINISTRATOR, {1: "other"}),
    "COMMAND_NODE_ADD": (ADMINISTRATOR, {1: "added"}),
    "COMMAND_NODE_DRAIN": (ADMINISTRATOR, {1: "added", 2: "a test"}),
    "COMMAND_NODE_RESUME": (ADMINISTRATOR, {1: "added"}),
    "COMMAND_NODE_LABEL": (ADMINISTRATOR, {1: ["added"], 2: ["rack=a"]}),
    "COMMAND_NODE_MARK": (ADMINISTRATOR, {1: "added", 2: True}),
    "COMMAND_NODE_EVICT": (ADMINISTRATOR | NODE, {1: "spare", 2: 3600000}),
    "COMMAND_POOL_SCALE": (ADMINISTRATOR, None),
    "COMMAND_NODE_GIVE_UP": (ADMINISTRATOR, None),
    "COMMAND_NODE_REMOVE": (ADMINISTRATOR, {1: "added"}),
    "COMMAND_REPLICA_ADD": (ADMINISTRATOR, None),
    "COMMAND_REPLICA_REMOVE": (ADMINISTRATOR, None),
    "COMMAND_LEADER_SITE": (ADMINISTRATOR, None),
    "COMMAND_LEADER_TRANSFER": (ADMINISTRATOR, None),
    "COMMAND_REFUND": (ADMINISTRATOR, None),
    "COMMAND_DRILL_BEGIN": (ADMINISTRATOR, None),
    "COMMAND_DRILL_CANARY": (ADMINISTRATOR, None),
    "COMMAND_DRILL_END": (ADMINISTRATOR, None),
    "MESSAGE_SILENCE": (ADMINISTRATOR, None),
    "COMMAND_UPKEEP": (ADMINISTRATOR, None),
    "QUERY_BACKUP": (ADMINISTRATOR, None),
    "QUERY_DIGEST": (ADMINISTRATOR, {}),
    "QUERY_DRILL": (ADMINISTRATOR, {}),

    "COMMAND_USER_ADD": (ITS_MANAGER, lambda role: {1: f"by-{role}", 3: ["lab/x"]}),
    "COMMAND_USER_SET": (ITS_MANAGER, {1: "by-manager", 2: [{1: "lab"}]}),
    "COMMAND_KEY_ROTATE": (ADMINISTRATOR, {2: "by-manager"}),
    "COMMAND_KEY_CONFIRM": (ANY_USER, {}),
    "COMMAND_LIMITS_SET": (ADMINISTRATOR, {1: "by-manager", 3: {1: 5}}),
    "COMMAND_USER_REVOKE": (ADMINISTRATOR, {1: "by-manager"}),
    "COMMAND_TOKEN_CREATE": (ANY_USER, {2: "script", 3: b"x" * 32}),
    "QUERY_TOKENS": (AUDITOR | OWNER, {1: "owner"}),
    "COMMAND_TOKEN_REVOKE": (OWNER, {1: "owner", 4: True}),
    "QUERY_USERS": (ITS_MANAGER | AUDITOR | OWNER, {1: "owner"}),

    "QUERY_REHEARSAL": (ITS_MANAGER, {1: wire.BUDGET_SET, 2: msgpack.packb(WEIGHT)}),
    "COMMAND_BUDGET_SET": (ITS_MANAGER, WEIGHT),
    "COMMAND_BUDGET_MOVE": (ITS_MANAGER, lambda role: {1: spare(role), 2: spare(role) + "2"}),
    "COMMAND_BUDGET_REMOVE": (ITS_MANAGER, lambda role: {1: spare(role) + "2"}),
    "COMMAND_LOAN_START": (ITS_MANAGER, {1: "lab/x", 2: "lab/y", 4: 1000, 6: 3600000}),
    "COMMAND_LOAN_END": (ITS_MANAGER, lambda role: {1: 1 + (role == "manager")}),

    "QUERY_OFFER": (ITS_MEMBERS, BLOCK),
    "COMMAND_RESERVE": (ITS_MEMBERS, lambda role: BLOCK | {1: f"by-{role}"}),
    "QUERY_BOOKINGS": (ANY_USER, {}),
    "COMMAND_BOOKING_CANCEL": (OWNER | ITS_MANAGER, {1: "by-owner"}),

    "COMMAND_SUBMIT": (ITS_MEMBERS, JOB),
    "QUERY_DRY_RUN": (ITS_MEMBERS, JOB),
    "COMMAND_UPDATE": (OWNER, {1: HELD, 2: 1, 3: {1: "renamed"}}),
    "COMMAND_HOLD": (OWNER, {1: [HELD]}),
    "COMMAND_REQUEUE": (OWNER, {1: [HELD]}),
    "COMMAND_CANCEL": (OWNER | ITS_MANAGER, {1: [HELD]}),
    "COMMAND_RELEASE": (OWNER, {1: [HELD]}),

    "QUERY_JOBS": (ANY_USER, {}),
    "QUERY_JOB": (ANY_USER, {1: ENDED}),
    "QUERY_WHY": (ANY_USER, {1: ENDED}),
    "QUERY_BUDGETS": (ANY_USER, {}),
    "QUERY_ACTIVITY": (ANY_USER, {}),
    "QUERY_TIMELINE": (ANY_USER, {}),
    "QUERY_POOLS": (ANY_USER, {}),
    "QUERY_NODES": (ANY_USER, {}),
    "QUERY_CLUSTER": (ANY_USER, {}),
    "MESSAGE_VITALS": (ANY_USER, {}),
    "QUERY_USAGE": (ANY_USER, None),
    "QUERY_OWED": (ANY_USER, None),
    "QUERY_WORKLOAD": (ANY_USER, None),
    "QUERY_LEDGER": (AUDITOR, {}),
    "QUERY_UPKEEP": (AUDITOR, {}),
    "QUERY_WINDOWS": (AUDITOR, {}),
    "MESSAGE_PING": (ROLES, {}),

    # These two use up the connection.
    "MESSAGE_STREAM_OPEN": (OWNER, {1: ENDED, 2: 1}),
    "MESSAGE_STREAM_ATTACH": (NO_ROLE, {1: 1}),
}


def spare(role):
    return "lab/m" if role == "manager" else "lab/a"


def test_every_request_has_a_row():
    assert set(REQUESTS) == set(TABLE), "say in TABLE who may send each request"
    assert len(set(REQUESTS.values())) == len(REQUESTS)


def populate(cluster):
    """Return each role's configuration file."""
    def add(*arguments):
        return cluster.write_config(cluster.allot(*arguments).stdout)

    cluster.budgets(**{f"lab/{name}": 1 for name in "xyam"})
    configs = {
        "administrator": cluster.config,
        "owner": cluster.add_user("owner", "lab/x", "--unix-user", getpass.getuser()),
        "colleague": cluster.add_user("colleague", "lab/x"),
        "manager": add("user", "add", "manager", "--manager", "lab"),
        "outsider": add("user", "add", "outsider", "--manager", "team"),
        "auditor": add("user", "add", "auditor", "--auditor"),
        "revoked": add("user", "add", "revoked", "--administrator"),
        "node": add("node", "add", "spare", "--gpus", 1),
    }
    cluster.allot("user", "revoke", "revoked")
    assert cluster.submit("true", budget="lab/x", config=configs["owner"]) == ENDED
    assert cluster.submit("true", budget="lab/x", config=configs["owner"], hold=True) == HELD
    cluster.allot("wait", ENDED, status=None)
    cluster.allot("cluster", "status")  # It waits for the followers to catch up.
    return configs


class Askers(contextlib.ExitStack):
    """A connection for each role, made again whenever the replica hangs up."""

    def __init__(self, address, configs):
        super().__init__()
        self._address, self._configs, self._sessions = address, configs, {}
        self._calls = itertools.count(1)

    def ask(self, role, kind, body, stale=False):
        """The reply, or None if even a new connection is closed without one."""
        for is_new in (role not in self._sessions, True):
            if is_new:
                credentials = wire.credentials(self._configs[role])
                self._sessions[role] = self.enter_context(
                    wire.Session(self._address, **credentials))
            reply = wait_until(
                lambda: self._exchange(self._sessions[role], kind, body, stale), "an answer")
            if reply != "closed":
                return reply
        return None

    def _exchange(self, session, kind, body, stale):
        """The reply, "closed", or None if it must be sent again."""
        call = next(self._calls)
        session.write(wire.frame(msgpack.packb({
            wire.KIND: kind, wire.CALL: call, wire.BODY: msgpack.packb(body), wire.STALE: stale,
        })))
        while message := session.receive():
            if message[wire.KIND] == wire.RESET:
                return None
            if message.get(wire.CALL) == call:
                return None if message.get(wire.CODE) in (BUSY, wire.UNAVAILABLE) else message
        return "closed"


def verdict(reply, allowed, body):
    if reply is None or (allowed is NO_ROLE and reply.get(wire.CODE)):
        return "denied"
    if reply.get(wire.CODE) == wire.DENIED:
        named = re.search(r"only |not a member|with this key", reply[wire.TEXT])
        return "denied" if named else f"denied without naming a role: {reply[wire.TEXT]}"
    return reply[wire.TEXT] if reply.get(wire.CODE) and body is not None else "allowed"


def test_every_request_as_every_role(cluster):
    wrong = []
    with Askers(cluster.address(cluster.followers()[0]), populate(cluster)) as askers:
        for name, (allowed, body) in TABLE.items():
            # Those who may not go first, while there is still something for them to do.
            for role in sorted(ROLES, key=lambda role: (role in allowed, role)):
                fields = body(role) if callable(body) else body or {}
                for stale in (False, True) if name.startswith("QUERY_") else (False,):
                    reply = askers.ask(role, REQUESTS[name], fields, stale)
                    got = verdict(reply, allowed, body)
                    if got != ("allowed" if role in allowed else "denied"):
                        wrong.append(f"{name}{' (stale)' * stale} as {role}: {got}")
    assert not wrong, "\n".join(wrong)
