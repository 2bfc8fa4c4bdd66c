# Gemini CLI. With an API key it sends no ids; with a Google login it does.
agent: gemini-cli
recognise:
  - { at: header/user-agent, matches: "^GeminiCLI" }
version:
  - { at: header/user-agent, matches: "^GeminiCLI[^/]*/([^/ ]+)" }
session:
  - at: body/session_id
unnamed: process
subagent:
  # Only a sub-agent is offered the tool that ends its task.
  - { at: body/tools, matches: '"name": ?"complete_task"', as: subagent }
side:
  # Routing, summaries and checks are offered no tools.
  - { at: body/tools, absent: true, as: auxiliary }
