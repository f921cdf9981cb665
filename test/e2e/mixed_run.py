"""For test_mishaps_mixed.py: drives one store and its server, and checks them against the model."""

import contextlib
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator

from cluster_support import at_once
from harness import RpcError, Server, now_ms, run, wait_for
from mixed_support import (
    LIMITS,
    RUDE,
    Model,
    Place,
    Profile,
    Query,
    Unit,
    groups,
    partitions,
)
from store_support import DAY_MS, HOUR_MS

TENANTS = ["ann", "bob", "cat"]
SERVICES = ["api", "db", "web"]
DAYS_LATE = [1, 2, 40]  # the last is past the default retention
SLIP, SLIP_MS = "3m", 180_000


def in_order(profiles: Iterable[Profile]) -> list[Profile]:
    return sorted(profiles, key=lambda profile: profile.number)


class Run:
    """One store and its server, which runs between the steps."""

    def __init__(self, seed: str, memory: int, place: Place, server: Server):
        self.seed, self.memory, self.place, self.server = seed, memory, place, server
        self.random = random.Random(seed)
        self.today = now_ms() // DAY_MS
        self.model = Model()
        self.diary: list[str] = []
        self.occurred: set[str] = set()
        self.manifests: list[bytes] = []
        self.spoilt: dict[str, bytes] = {}  # objects, as the damage left them
        self.is_up = False
        self.may_fail: Callable[[Query], bool] = lambda _: False
        self.hides_old = False
        self.is_coming_back = False  # from the trash

    def note(self, text: str) -> None:
        self.diary.append(f"    {text}")

    def chance(self, one_in: int = 2) -> bool:
        return self.random.randrange(one_in) == 0

    # The server and the admin commands

    def flags(self, *more: str) -> list[str]:
        limits = [f"--max-{name}={limit}" for name, (limit, _) in LIMITS.items()]
        memory = f"--memory-limit={self.memory}MiB"
        return [*self.place.flags, "--multi-tenant", memory, *limits, *more]

    def start(self, *flags: str, calm: bool = False) -> None:
        """Unless it is calm, it may seal, merge and clear away all the time."""
        if not calm and self.chance(3):
            flags += ("--head-age=200ms", "--settle-time=100ms", "--grace-period=1s")
        self.note(" ".join(["start", *flags]))
        self.server.args = self.flags(*flags)
        self.server.start()
        self.is_up = True

    def end(self, how: str = "") -> None:
        if self.is_up:
            how = how or self.random.choice(["stop", "kill"])
            self.note(how)
            self.is_up = False
            getattr(self.server, how)()

    def restart(self, how: str = "", calm: bool = False) -> None:
        self.end(how)
        self.start(calm=calm)

    def refuses_to_start(self, why: str, *flags: str) -> None:
        self.note(" ".join(["fail to start", *flags]))
        done = run("serve", *self.flags(*flags), env=self.server.env, status=None, timeout=30)
        assert done.returncode in (1, 2) and why in done.stderr, done.stderr

    def admin(self, *args: object, status: int | None = 0):
        """On the server if that runs, or in S3 perhaps beside it."""
        online = self.is_up and not (self.place.is_shared and self.chance(8))
        local = [*self.place.flags, f"--memory-limit={self.memory}MiB"]
        self.note(f"admin {' '.join(map(str, args))}{' --url' if online else ''}")
        where = ["--url", self.server.url] if online else local
        done = run("admin", *args, *where, env=self.place.env, status=status)
        if args[0] != "inspect":
            self.note("  " + (done.stdout + done.stderr).strip().replace("\n", "\n      "))
        assert done.returncode in (0, 1), done
        if self.is_up and not online:
            time.sleep(1.1)  # within which a pod sees what another process did
        return done

    @contextlib.contextmanager
    def perhaps_down(self, down: bool | None = None) -> Iterator[None]:
        if self.chance() if down is None else down:
            self.end()
        yield
        if not self.is_up:
            self.start()

    # Pushes

    def new(self, days_late: int = 0, tenant: str = "", service: str = "") -> Profile:
        late = (self.today - days_late) * DAY_MS + self.random.randrange(2 * HOUR_MS)
        tenant = tenant or self.random.choice(TENANTS)
        service = service or self.random.choice(SERVICES)
        return self.model.new(tenant, service, late if days_late else now_ms())

    def push(self, profiles: list[Profile]) -> None:
        """Whatever else has happened, none may be refused."""
        self.note(f"push {profiles}")
        if self.place.is_shared:
            at_once(lambda profile: profile.send(self.server), profiles)
        else:
            for profile in profiles:
                profile.send(self.server)
        self.model.acknowledge(profiles)

    def some(self, profiles: Iterable[Profile], most: int) -> list[Profile]:
        polite = [profile for profile in in_order(profiles) if profile.tenant != RUDE]
        return self.random.sample(polite, min(most, len(polite)))

    def traffic(self) -> list[Profile]:
        """From every tenant: on time, late and repeated."""
        profiles = [self.new(tenant=tenant) for tenant in TENANTS]
        if not self.hides_old:
            profiles += [self.new(self.random.choice(DAYS_LATE)) for _ in range(3)]
            profiles += self.some(self.model.kept, 2)
        self.random.shuffle(profiles)
        return profiles

    def push_rudely(self, profile: Profile) -> RpcError | None:
        """One that is refused must leave nothing. Only memory may refuse what is within limits."""
        try:
            profile.send(self.server)
        except RpcError as error:
            self.note(f"{profile} is refused: {error}")
            return error
        finally:
            profile.body = b""
        self.note(f"{profile} is taken")
        self.model.acknowledge([profile])
        return None

    # Answers

    def queries(self) -> Iterator[Query]:
        yield Query(RUDE)
        for tenant in TENANTS:
            yield Query(tenant)
            yield from (Query(tenant, service) for service in SERVICES)
            yield Query(tenant, day=self.today - self.random.choice([0, *DAYS_LATE]))

    def explains(self, query: Query, error: RpcError) -> bool:
        if error.code == "data_loss":
            return self.may_fail(query)
        if "from the trash" in error.message:
            return self.is_coming_back and error.code == "unavailable"
        return query.tenant == RUDE and "--memory-limit" in error.message

    def ask(self, query: Query) -> set[Profile] | None:
        """None for an error that is explained."""
        try:
            found = self.model.read(self.server, query)
        except RpcError as error:
            if not self.explains(query, error):
                raise AssertionError(f"nothing explains that {query} fails: {error}") from None
            if "set aside" in error.message:
                self.occurred.add("rows wait")
            return None
        horizon = now_ms() - SLIP_MS if self.hides_old else 0
        owed = {p for p in self.model.kept if query.takes(p) and p.time >= horizon}
        assert not owed - found, f"{query} is short of {in_order(owed - found)}"
        revived = found - self.model.kept - self.model.in_doubt
        assert not revived, f"{query} has {in_order(revived)}, which it must not"
        return found

    def check(self) -> None:
        self.note("check")
        for query in self.queries():
            self.ask(query)

    def check_cured(self) -> None:
        """A profile in doubt that the store now has must stay."""
        self.may_fail = lambda _: False
        self.hides_old = self.is_coming_back = False
        for query in map(Query, {profile.tenant for profile in self.model.in_doubt}):
            self.model.acknowledge(self.ask(query) or [])
        self.check()
        assert self.server.get("/ready").status == 200

    def wait_until_whole(self) -> None:
        """For what the server brings back by itself."""
        wait_for(lambda: None not in [self.ask(Query(t)) for t in TENANTS], "all to be back")

    def aside(self, reason: str) -> float:
        return self.server.metric("fornax_store_aside_bytes", reason=reason)

    # Damage

    def survey(self) -> list[Unit]:
        """Of the live objects. The server must be down, or it might replace them."""
        listing = self.admin("inspect").stdout.splitlines()
        live = [line.split()[0] for line in listing if not re.search(r"\(\w+\)$", line)]
        ids = {name.split("/")[1][:32] for name in live if "/" in name}
        units = []
        for key in self.place.keys():
            folder, _, name = key.partition("/")
            if folder in ("blocks", "logs") and name[:32] in ids:
                units += (partitions if folder == "blocks" else groups)(key, self.place.get(key))
        held = self.profiles_in(units)
        assert held >= self.model.kept, f"no live object has {in_order(self.model.kept - held)}"
        return units

    def profiles_in(self, units: Iterable[Unit]) -> set[Profile]:
        return {self.model.by_time[time] for unit in units for time in unit.times}

    def pick(self, units: list[Unit]) -> Unit:
        """Whatever the ids of their objects."""
        return self.random.choice(sorted(units, key=lambda unit: sorted(unit.times)))

    def harm(self, key: str, how: str, region: range | None = None) -> tuple[bytes, range]:
        """Gives what the object was, and the bytes that are spoilt."""
        sound = self.place.get(key)
        at = self.random.choice(region or range(len(sound)))
        self.note(f"{how} {key}, at {at} of {len(sound)}")
        if how == "remove":
            self.place.put(key, None)
            return sound, range(len(sound))
        flipped = bytes([sound[at] ^ 1 << self.random.randrange(8)])
        self.spoilt[key] = sound[:at] + (flipped + sound[at + 1 :] if how == "flip" else b"")
        self.place.put(key, self.spoilt[key])
        return sound, range(at, at + 1 if how == "flip" else len(sound))

    def cure_damage(self, key: str, sound: bytes, taken: set[Profile]) -> None:
        """By a backup, or by giving the damage up; and perhaps a backup is found after that."""
        if self.chance(4):
            self.end()
            self.note(f"put {key} back")
            self.place.put(key, sound)
            self.start()
            self.wait_until_whole()
            return
        with self.perhaps_down():
            self.model.doubt(taken)
            self.admin("verify", "--drop-damaged")
        self.check_cured()
        if not self.chance(3):
            with self.perhaps_down():
                self.note(f"put {key} back")
                self.place.put(key, sound)
                self.admin("undelete")
                self.model.acknowledge(taken)

    def rebuild(self) -> None:
        """It may meet damage only in an object that an earlier step spoilt."""
        done = self.admin("rebuild", status=None)
        if done.returncode:
            assert any(key in done.stderr for key in self.spoilt), done.stderr
            self.admin("rebuild", "--drop-damaged")
        self.start()

    def delete(self, tenants: list[str] = TENANTS) -> None:
        victim = self.some((p for p in self.model.kept if p.tenant in tenants), 1)[0]
        day = None if self.chance(4) else victim.time // DAY_MS
        self.delete_all(Query(victim.tenant, victim.service, day))

    def delete_all(self, query: Query) -> None:
        start, end = query.times
        times = "--from", start, "--until", end
        self.admin("delete", query.selector, "--tenant", query.tenant, *times)
        self.model.delete(query)
