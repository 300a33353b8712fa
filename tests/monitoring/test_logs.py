import json
import subprocess
import sys

SCRIPT = """
import logging
from reid_services.monitoring.logs import log_as_json
log_as_json("matcher", "debug")
logging.getLogger("kafka.producer").debug("a picture")
for _ in range(3):
    logging.getLogger("kafka.net").error("no broker")
logging.getLogger("reid_services.kafka").debug("camera %s", 'a"\\nb')
"""


def test_a_line_is_one_json_object_and_the_client_never_logs_values_or_floods():
    lines = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stderr.splitlines()
    said = [(line["stage"], line["message"]) for line in map(json.loads, lines)]
    assert said == [("matcher", "no broker"), ("matcher", 'camera a"\nb')]
