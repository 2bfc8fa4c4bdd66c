# Claude Code. A parent and its sub-agents share a session id and a connection.
agent: claude-code
recognise:
  - at: header/x-claude-code-session-id
  - { at: header/user-agent, matches: "^claude-cli/" }
version:
  - { at: header/user-agent, matches: "^claude-cli/([^ ]+)" }
session:
  - at: header/x-claude-code-session-id
  - at: body/metadata/user_id/session_id
  - { at: body/metadata/user_id, matches: "_session_([0-9a-f-]+)$" }
unnamed: drift
thread:
  - at: header/x-claude-code-agent-id
subagent:
  - { at: header/x-claude-code-agent-id, as: subagent }
  - { at: body/system/0/text, matches: "^x-anthropic-billing-header:.*cc_is_subagent=true", as: subagent }
# Releases before the agent id send nothing that tells a sub-agent from its parent.
subagents_may_be_unmarked: true
side:
  - { at: prompt, matches: "^CRITICAL: Respond with TEXT ONLY", as: compaction }
  - { at: header/x-claude-code-request-class, matches: "^(compaction|auxiliary)$" }
  # Titles, summaries and classifiers are offered no tools.
  - { at: body/tools, absent: true, as: auxiliary }
labels:
  request_kind:
    - at: header/x-claude-code-request-class
bookkeeping: '^x-anthropic-billing-header: [ -~]{0,400}$'
