"""A real Mosquitto, and a stand-in for Frigate's HTTP API that answers as its source does."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import cv2
from paho.mqtt.publish import multiple

from tests.broker.tools import UnavailableError, eventually, free_ports, run
from tests.feeds.scenes import frame_with

LOGIN = {"user": "viewer", "password": "s3cret"}


def event(kind, time, box, snapshot_time, snapshot_box, **more):
    snapshot = {"frame_time": snapshot_time, "box": snapshot_box, "score": 0.8, "area": 2400, "attributes": []}
    after = {"id": "1799.5-abc", "camera": "door", "label": "person", "false_positive": False, "sub_label": None}
    after |= {"frame_time": time, "box": box, "score": 0.7, "snapshot": snapshot} | more
    return json.dumps({"type": kind, "before": after, "after": after}).encode()


class Mosquitto:
    def __init__(self, folder, *more_config):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not self._program:
            raise UnavailableError("mosquitto is not installed")
        (self.port,), self._config, self.log = free_ports(1), folder / "mosquitto.conf", folder / "mosquitto.log"
        run("mosquitto_passwd", "-b", "-c", folder / "passwords", *LOGIN.values())
        lines = [f"listener {self.port} 127.0.0.1", f"password_file {folder}/passwords", "user root", "log_type all"]
        self._config.write_text("\n".join([*lines, *more_config]) + "\n")
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self._process = subprocess.Popen([self._program, "-c", self._config], stderr=log)
        eventually(lambda: " running" in self.log.read_text(), "Mosquitto", 60)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def await_subscriber(self):
        eventually(lambda: "SUBACK" in self.log.read_text(), "a subscriber", 60)

    def publish(self, topic, *payloads):
        auth = {"username": LOGIN["user"], "password": LOGIN["password"]}
        multiple([(topic, each, 1, False) for each in payloads], "127.0.0.1", self.port, auth=auth)


class FrigateServer(ThreadingHTTPServer):
    """It holds one best frame. `modern` releases name its time, and save WebP."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.modern, self.ended, self.broken, self.token, self.fetches = True, False, False, None, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def show(self, time, box, colour):
        self.time, self.frame = time, frame_with((box, colour))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        right = json.loads(self.rfile.read(int(self.headers["Content-Length"]))) == LOGIN and self.path == "/api/login"
        self._answer(*((200, b"", {"Set-Cookie": f"frigate_token={self.server.token}; Path=/"}) if right else (401,)))

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        name = address.path.rpartition("/")[2]
        if server.token and self.headers["Cookie"] != f"frigate_token={server.token}":
            self._answer(401)
        elif server.broken:
            self._answer(502)
        elif address.path == "/api/version":
            self._answer(200, b"0.17.2")
        elif name == "snapshot.jpg":
            server.fetches += 1
            query = parse_qs(address.query)
            plain = all(query.get(key) == ["0"] for key in ("bbox", "timestamp", "crop", "height")) and not server.ended
            headers = {"Cache-Control": "private, max-age=31536000" if server.ended else "no-store"}
            headers |= {"X-Frame-Time": str(server.time)} if server.modern else {}
            self._answer(200, cv2.imencode(".jpg", server.frame if plain else 255 - server.frame)[1], headers)
        elif name == ("snapshot-clean.webp" if server.modern else "snapshot-clean.png") and server.ended:
            self._answer(200, cv2.imencode(name, server.frame)[1])
        else:
            self._answer(404)

    def _answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(bytes(body))

    def log_message(self, *_):
        pass
