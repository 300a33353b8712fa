"""Pictures of people in, vectors out."""

import os

# OpenVINO reports every import to its makers, and NNCF and the hub client their use, unless these are set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
