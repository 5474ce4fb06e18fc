"""Prints the manifest's pod with a user's changes: the image's name, and a server to push to."""

import json

import manifest

pod = manifest.pod()
[container] = pod["spec"]["containers"]
container["image"] = "localhost/asprof-sys"
container["args"] += ["--push=http://127.0.0.1:4040/cgi-bin/keep.sh"]
# An emulated collector cannot keep up with the usual rate on its share of one CPU.
container["args"] += ["--interval=100ms"]
print(json.dumps(pod))
