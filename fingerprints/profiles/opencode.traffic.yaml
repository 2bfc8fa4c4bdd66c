# opencode. It speaks each provider's own API, and with a ChatGPT login some of Codex's headers.
agent: opencode
recognise:
  - { at: header/user-agent, matches: "^opencode/" }
  - { at: header/originator, matches: "^opencode$" }
  - at: header/x-opencode-session-id
  # To Anthropic, older releases send no header of their own.
  - { at: body/system/0/text, matches: "^You are [Oo]pen[Cc]ode" }
version:
  - { at: header/user-agent, matches: "^opencode/(?:[a-z]+/)?([0-9][^/ ]*)" }
session:
  - at: header/x-opencode-session-id
  - at: header/x-session-id
  - at: header/x-opencode-session
  - at: header/x-session-affinity
  - at: header/session-id
  - at: header/session_id
unnamed: process
parent:
  - at: header/x-parent-session-id
subagent:
  - { at: header/x-parent-session-id, as: subagent }
subagents_name_their_own_session: true
side:
  # Titles and summaries are offered no tools.
  - { at: body/tools, absent: true, as: auxiliary }
