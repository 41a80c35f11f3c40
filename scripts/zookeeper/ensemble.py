"""Three ZooKeeper servers, and a way to come between one client and them."""

import contextlib
import re
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Nothing is timed by it: a test that waits this long has failed.
DEADLINE = 90.0
SMALL_JVM = ["-Xmx192m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
JARS = ["zookeeper", "slf4j-simple", "netty-codec"]


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    """The first truthy answer of `probe`."""
    give_up = time.monotonic() + DEADLINE
    while not (answer := probe()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return answer


class Ensemble:
    """Its ports are fixed, as it has a network to itself. The first server also speaks TLS."""

    ports = (2181, 2182, 2183)
    tls_port = 2281

    def __init__(self, directory: Path, *, for_timing: bool = False) -> None:
        self.directory = directory
        self.for_timing = for_timing
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self.certificate = directory / "certificate.pem"
        self.key = directory / "key.pem"
        self._make_certificate()
        for index in range(3):
            self.start(index)

    def _make_certificate(self) -> None:
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -days 2"
        extensions = ["subjectAltName=DNS:localhost,IP:127.0.0.1", "basicConstraints=CA:FALSE"]
        options = [word for extension in extensions for word in ("-addext", extension)]
        files = ["-keyout", str(self.key), "-out", str(self.certificate)]
        subprocess.run(command.split() + options + files, check=True, capture_output=True)
        (self.directory / "both.pem").write_text(self.key.read_text() + self.certificate.read_text())

    def start(self, index: int) -> None:
        home = self.directory / f"zookeeper-{index}"
        home.mkdir(exist_ok=True)
        (home / "myid").write_text(str(index + 1))
        settings = {
            "dataDir": home,
            "clientPort": self.ports[index],
            "clientPortAddress": "127.0.0.1",
            "tickTime": 500,
            "initLimit": 60,
            "syncLimit": 20,
            "maxSessionTimeout": 40_000,
            "maxClientCnxns": 0,
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "srvr,cons",
            **{f"server.{n + 1}": f"127.0.0.1:{2881 + n}:{3881 + n}" for n in range(3)},
        }
        if not self.for_timing:
            settings |= {"forceSync": "no", "preAllocSize": 1024}
        if index == 0 and not self.for_timing:
            settings |= {
                "secureClientPort": self.tls_port,
                "secureClientPortAddress": "127.0.0.1",
                "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
                "ssl.keyStore.location": self.directory / "both.pem",
                "ssl.trustStore.location": self.certificate,
            }
        (home / "zoo.cfg").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        command = [
            "java",
            *(["-Xmx1g"] if self.for_timing else SMALL_JVM),
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            ":".join(f"/usr/share/java/{jar}.jar" for jar in JARS),
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            str(home / "zoo.cfg"),
        ]
        with (home / "log").open("ab") as log:
            self.processes[index] = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self, index: int) -> None:
        self.processes[index].kill()
        self.processes[index].wait()

    def close(self) -> None:
        for index in self.processes:
            self.kill(index)

    def ask(self, index: int, word: str) -> str:
        """The answer to a four-letter word, or nothing while the server is down."""
        try:
            with socket.create_connection(("127.0.0.1", self.ports[index]), timeout=5) as server:
                server.sendall(word.encode())
                return server.makefile().read()
        except OSError:
            return ""

    def leader(self) -> int:
        """Waits until all three serve."""

        def modes() -> list[str] | None:
            found = ["".join(re.findall(r"Mode: (\w+)", self.ask(index, "srvr"))) for index in range(3)]
            return found if sorted(found) == ["follower", "follower", "leader"] else None

        return wait_for("the ensemble", modes).index("leader")

    def requests(self) -> Counter[str]:
        """How many each session has sent, pings included, by its id in hexadecimal."""
        connections = "".join(self.ask(index, "cons") for index in range(3))
        return Counter({id_: int(count) for count, id_ in re.findall(r"recved=(\d+),.*sid=0x(\w+)", connections)})

    def writes(self) -> int:
        """How many transactions there have been under this leader."""
        [zxid] = re.findall(r"Zxid: 0x(\w+)", self.ask(self.leader(), "srvr"))
        return int(zxid, 16) & 0xFFFF_FFFF


class Link:
    """A client's only way to one server. It can swallow what goes in either direction, and delay it."""

    def __init__(self, port: int, delay: float = 0) -> None:
        self._delay = delay
        self.drops_requests = False
        self.drops_replies = False
        self._server = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        self.drops_requests = self.drops_replies = True

    def mend(self) -> None:
        """Connections that have lost bytes are of no use, so they are broken."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.drops_requests = self.drops_replies = False

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            try:
                server = socket.create_connection(self._server)
            except OSError:
                client.close()
                continue
            self._sockets += [client, server]
            ways = [(client, server, lambda: self.drops_requests), (server, client, lambda: self.drops_replies)]
            for way in ways:
                threading.Thread(target=self._copy, args=way, daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket, drops: Callable[[], bool]) -> None:
        def send(data: bytes, due: float) -> None:
            time.sleep(max(0, due - time.monotonic()))
            sink.sendall(data)

        # One thread sends, so bytes keep their order and no delay adds to another.
        with contextlib.suppress(OSError), ThreadPoolExecutor(1) as sender:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            has_dropped = False
            while data := source.recv(65536):
                has_dropped = has_dropped or drops()
                if not has_dropped:
                    sender.submit(send, data, time.monotonic() + self._delay)
            if not drops():
                sender.submit(sink.shutdown, socket.SHUT_RDWR)
