#!/usr/bin/env python3
"""Drives one turn of `codex app-server`, then runs a command while the server still lives.

Arguments: the sandbox mode, the prompt, and the command.
"""
import json
import os
import subprocess
import sys

sandbox, prompt, *command = sys.argv[1:]
server = subprocess.Popen(
    ["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
)


def wait_for(key, value):
    for line in server.stdout:
        message = json.loads(line)
        if "error" in message:
            sys.exit(line)
        if message.get(key) == value:
            return message
    sys.exit("the server stopped")


def ask(method, **params):
    print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin)
    return wait_for("id", method)["result"]


ask("initialize", clientInfo={"name": "backend", "version": "1"})
ask("account/login/start", type="apiKey", apiKey=os.environ["CODEX_API_KEY"])
thread = ask("thread/start", sandbox=sandbox, approvalPolicy="never")["thread"]["id"]
ask("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}])
wait_for("method", "turn/completed")
subprocess.run(command, check=True)
server.stdin.close()
server.wait()
